"""A candidate against the served model, on rows that neither has seen.

The served model's own rows count too, with the labels that it was approved on. Judged on the new
labels alone, a model that learned corrupted labels would win.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from concilium.arrays import Bools, Floats
from concilium.diagnosis.model import Model
from concilium.diagnosis.validation import on_common_features
from concilium.errors import InvalidInput
from concilium.evaluation.comparison import compare
from concilium.evaluation.held_out import HeldOut
from concilium.evaluation.monitoring.gate import PairedLoss
from concilium.tables.dataset import Dataset
from concilium.tables.identity import seen, share_a_patient, twins


class Contestant(NamedTuple):
    model: Model
    held_out: HeldOut
    also_seen: Sequence[Dataset] = ()  # What it learned from before it was recalibrated.


class _Opinion(NamedTuple):
    probabilities: Floats  # In the order of the judged rows' classes.
    trained_on: Bools  # The row is a training row, so its probabilities are out of fold.
    tainted: Bools  # The model has met the row or its patient, and no fold has held it out.


def contest(served: Contestant, candidate: Contestant) -> list[PairedLoss]:
    """None if the two have different classes, or one lacks the other's features."""
    if set(served.model.schema.classes) != set(candidate.model.schema.classes):
        return []
    return list(_panels(served, candidate))


def _panels(served: Contestant, candidate: Contestant) -> Iterator[PairedLoss]:
    for name, owner in (("earlier rows", served), ("new rows", candidate)):
        rows = owner.held_out.dataset
        try:
            first, second = _opinion(served, rows), _opinion(candidate, rows)
        except InvalidInput:
            continue
        fair = ~first.tainted & ~second.tainted
        if owner is candidate:
            fair &= ~first.trained_on
        if fair.any():
            both = {"served": first.probabilities[fair], "candidate": second.probabilities[fair]}
            yield PairedLoss.of(name, compare(rows.take(fair), both))


def _opinion(contestant: Contestant, rows: Dataset) -> _Opinion:
    model, held_out, also_seen = contestant
    training = held_out.dataset
    if rows is training:
        everywhere = np.ones(len(rows.y), dtype=bool)
        return _Opinion(held_out.probabilities, everywhere, ~everywhere)
    aligned, _ = rows.aligned_to(model.schema)
    # Out-of-fold probabilities are at the table's prevalence, so these must be too.
    unstated = replace(model, recipe=model.recipe.model_copy(update={"prevalence": None}))
    probabilities = unstated.predict_proba(aligned.X)
    pair = on_common_features(rows, training, model.schema)
    places = twins(*pair)
    trained_on = places >= 0
    probabilities[trained_on] = held_out.probabilities[places[trained_on]]
    tainted = share_a_patient(*pair) & ~trained_on
    for earlier in also_seen:
        tainted |= seen(*on_common_features(rows, earlier, model.schema)).either
    order = [model.schema.classes.index(label) for label in rows.schema.classes]
    return _Opinion(probabilities[:, order], trained_on, tainted)

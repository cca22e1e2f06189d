"""Several models on the same rows, side by side."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from concilium.arrays import Floats, Ints
from concilium.errors import InvalidInput
from concilium.evaluation.report.summary import summarise_comparison
from concilium.evaluation.report.wording import verdict
from concilium.evaluation.results import Comparison, Entry
from concilium.evaluation.statistics.bootstrap import Bootstrap, Figure, differences, estimates
from concilium.evaluation.statistics.metrics import allow_for_shared_training, measure
from concilium.tables.dataset import Dataset

_ROUNDING = 0.011  # Room for probabilities that were saved with two decimals.


def compare(
    dataset: Dataset,
    probabilities: Mapping[str, Floats],
    seed: int = 0,
    folds: Ints | None = None,
) -> Comparison:
    """Each entry against the first. Give `folds` for out-of-fold probabilities."""
    if len(probabilities) < 2:
        raise InvalidInput("A comparison needs two models or more.")
    probabilities = {name: np.asarray(given, np.float64) for name, given in probabilities.items()}
    for name, given in probabilities.items():
        _require_probabilities(name, given, dataset)
    sample = Bootstrap.of(dataset.y, dataset.groups, seed, folds)
    first, *others = probabilities
    sample = allow_for_shared_training(sample, probabilities[first])
    reference = measure(sample, probabilities[first])
    entries = [Entry(name=first, metrics=estimates(reference), differences={}, verdict=None)]
    rival = replace(sample, rival=True)
    entries += [_entry(name, measure(rival, probabilities[name]), reference) for name in others]
    return Comparison(
        summary=summarise_comparison(entries),
        rows=len(dataset.y),
        patients=len(np.unique(dataset.groups)),
        entries=entries,
    )


def _require_probabilities(name: str, given: Floats, dataset: Dataset) -> None:
    if np.shape(given) != (len(dataset.y), len(dataset.schema.classes)):
        raise InvalidInput(f"{name!r} needs a probability for every row and class.")
    if not (
        ((given >= 0) & (given <= 1)).all() and np.allclose(given.sum(axis=1), 1, atol=_ROUNDING)
    ):
        raise InvalidInput(
            f"{name!r} holds values that are not probabilities: each must be from 0 to 1, and each "
            "row must add up to 1. To compare with a score on another scale, name its column in "
            "the recipe's `scores`."
        )


def _entry(name: str, figures: dict[str, Figure], reference: dict[str, Figure]) -> Entry:
    gaps = differences(figures, reference)
    return Entry(
        name=name, metrics=estimates(figures), differences=gaps, verdict=verdict(gaps["log_loss"])
    )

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


def compare(
    dataset: Dataset,
    probabilities: Mapping[str, Floats],
    seed: int = 0,
    folds: Ints | None = None,
) -> Comparison:
    """Each entry against the first. Give `folds` for out-of-fold probabilities."""
    if len(probabilities) < 2:
        raise InvalidInput("A comparison needs two models or more.")
    for name, given in probabilities.items():
        if given.shape != (len(dataset.y), len(dataset.schema.classes)):
            raise InvalidInput(f"{name!r} needs a probability for every row and class.")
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


def _entry(name: str, figures: dict[str, Figure], reference: dict[str, Figure]) -> Entry:
    gaps = differences(figures, reference)
    return Entry(
        name=name, metrics=estimates(figures), differences=gaps, verdict=verdict(gaps["log_loss"])
    )

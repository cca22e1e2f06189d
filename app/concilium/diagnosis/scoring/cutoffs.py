"""Where a class enters the prediction set and where the flag is raised, both set out of fold."""

from dataclasses import dataclass

import numpy as np

from concilium.arrays import Bools, Floats, Ints
from concilium.diagnosis.recipe import OperatingPoint, Recipe
from concilium.tables.dataset import Dataset
from concilium.tables.schema import Schema


@dataclass(frozen=True, eq=False)
class Cutoffs:
    """Set out of fold, on probabilities at the training table's prevalence."""

    shares: Floats  # (classes,): that prevalence
    floors: Floats  # (classes,): the probability that puts a class in the set; 0 if too small
    threshold: float  # the risk above which the flag is raised

    @classmethod
    def fit(cls, probabilities: Floats, dataset: Dataset, recipe: Recipe) -> "Cutoffs":
        floors = [
            conformal_floor(column[dataset.y == k], dataset.groups[dataset.y == k], recipe.coverage)
            for k, column in enumerate(probabilities.T)
        ]
        threshold = _threshold(probabilities, dataset, recipe)
        return cls(_class_shares(dataset), np.array(floors), threshold)


def conformal_floor(scores: Floats, groups: Ints, coverage: float) -> float:
    """A value that a new patient's score reaches with this probability; 0 if patients are too few.

    The margin for sampling counts patients, not rows. Of the quantile over rows and the one over
    patients the lower is taken, so that neither a frequent patient nor a rare one loses cover.
    """
    _, patient, visits = np.unique(groups, return_inverse=True, return_counts=True)
    allowed = _misses_allowed(len(visits), coverage)
    if allowed == 0 or len(visits) == 0:
        return 0.0
    level = min(allowed / len(visits), 1) - 1e-9
    return min(
        float(np.quantile(scores, level, weights=weights, method="inverted_cdf"))
        for weights in (None, 1 / visits[patient])
    )


def flag_notes(dataset: Dataset, recipe: Recipe) -> list[str]:
    """A warning, if the patients are too few to promise the operating point's aim."""
    point = recipe.operating_point
    if point is None or point.costs:
        return []
    patients = len(np.unique(dataset.groups[_rows_aimed_at(dataset, recipe, point)]))
    if _misses_allowed(patients, point.aim):
        return []
    return [
        f"{patients} patients are too few to promise a "
        f"{'sensitivity' if point.sensitivity else 'specificity'} of {point.aim:g}. The flag's "
        "threshold suits every one of them, and new cases may fall short of the aim."
    ]


def _class_shares(dataset: Dataset) -> Floats:
    counts = np.maximum(list(dataset.class_counts.values()), 1)
    return np.asarray(counts / counts.sum())


def class_codes(schema: Schema, labels: list[str]) -> list[int]:
    return [code for code, label in enumerate(schema.classes) if label in labels]


def total(probabilities: Floats, codes: list[int]) -> Floats:
    """Added column by column: `sum(axis=1)` adds in another order when there is only one row."""
    return sum((probabilities[:, code] for code in codes[1:]), probabilities[:, codes[0]])


def _threshold(probabilities: Floats, dataset: Dataset, recipe: Recipe) -> float:
    point = recipe.operating_point
    if point is None:
        return 1.0
    if costs := point.costs:
        return costs.false_positive / (costs.false_positive + costs.false_negative)
    flagged = class_codes(dataset.schema, recipe.flagged_classes(dataset.schema))
    rows = _rows_aimed_at(dataset, recipe, point)
    risk = total(probabilities, flagged)[rows]
    scores = risk if point.sensitivity else 1 - risk
    # With too few patients to promise the aim, the threshold still suits every one of them.
    floor = max(
        conformal_floor(scores, dataset.groups[rows], point.aim), scores.min() if risk.size else 0
    )
    # The margin keeps a score that ties with the floor on the floor's side.
    floor = float(floor) - 1e-12
    return floor if point.sensitivity else 1 - floor


def _rows_aimed_at(dataset: Dataset, recipe: Recipe, point: OperatingPoint) -> Bools:
    """The positive rows for a sensitivity, and the others for a specificity."""
    flagged = class_codes(dataset.schema, recipe.flagged_classes(dataset.schema))
    return np.isin(dataset.y, flagged, invert=not point.sensitivity)


def _misses_allowed(patients: int, coverage: float) -> int:
    return int((1 - coverage) * (patients + 1) + 1e-9)

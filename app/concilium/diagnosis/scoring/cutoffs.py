"""Where a class enters the prediction set and where the flag is raised, both set out of fold."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from concilium.arrays import Bools, Floats, Ints
from concilium.diagnosis.recipe import Recipe
from concilium.tables.dataset import Dataset
from concilium.tables.schema import Schema

KNOWN_SHARES = np.linspace(0, 1, 11)
"""Where the curves for cases with gaps have their points."""

_BANDWIDTH = 0.15
# Work-ups that leave as much known still differ, so a part of the allowed misses is held back.
_MISSES_USED = 0.9
# In odds. Where little is known all scores are nearly equal, and a refit moves them all together.
_MARGIN = 1.2


class PartialWorkUps(NamedTuple):
    """Answers to held-out rows with values withheld."""

    probabilities: Floats  # (work-ups, classes)
    known: Floats  # (work-ups, classes), as in `Draws`
    y: Ints
    groups: Ints


@dataclass(frozen=True, eq=False)
class Cutoffs:
    """Set out of fold, on probabilities at the training table's prevalence.

    The less is known, the nearer all probabilities lie to the classes' shares. So a case with gaps
    has its own floors and threshold, read off curves by how much of the separation is known.
    """

    shares: Floats  # (classes,): that prevalence
    floors: Floats  # (classes,): the probability that puts a class in the set; 0 if too small
    threshold: float  # the risk above which the flag is raised
    gap_floors: Floats  # (classes, KNOWN_SHARES)
    gap_thresholds: Floats  # (KNOWN_SHARES,)

    @classmethod
    def fit(
        cls, probabilities: Floats, partial: PartialWorkUps, dataset: Dataset, recipe: Recipe
    ) -> "Cutoffs":
        """`probabilities` are those of the dataset's rows, from models that had not seen them."""
        schema, y, groups = dataset.schema, dataset.y, dataset.groups
        floors = [
            conformal_floor(column[y == k], groups[y == k], recipe.coverage)
            for k, column in enumerate(probabilities.T)
        ]
        threshold = _threshold(probabilities, y, groups, schema, recipe)
        known = np.nan_to_num(partial.known, nan=1)
        scores, _, y, groups = partial
        gap_floors = [
            [
                conformal_floor(scores[y == k, k], groups[y == k], recipe.coverage, near[y == k])
                for near in _nearness(known[:, k])
            ]
            for k in range(len(floors))
        ]
        gap_thresholds = [
            _threshold(scores, y, groups, schema, recipe, near)
            for near in _nearness(known.mean(axis=1))
        ]
        curves = np.array(gap_floors), np.array(gap_thresholds)
        return cls(_class_shares(dataset), np.array(floors), threshold, *curves)


def conformal_floor(
    scores: Floats, groups: Ints, coverage: float, nearness: Floats | None = None
) -> float:
    """A value that a new patient's score reaches with this probability; 0 if patients are too few.

    The margin for sampling counts patients, not rows. Of the quantile over rows and the one over
    patients the lower is taken, so that neither a frequent patient nor a rare one loses cover.
    `nearness` weighs partial work-ups by how like the case they are.
    """
    _, patient, visits = np.unique(groups, return_inverse=True, return_counts=True)
    allowed = _misses_allowed(len(visits), coverage)
    if allowed == 0 or len(visits) == 0:
        return 0.0
    level, rows = min(allowed / len(visits), 1) - 1e-9, np.ones(len(scores))
    if nearness is not None:
        level, rows = level * _MISSES_USED, nearness
    order = np.argsort(scores)
    below = np.cumsum([rows[order], (rows / visits[patient])[order]], axis=1)
    floor = float(scores[order[(below >= level * below[:, -1:]).any(axis=0).argmax()]])
    return floor if nearness is None else floor / (floor + _MARGIN * (1 - floor))


def _nearness(known: Floats) -> Floats:
    """(KNOWN_SHARES, work-ups)"""
    return np.exp(-(((KNOWN_SHARES[:, None] - known) / _BANDWIDTH) ** 2) / 2)


def flag_notes(dataset: Dataset, recipe: Recipe) -> list[str]:
    """A warning, if the patients are too few to promise the operating point's aim."""
    point = recipe.operating_point
    if point is None or point.costs:
        return []
    patients = len(np.unique(dataset.groups[_aimed_at(dataset.y, dataset.schema, recipe)]))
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


def _threshold(
    probabilities: Floats,
    y: Ints,
    groups: Ints,
    schema: Schema,
    recipe: Recipe,
    nearness: Floats | None = None,
) -> float:
    point = recipe.operating_point
    if point is None:
        return 1.0
    if costs := point.costs:
        return costs.false_positive / (costs.false_positive + costs.false_negative)
    rows = _aimed_at(y, schema, recipe)
    risk = total(probabilities, class_codes(schema, recipe.flagged_classes(schema)))[rows]
    scores = risk if point.sensitivity else 1 - risk
    near = None if nearness is None else nearness[rows]
    # With too few patients to promise the aim, the threshold still suits every one of them.
    floor = conformal_floor(scores, groups[rows], point.aim, near) or min(scores, default=0)
    # The margin keeps a score that ties with the floor on the floor's side.
    floor = float(floor) - 1e-12
    return floor if point.sensitivity else 1 - floor


def _aimed_at(y: Ints, schema: Schema, recipe: Recipe) -> Bools:
    """The positive rows for a sensitivity, and the others for a specificity."""
    flagged, point = class_codes(schema, recipe.flagged_classes(schema)), recipe.operating_point
    return np.isin(y, flagged, invert=not (point and point.sensitivity))


def _misses_allowed(patients: int, coverage: float) -> int:
    return int((1 - coverage) * (patients + 1) + 1e-9)

"""From calibrated probabilities to what is served: prevalence, prediction sets and the flag."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from concilium.arrays import Bools, Floats, Ints
from concilium.diagnosis.calibration import Calibration
from concilium.diagnosis.recipe import Recipe
from concilium.ensembles.packed.kernels import kernel
from concilium.tables.dataset import Dataset
from concilium.tables.schema import Schema

# A class this probable, relative to the prediction, is in the set whatever its floor.
_CLOSE_CALL = 0.5


class Decisions(NamedTuple):
    probabilities: Floats  # (cases, classes)
    sets: Bools  # (cases, classes)
    flags: Bools | None  # (cases,)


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
        return cls(class_shares(dataset), np.array(floors), threshold)


class Decider:
    def __init__(self, schema: Schema, recipe: Recipe, cutoffs: Cutoffs) -> None:
        self._cutoffs = cutoffs
        self._point = recipe.operating_point
        self._flagged = class_codes(schema, recipe.flagged_classes(schema))
        stated = recipe.stated_shares(schema)
        self._shift = stated and Calibration.for_prevalence(cutoffs.shares, np.array(stated))

    def restate(self, calibrated: Floats) -> Floats:
        """Probabilities at the recipe's prevalence."""
        return self._shift.apply(calibrated) if self._shift else calibrated

    def decide(self, calibrated: Floats) -> Decisions:
        """Floors and threshold read `calibrated`, so each class's rates hold at any prevalence."""
        sets = _sets(calibrated, self._cutoffs.floors)
        decisions = Decisions(calibrated, sets, self._flags(calibrated))
        return self.restate_decisions(decisions) if self._shift else decisions

    def restate_decisions(self, decisions: Decisions) -> Decisions:
        """Sets gain the new prediction. Of flags, only one that weighs costs follows prevalence."""
        served = self.restate(decisions.probabilities)
        sets = decisions.sets | _sets(served, np.ones(served.shape[1]))
        weighs_costs = self._point and self._point.costs
        return Decisions(served, sets, self._flags(served) if weighs_costs else decisions.flags)

    def _flags(self, probabilities: Floats) -> Bools | None:
        if self._point is None:
            return None
        return total(probabilities, self._flagged) > self._cutoffs.threshold


def conformal_floor(scores: Floats, groups: Ints, coverage: float) -> float:
    """A value that a new patient's score reaches with this probability; 0 if patients are too few.

    The margin for sampling counts patients, not rows. Of the quantile over rows and the one over
    patients the lower is taken, so that neither a frequent patient nor a rare one loses cover.
    """
    _, patient, visits = np.unique(groups, return_inverse=True, return_counts=True)
    allowed = int((1 - coverage) * (len(visits) + 1) + 1e-9)
    if allowed == 0 or len(visits) == 0:
        return 0.0
    level = min(allowed / len(visits), 1) - 1e-9
    return min(
        float(np.quantile(scores, level, weights=weights, method="inverted_cdf"))
        for weights in (None, 1 / visits[patient])
    )


def class_shares(dataset: Dataset) -> Floats:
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
    aim = point.sensitivity or point.specificity or 0
    flagged = class_codes(dataset.schema, recipe.flagged_classes(dataset.schema))
    rows = np.isin(dataset.y, flagged) == bool(point.sensitivity)
    risk = total(probabilities, flagged)[rows]
    scores = risk if point.sensitivity else 1 - risk
    # With too few patients to promise the aim, the threshold still suits every one of them.
    floor = max(
        conformal_floor(scores, dataset.groups[rows], aim), scores.min() if risk.size else 0
    )
    # The margin keeps a score that ties with the floor on the floor's side.
    floor = float(floor) - 1e-12
    return floor if point.sensitivity else 1 - floor


@kernel
def _sets(probabilities: Floats, floors: Floats) -> Bools:
    sets = np.empty(probabilities.shape, np.bool_)
    for i in range(len(sets)):
        close = _CLOSE_CALL * probabilities[i].max()
        for k in range(len(floors)):
            sets[i, k] = probabilities[i, k] >= min(floors[k], close)
    return sets

"""From calibrated probabilities to what is served: prevalence, prediction sets and the flag."""

from typing import NamedTuple

import numpy as np

from concilium.arrays import Bools, Floats
from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.scoring.calibration import Calibration
from concilium.diagnosis.scoring.cutoffs import Cutoffs, class_codes, total
from concilium.ensembles.packed.kernels import kernel
from concilium.tables.schema import Schema

# A class this probable, relative to the prediction, is in the set whatever its floor.
_CLOSE_CALL = 0.5


class Decisions(NamedTuple):
    probabilities: Floats  # (cases, classes)
    sets: Bools  # (cases, classes)
    flags: Bools | None  # (cases,)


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

    def decide(self, calibrated: Floats, known: Floats | None = None) -> Decisions:
        """Floors and threshold read `calibrated`, so each class's rates hold at any prevalence.

        The arguments are a `Prediction`.
        """
        cutoffs, flags = self._cutoffs, None
        floors = cutoffs.floors[None]
        if known is not None:
            floors = _read_off(known, cutoffs.gap_floors, cutoffs.floors)
        if self._point:
            flags = total(calibrated, self._flagged) > self._thresholds(known)
        decisions = Decisions(calibrated, _sets(calibrated, floors), flags)
        return self.restate_decisions(decisions) if self._shift else decisions

    def restate_decisions(self, decisions: Decisions) -> Decisions:
        """Sets gain the new prediction. Of flags, only one that weighs costs follows prevalence."""
        served, flags = self.restate(decisions.probabilities), decisions.flags
        if self._point and self._point.costs:
            flags = total(served, self._flagged) > self._cutoffs.threshold
        return Decisions(served, decisions.sets | _sets(served, np.ones_like(served[:1])), flags)

    def served_thresholds(self, calibrated: Floats, known: Floats | None) -> Floats:
        """(cases,): the flag's threshold, moved as far in odds as a prevalence moves the risk."""
        thresholds = np.full(len(calibrated), self._thresholds(known))
        if self._shift and self._point and not self._point.costs:
            before = total(calibrated, self._flagged)
            after = total(self.restate(calibrated), self._flagged)
            raised = thresholds * after * (1 - before)
            return np.asarray(raised / (raised + (1 - thresholds) * before * (1 - after)))
        return thresholds

    def _thresholds(self, known: Floats | None) -> Floats | float:
        cutoffs = self._cutoffs
        if known is None:
            return cutoffs.threshold
        mean = total(known, list(range(known.shape[1])))[:, None] / known.shape[1]
        return _read_off(mean, cutoffs.gap_thresholds[None], np.array([cutoffs.threshold]))[:, 0]


@kernel
def _read_off(known: Floats, curves: Floats, complete: Floats) -> Floats:
    """(cases, curves): each curve at the case's known share, or its value for a complete case."""
    out = np.empty((len(known), len(curves)))
    for i in range(len(out)):
        for k in range(len(curves)):
            out[i, k], share = complete[k], known[i, k % known.shape[1]]
            if not np.isnan(share):
                position = min(share, 1.0) * (curves.shape[1] - 1)
                at = min(int(position), curves.shape[1] - 2)
                out[i, k] = curves[k, at] + (position - at) * (curves[k, at + 1] - curves[k, at])
    return out


@kernel
def _sets(probabilities: Floats, floors: Floats) -> Bools:
    """`floors` has a row for each case, or one for all."""
    sets = np.empty(probabilities.shape, np.bool_)
    for i in range(len(sets)):
        close = _CLOSE_CALL * probabilities[i].max()
        for k in range(probabilities.shape[1]):
            sets[i, k] = probabilities[i, k] >= min(floors[i % len(floors), k], close)
    return sets

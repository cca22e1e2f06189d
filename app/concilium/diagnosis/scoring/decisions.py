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


@kernel
def _sets(probabilities: Floats, floors: Floats) -> Bools:
    sets = np.empty(probabilities.shape, np.bool_)
    for i in range(len(sets)):
        close = _CLOSE_CALL * probabilities[i].max()
        for k in range(len(floors)):
            sets[i, k] = probabilities[i, k] >= min(floors[k], close)
    return sets

"""The map from pooled votes to probabilities. `fitting.calibrating` finds its parameters."""

import math
from dataclasses import dataclass

import numpy as np

from concilium.arrays import Floats
from concilium.ensembles.packed.kernels import kernel, normalise, softmax

LEAST_PROBABILITY = 1e-6


@dataclass(frozen=True, eq=False)
class Calibration:
    """softmax(slope * log(votes + offset) + bias), kept away from 0 and 1.

    The offset keeps a class that no member voted for possible.
    """

    slope: float
    offset: Floats  # (classes,)
    bias: Floats  # (classes,)

    @classmethod
    def for_prevalence(cls, trained: Floats, stated: Floats) -> "Calibration":
        """Bayes' rule, for a site where only the classes' shares differ from the table's."""
        return cls(1.0, np.zeros(len(trained)), np.log(stated / trained))

    def apply(self, votes: Floats) -> Floats:
        return _apply(votes, self.slope, self.offset, self.bias)


@kernel
def _apply(votes: Floats, slope: float, offset: Floats, bias: Floats) -> Floats:
    """Compiled, so that a case's last bits do not depend on its place in a batch."""
    out = np.empty((len(votes), len(bias)))
    for i in range(len(out)):
        for k in range(len(bias)):
            out[i, k] = slope * math.log(max(votes[i, k] + offset[k], 1e-300)) + bias[k]
    softmax(out)
    for i in range(len(out)):
        for k in range(len(bias)):
            out[i, k] = max(out[i, k], LEAST_PROBABILITY)
    normalise(out)
    return out

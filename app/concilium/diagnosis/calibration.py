"""The map from pooled votes to probabilities. `calibration_fit` finds its parameters."""

from dataclasses import dataclass

import numpy as np

from concilium.arrays import Floats
from concilium.ensembles.packed.kernels import kernel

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
        result = np.empty(votes.shape)
        _apply(votes, self.slope, self.offset, self.bias, result)
        return result


@kernel
def _apply(votes: Floats, slope: float, offset: Floats, bias: Floats, out: Floats) -> None:
    """Compiled, so that a case's last bits do not depend on its place in a batch."""
    n_classes = len(bias)
    for i in range(len(votes)):
        row = out[i]
        for k in range(n_classes):
            row[k] = slope * np.log(max(votes[i, k] + offset[k], 1e-300)) + bias[k]
        highest = row.max()
        for k in range(n_classes):
            row[k] = np.exp(row[k] - highest)
        total = row.sum()
        for k in range(n_classes):
            row[k] = max(row[k] / total, LEAST_PROBABILITY)
        row /= row.sum()

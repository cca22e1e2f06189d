"""What follows from the order of values alone: AUROC's pairs, and normal scores."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from concilium.arrays import Floats


def ranked_below(counts: NDArray[Any]) -> Floats:
    """How many rows a row of each level outranks, with half for a tie.

    The last axis counts the rows at each level, lowest first. AUROC is the mean of this, counted
    on the negatives and averaged over the positives, as a share of the negatives.
    """
    return np.asarray(counts.cumsum(axis=-1) - counts / 2)


def tied_scores(quantiles: Floats, scores: Floats) -> Floats:
    """The normal scores of quantiles taken at even `scores`. Equal ones share their mean."""
    ties, density = np.unique(quantiles, return_inverse=True)[1], np.exp(-scores * scores / 2)
    return np.asarray((np.bincount(ties, density * scores) / np.bincount(ties, density))[ties])

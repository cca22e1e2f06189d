"""Folds that keep each group whole and each class's share as even as the groups allow."""

import numpy as np
from numpy.typing import ArrayLike

from concilium.arrays import Ints
from concilium.ensembles.packed.kernels import kernel
from concilium.errors import InvalidInput


def folds_for(n_rows: int) -> int:
    """How many a combiner needs. The more rows, the less a member changes without one fold."""
    return 5 if n_rows <= 5000 else 3 if n_rows <= 50_000 else 2


def stratified_folds(y: ArrayLike, groups: ArrayLike | None, n_folds: int, seed: int) -> Ints:
    """Each row's fold, from 0 with none empty: fewer than `n_folds` only if groups are fewer.

    A class found in two groups or more is spread over folds, so that training on the other folds
    still sees it. `groups=None` makes each row its own group.
    """
    labels = np.unique(np.asarray(y), return_inverse=True)[1]
    owners = np.arange(len(labels)) if groups is None else np.asarray(groups)
    if owners.shape != labels.shape:
        raise InvalidInput("groups must hold one value for each row", field="groups")
    owners = np.unique(owners, return_inverse=True)[1]
    counts = np.zeros((owners.max() + 1, labels.max() + 1), np.int64)
    np.add.at(counts, (owners, labels), 1)

    # Rare classes and large groups are the hardest to place evenly, so they go first.
    rarest = np.where(counts > 0, counts.sum(axis=0), len(labels)).min(axis=1)
    shuffled = np.random.default_rng(seed).permutation(len(counts))
    order = np.lexsort((shuffled, -counts.sum(axis=1), rarest))
    return _deal(counts, order, n_folds)[owners]


@kernel
def _deal(counts: Ints, order: Ints, n_folds: int) -> Ints:
    """Give each group to the fold that holds least of its classes; on a tie, the smallest fold."""
    n_groups, n_classes = counts.shape
    totals = counts.sum(axis=0)
    held = np.zeros((n_folds, n_classes), np.int64)
    sizes = np.zeros(n_folds, np.int64)
    folds = np.empty(n_groups, np.int64)
    for group in order:
        best, least = 0, np.inf
        for fold in range(n_folds):
            overlap = 0.0
            for k in range(n_classes):
                overlap += counts[group, k] * held[fold, k] / totals[k] ** 2
            if overlap < least or (overlap == least and sizes[fold] < sizes[best]):
                best, least = fold, overlap
        folds[group] = best
        for k in range(n_classes):
            held[best, k] += counts[group, k]
            sizes[best] += counts[group, k]
    return folds

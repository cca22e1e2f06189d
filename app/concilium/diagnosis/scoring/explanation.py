"""Shapley values: how a case's probability is reached from that of a typical case."""

from collections.abc import Callable
from math import comb

import numpy as np

from concilium.arrays import Bools, Floats
from concilium.diagnosis.fitting.importance import Predict
from concilium.tables.dataset import Dataset

Worth = Callable[[Bools], Floats]  # Of mixtures, given which features each takes from the case.

_MOST_EXACT = 10  # Features, which cost 2**10 mixtures.
_BUDGET = 1200  # Mixtures scored for an estimate.


def typical_row(dataset: Dataset) -> Floats:
    """Each number's median and each category's mode: a summary of the table, not a row of it."""
    medians, means = np.full((2, dataset.X.shape[1]), np.nan)
    for j, feature in enumerate(dataset.schema.features):
        seen = dataset.X[~np.isnan(dataset.X[:, j]), j]
        if seen.size and feature.type == "category":
            medians[j] = means[j] = np.bincount(seen.astype(np.int64)).argmax()
        elif seen.size:
            medians[j], means[j] = np.median(seen), seen.mean()
    # With few or coarse features, the medians can be one patient's values after all.
    return np.array(means if _same(dataset.X, medians).all(axis=1).any() else medians)


def shapley_values(predict: Predict, row: Floats, baseline: Floats) -> tuple[Floats, bool]:
    """Contributions that add up to `predict(row) - predict(baseline)`, and whether they are exact.

    `predict` gives one number a row. A feature that equals the baseline's contributes nothing.
    """
    differing = np.flatnonzero(~_same(row, baseline))

    def worth(taken: Bools) -> Floats:
        mixtures = np.tile(baseline, (len(taken), 1))
        mixtures[:, differing] = np.where(taken, row[differing], baseline[differing])
        return predict(mixtures)

    exact = len(differing) <= _MOST_EXACT
    values = np.zeros(len(row))
    values[differing] = (_over_subsets if exact else _over_orders)(worth, len(differing))
    return values, exact


def _same(a: Floats, b: Floats) -> Bools:
    return np.asarray((a == b) | (np.isnan(a) & np.isnan(b)))


def _over_subsets(worth: Worth, n: int) -> Floats:
    subsets, bits = np.arange(2**n)[:, None], 2 ** np.arange(n)
    taken = subsets & bits > 0
    values = worth(taken)
    gains = values[subsets | bits] - values[subsets]  # Zero where the feature is in already.
    shares = np.array([*(1 / (n * comb(n - 1, size)) for size in range(n)), 0])
    return np.asarray((shares[taken.sum(axis=1), None] * gains).sum(axis=0))


def _over_orders(worth: Worth, n: int) -> Floats:
    """Features enter one by one, in fixed random orders and in their reverses.

    An order and its reverse share out the interaction of any two features exactly.
    """
    pairs = max(_BUDGET // (2 * n), 1)
    places = np.random.default_rng(0).random((pairs, n)).argsort(axis=1)
    places = np.concatenate([places, n - 1 - places])
    taken = places[:, None, :] < np.arange(n + 1)[:, None]
    steps = np.diff(worth(taken.reshape(-1, n)).reshape(len(places), n + 1))
    return np.asarray(np.take_along_axis(steps, places, axis=1).mean(axis=0))

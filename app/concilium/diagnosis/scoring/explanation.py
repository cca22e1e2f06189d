"""Shapley values: how a case's probability is reached from that of a typical case."""

from collections.abc import Callable
from math import comb

import numpy as np

from concilium.arrays import Bools, Floats
from concilium.diagnosis.scoring.mixture import Draws
from concilium.tables.dataset import Dataset

Worth = Callable[[Bools], Floats]  # Of coalitions, given which features each takes from the case.

_BUDGET = 1200  # Rows scored for an estimate.
_EXACT_BUDGET = 1024
_MOST_PLAYERS = 32
_CELLS_AT_ONCE = 2**19


def typical_row(dataset: Dataset) -> Floats:
    """Each number's median and each category's mode: a summary of the table, not a row of it."""
    medians, means = np.full((2, dataset.X.shape[1]), np.nan)
    for j, feature in enumerate(dataset.schema.features):
        seen = dataset.X[~np.isnan(dataset.X[:, j]), j]
        if seen.size and (feature.type == "category" or feature.binary):
            medians[j] = means[j] = np.bincount(seen.astype(np.int64)).argmax()
        elif seen.size:
            medians[j], means[j] = np.median(seen), seen.mean()
    # With few or coarse features, the medians can be one patient's values after all.
    return np.array(means if _same(dataset.X, medians).all(axis=1).any() else medians)


def shapley_values(
    predict: Callable[[Draws], Floats], case: Draws, baseline: Floats, reliance: Floats
) -> tuple[Floats, bool]:
    """Contributions that add up to the case's number less the baseline's, and if they are exact.

    `case` holds one case's draws, and `predict` gives one number for each case that it is given.
    A feature that equals the baseline's contributes nothing.
    """
    differing, n_draws = np.flatnonzero(~_same(case.rows, baseline).all(axis=0)), len(case.rows)
    players, shares = np.arange(len(differing)), np.ones(len(differing))
    if n_draws > 1 and len(differing) > _MOST_PLAYERS:
        # Every draw multiplies the cost, so the least features enter as one and share its part.
        differing = differing[np.argsort(-reliance[differing], kind="stable")]
        players = np.minimum(players, _MOST_PLAYERS - 1)
        shares = reliance[differing] + 1e-12
        shares /= np.bincount(players, shares)[players]

    def worth(taken: Bools) -> Floats:
        rows, own = np.tile(baseline, (len(taken), n_draws, 1)), case.rows[:, differing]
        rows[..., differing] = np.where(taken[:, None, players], own, baseline[differing])
        weights, starts = np.tile(case.weights, len(taken)), np.arange(len(taken) + 1) * n_draws
        return predict(Draws(rows.reshape(-1, len(baseline)), weights, starts, case.known))

    def in_pieces(taken: Bools) -> Floats:
        step = max(_CELLS_AT_ONCE // case.rows.size, 1)
        return np.concatenate([worth(taken[at : at + step]) for at in range(0, len(taken), step)])

    n, values = int(players.max(initial=-1)) + 1, np.zeros(len(baseline))
    exact = n < 2 or n_draws << n <= _EXACT_BUDGET
    pairs = max(_BUDGET // max(2 * n * n_draws, 1), 1)
    parts = _over_subsets(in_pieces, n) if exact else _over_orders(in_pieces, n, pairs)
    values[differing] = parts[players] * shares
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


def _over_orders(worth: Worth, n: int, pairs: int) -> Floats:
    """Features enter one by one, in fixed random orders and in their reverses.

    An order and its reverse share out the interaction of any two features exactly.
    """
    places = np.random.default_rng(0).random((pairs, n)).argsort(axis=1)
    places = np.concatenate([places, n - 1 - places])
    taken = places[:, None, :] < np.arange(n + 1)[:, None]
    steps = np.diff(worth(taken.reshape(-1, n)).reshape(len(places), n + 1))
    return np.asarray(np.take_along_axis(steps, places, axis=1).mean(axis=0))

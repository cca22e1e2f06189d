"""Growing a classification tree straight into its packed form.

A council's job grows thousands of small trees, and scikit-learn spends longer checking and sorting
for each than this takes in all. Values are replaced once by their ranks, so a node counts its rows
by rank and never sorts them. Splits minimise entropy.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from concilium.arrays import Floats, Ints
from concilium.ensembles.packed.kernels import kernel
from concilium.ensembles.packed.trees import Tree

_RANKS = 256
_PARTS = 8  # Weights are counted in eighths of a row, so that entropy can be looked up.


class Ranked(NamedTuple):
    """A table whose values are replaced by their ranks. Many values share those of quantiles."""

    ranks: NDArray[np.uint8]  # (features, rows)
    lows: Floats  # (features, _RANKS): the least value of each rank
    highs: Floats

    @classmethod
    def of(cls, X: Floats) -> "Ranked":
        ranks = np.empty(X.shape[::-1], np.uint8)
        lows, highs = np.zeros((2, X.shape[1], _RANKS))
        for j, column in enumerate(X.T):
            values, which, counts = np.unique(column, return_inverse=True, return_counts=True)
            rank = np.arange(len(values))
            if len(values) > _RANKS:
                # Half by count and half by place, so that ties do not use up the ranks.
                position = ((counts.cumsum() - counts) / len(column) + rank / len(values)) / 2
                rank = np.unique((position * _RANKS).astype(np.int64), return_inverse=True)[1]
            ranks[j], firsts = rank[which], np.flatnonzero(np.diff(rank, prepend=-1))
            lows[j, : len(firsts)] = values[firsts]
            highs[j, : len(firsts)] = values[np.r_[firsts[1:], len(values)] - 1]
        return cls(ranks, lows, highs)


class Growth(NamedTuple):
    features: int  # Tried at each node, among those that vary there.
    at_random: bool  # Whether a feature offers one random threshold instead of its best.
    least_rows: int  # In a leaf.
    least_share: float  # Of all weight, in a leaf.
    depth: int


def grow(table: Ranked, y: Ints, weights: Floats, n_classes: int, how: Growth, seed: int) -> Tree:
    """On the rows with a weight. Every node holds its classes' shares."""
    rows = np.flatnonzero(weights)
    counts = np.zeros(len(y), np.int64)
    counts[rows] = np.maximum(np.rint(weights[rows] * _PARTS), 1)
    entropies = _entropies(int(counts.sum()).bit_length())
    return Tree(*_grow(table, y, counts, rows, n_classes, how, entropies, seed))


@cache
def _entropies(bits: int) -> Floats:
    """n log n, for every n of so many bits."""
    counts = np.arange(2.0**bits)
    return np.asarray(counts * np.log(np.maximum(counts, 1)))


@kernel
def _grow(
    table: Ranked,
    y: Ints,
    counts: Ints,
    rows: Ints,
    n_classes: int,
    how: Growth,
    entropies: Floats,
    seed: int,
) -> tuple[Any, Floats, Any, Floats]:
    np.random.seed(seed)  # numba keeps one generator for each thread.
    least = max(math.ceil(how.least_share * counts.sum()), 1)
    most = 2 * min(len(rows), counts.sum() // least) + 1
    slots, thresholds = np.zeros(most, np.uint32), np.zeros(most)
    children, values = np.empty((most, 2), np.uint32), np.empty((most, n_classes))
    spans = np.empty((most, 3), np.int64)  # Each node's place in `rows`, and its depth.
    spans[0], size, node = (0, len(rows), 0), 1, 0
    order, totals = np.arange(len(table.ranks)), np.empty(n_classes, np.int64)
    left, by_rank = np.empty(n_classes, np.int64), np.zeros((_RANKS, n_classes + 1), np.int64)
    while node < size:
        start, end, depth = spans[node]
        own, whole = rows[start:end], 0
        totals[:] = 0
        for row in own:
            totals[y[row]] += counts[row]
            whole += counts[row]
        for k in range(n_classes):
            values[node, k] = totals[k] / whole
        children[node] = node
        best, feature, threshold, tried = np.inf, -1, 0.0, 0
        splits = depth < how.depth and whole >= 2 * least and totals.max() < whole
        for place in range(len(order) if splits and len(own) >= 2 * how.least_rows else 0):
            other = place + int(np.random.random() * (len(order) - place))
            order[place], order[other] = order[other], order[place]
            j = order[place]
            ranks = table.ranks[j]
            low, high = _extremes(ranks, own)
            if low == high:
                continue
            if how.at_random:
                lowest, highest = table.highs[j, low], table.lows[j, high]
                cut = lowest + np.random.random() * (highest - lowest)
                _count_left(ranks, own, y, counts, _rank_of(table, j, cut, low, high), left)
                loss = _loss(left, totals, least, entropies)
            else:
                for row in own:
                    by_rank[ranks[row], y[row]] += counts[row]
                    by_rank[ranks[row], n_classes] += 1
                loss, below, above = _best_cut(
                    by_rank, low, high, len(own), how.least_rows, left, totals, least, entropies
                )
                cut = table.highs[j, below] / 2 + table.lows[j, above] / 2
            if loss < best:
                best, feature, threshold = loss, j, cut
            tried += 1
            if tried >= how.features:
                break
        if feature >= 0:
            ranks = table.ranks[feature]
            low, high = _extremes(ranks, own)
            middle = start + _partition(ranks, own, _rank_of(table, feature, threshold, low, high))
            slots[node], thresholds[node] = 2 * feature, threshold
            children[node, 0], children[node, 1] = size, size + 1
            spans[size], spans[size + 1] = (start, middle, depth + 1), (middle, end, depth + 1)
            size += 2
        node += 1
    return slots[:size], thresholds[:size], children[:size], values[:size]


@kernel
def _extremes(ranks: Any, rows: Ints) -> tuple[int, int]:
    low, high = _RANKS, 0
    for row in rows:
        rank: Any = np.int64(ranks[np.uint64(row)])
        low, high = min(low, rank), max(high, rank)
    return low, high


@kernel
def _rank_of(table: Ranked, feature: int, cut: float, low: int, high: int) -> int:
    """The last rank that goes left, of those from `low` to below `high`."""
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if table.lows[feature, middle] <= cut else (low, middle)
    return low


@kernel
def _count_left(ranks: Any, rows: Ints, y: Ints, counts: Ints, last: int, left: Ints) -> None:
    left[:] = 0
    for row in rows:
        at = np.uint64(row)
        left[np.uint64(y[at])] += counts[at] * (ranks[at] <= last)


@kernel
def _loss(left: Ints, totals: Ints, least: int, entropies: Floats) -> float:
    """Both sides' entropy times their weight."""
    on_left, on_right, loss = 0, 0, 0.0
    for k in range(len(left)):
        on_left, on_right = on_left + left[k], on_right + totals[k] - left[k]
        loss -= entropies[left[k]] + entropies[totals[k] - left[k]]
    if min(on_left, on_right) < least:
        return np.inf
    return float(loss + entropies[on_left] + entropies[on_right])


@kernel
def _best_cut(
    by_rank: Ints,
    low: int,
    high: int,
    n_rows: int,
    least_rows: int,
    left: Ints,
    totals: Ints,
    least: int,
    entropies: Floats,
) -> tuple[float, int, int]:
    """The least loss, and the ranks on either side of its cut. Leaves `by_rank` empty again."""
    best, below, above, previous, passed, n_classes = np.inf, low, high, low, 0, len(left)
    left[:] = 0
    for rank in range(low, high + 1):
        if by_rank[rank, n_classes] == 0:
            continue
        if least_rows <= passed <= n_rows - least_rows:
            loss = _loss(left, totals, least, entropies)
            if loss < best:
                best, below, above = loss, previous, rank
        previous, passed = rank, passed + by_rank[rank, n_classes]
        by_rank[rank, n_classes] = 0
        for k in range(n_classes):
            left[k] += by_rank[rank, k]
            by_rank[rank, k] = 0
    return best, below, above


@kernel
def _partition(ranks: Any, rows: Ints, last: int) -> int:
    """Move the rows up to the rank `last` to the front, and count them."""
    middle = 0
    for at in range(len(rows)):
        row = rows[at]
        rows[at], rows[middle] = rows[middle], row
        middle += ranks[row] <= last
    return middle

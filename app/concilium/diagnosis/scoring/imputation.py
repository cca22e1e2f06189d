"""Stand-ins for missing values that do not betray that the value was missing.

Any fixed stand-in, such as the median, is a spike that a tree can find, and then "this test
was not ordered" becomes a predictor. So a training row borrows a measured value from a similar
row, picked at random, and looks like any other. A served case's gaps are averaged over instead
(see `mixture`). Only a gap that is itself a finding, marked by a column of its own, is served with
one value: its median given the others, under a Gaussian copula with a few common factors.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from concilium.arrays import Bools, Floats, Ints
from concilium.ensembles.packed.kernels import kernel
from concilium.ranks import tied_scores

KNOTS = 129
_REACH = 3.0  # The knots are evenly spaced in normal scores, from minus this to plus this.
KNOT_SCORES = np.linspace(-_REACH, _REACH, KNOTS)
_LEVELS = np.array([NormalDist().cdf(z) for z in KNOT_SCORES])
_FACTORS = 24
_LEAST_NOISE = 0.05
_CORRELATED_ROWS = 10_000
_CORRELATED_FEATURES = 600
_MATCHED_FEATURES = 16
_NEAREST_DONORS = 5
_COMPARISONS = 50_000_000  # Of a gap with a donor, in one table.


@dataclass(frozen=True)
class Imputer:
    quantiles: Floats  # (features, KNOTS): the value at each knot
    scores: Floats  # (features, KNOTS): that value's normal score, which ties share
    loadings: Floats  # (features, factors)

    @classmethod
    def fit(cls, X: Floats, nominal: Bools, rng: np.random.Generator) -> "Imputer":
        """A `nominal` feature has no order to correlate, and is filled with its commonest value."""
        quantiles, scores = (np.zeros((X.shape[1], KNOTS)) for _ in range(2))
        for j, column in enumerate(X.T):
            seen = np.sort(column[~np.isnan(column)])
            if seen.size and nominal[j]:
                quantiles[j] = np.bincount(seen.astype(np.int64)).argmax()
            elif seen.size:
                quantiles[j] = seen[(_LEVELS * seen.size).astype(np.int64)]
                scores[j] = _knot_scores(quantiles[j])
        sample = X[rng.permutation(len(X))[:_CORRELATED_ROWS]]
        # In a very wide table only the features with most gaps are related to each other.
        related = np.argsort(-np.isnan(sample).sum(axis=0), kind="stable")[:_CORRELATED_FEATURES]
        loadings = np.zeros((X.shape[1], min(X.shape[1], _FACTORS)))
        loadings[related] = _loadings(_normal_scores(sample, quantiles, scores)[:, related])
        return cls(quantiles, scores, loadings)

    def draw(self, X: Floats, wanted: Bools, rng: np.random.Generator) -> Floats:
        """X with each gap in the `wanted` features filled from a row that measured it."""
        gaps = np.isnan(X)
        fillable = np.flatnonzero(wanted & gaps.any(axis=0) & ~gaps.all(axis=0))
        if not fillable.size:
            return X
        scores = _normal_scores(X, self.quantiles, self.scores)
        for row in np.flatnonzero(gaps.any(axis=1)):
            _expect(scores[row], self.loadings)
        n_donors = int(np.clip(_COMPARISONS / gaps[:, fillable].sum(), 50, 1000))
        filled = X.copy()
        for j in fillable:
            kinship = np.abs(self.loadings @ self.loadings[j])
            kinship[j] = 0
            matched = np.argsort(-kinship, kind="stable")[:_MATCHED_FEATURES]
            known, takers, measured = scores[:, matched], *_split(gaps[:, j])
            for rows in np.array_split(takers, 1 + len(takers) // 200):
                donors = rng.choice(measured, min(n_donors, len(measured)), replace=False)
                weights = ~gaps[np.ix_(rows, matched)] * kinship[matched]
                filled[rows, j] = X[donors[_pick(known[rows], weights, known[donors], rng)], j]
        return filled


def _split(mask: Bools) -> tuple[Ints, Ints]:
    return np.flatnonzero(mask), np.flatnonzero(~mask)


def _pick(takers: Floats, weights: Floats, donors: Floats, rng: np.random.Generator) -> Ints:
    """One of each taker's nearest donors. Ties fall at random, or a few would give to everyone."""
    distances = weights @ np.square(donors).T - 2 * (weights * takers) @ donors.T
    distances += 1e-6 * rng.random(distances.shape)
    count = min(_NEAREST_DONORS, len(donors))
    nearest = np.sort(np.argpartition(distances, count - 1)[:, :count])
    return nearest[np.arange(len(takers)), rng.integers(count, size=len(takers))]


def _knot_scores(quantiles: Floats) -> Floats:
    """Each distinct value's mean normal score, scaled to unit variance."""
    if quantiles[0] == quantiles[-1]:
        return np.zeros(KNOTS)
    scores, density = tied_scores(quantiles, KNOT_SCORES), np.exp(-(KNOT_SCORES**2) / 2)
    return np.asarray(scores / np.sqrt(np.average(scores**2, weights=density)))


def _loadings(scores: Floats) -> Floats:
    """Leading factors of the correlations, each shrunk by how few rows measured both features."""
    width = scores.shape[1]
    seen = (~np.isnan(scores)).astype(np.float64)
    known = np.nan_to_num(scores)
    correlation = known.T @ known / (seen.T @ seen + width + 10)
    values, vectors = np.linalg.eigh(correlation)
    floor = max(values[-_FACTORS - 1], 0) if width > _FACTORS else 0
    loadings = vectors[:, -_FACTORS:] * np.sqrt(np.maximum(values[-_FACTORS:] - floor, 0))
    excess = np.square(loadings).sum(axis=1, keepdims=True) / (1 - _LEAST_NOISE)
    return np.asarray(loadings / np.sqrt(np.maximum(excess, 1)))


def _normal_scores(X: Floats, quantiles: Floats, scores: Floats) -> Floats:
    result = np.empty(X.shape)
    _score_rows(X, quantiles, scores, result)
    return result


@kernel
def _score_rows(X: Floats, quantiles: Floats, scores: Floats, out: Floats) -> None:
    for i in range(X.shape[0]):
        for j in range(X.shape[1]):
            knot = min(np.searchsorted(quantiles[j], X[i, j]), KNOTS - 1)
            out[i, j] = np.nan if np.isnan(X[i, j]) else scores[j, knot]


@kernel
def _expect(scores: Floats, loadings: Floats) -> None:
    """Replace each NaN among one row's scores by its mean given the others."""
    rank = loadings.shape[1]
    system = np.eye(rank, rank + 1)  # The factors' posterior precision, then the right-hand side.
    for j in range(len(scores)):
        if not np.isnan(scores[j]):
            noise = 1.0
            for a in range(rank):
                noise -= loadings[j, a] ** 2
            for a in range(rank):
                scaled = loadings[j, a] / noise
                for b in range(rank):
                    system[a, b] += scaled * loadings[j, b]
                system[a, rank] += scaled * scores[j]
    # Eliminated here rather than by LAPACK, whose last bits vary with the machine's threads.
    for a in range(rank):
        for b in range(rank):
            if b != a:
                ratio = system[b, a] / system[a, a]
                for c in range(a, rank + 1):
                    system[b, c] -= ratio * system[a, c]
    for j in range(len(scores)):
        if np.isnan(scores[j]):
            scores[j] = 0.0
            for a in range(rank):
                scores[j] += loadings[j, a] * system[a, rank] / system[a, a]


@kernel
def fill_row(row: Floats, quantiles: Floats, scores: Floats, loadings: Floats) -> Floats:
    """A copy of the row with each gap at its median given the other values."""
    expected = np.empty((1, len(row)))
    filled = row.copy()
    _score_rows(filled.reshape(1, -1), quantiles, scores, expected)
    _expect(expected[0], loadings)
    for j in range(len(row)):
        if np.isnan(row[j]):
            position = (expected[0, j] + _REACH) / (2 * _REACH) * (KNOTS - 1)
            knot = int(min(position, KNOTS - 1) + 0.5) if position > 0 else 0
            filled[j] = quantiles[j, knot]
    return filled

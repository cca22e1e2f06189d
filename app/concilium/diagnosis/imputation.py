"""Stand-ins for missing values that do not betray that the value was missing.

Any fixed stand-in, such as the median, is a spike that a tree can find, and then "this test
was not ordered" becomes a predictor. So training rows get a random draw from what the rest of
the row makes plausible, and look like measured rows; a served case gets the middle of that
same distribution. The model behind both is a Gaussian copula with a few common factors.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from concilium.arrays import Bools, Floats
from concilium.ensembles.packed.kernels import kernel

KNOTS = 129
_REACH = 3.0  # The knots are evenly spaced in normal scores, from minus this to plus this.
_LEVELS = np.array([NormalDist().cdf(z) for z in np.linspace(-_REACH, _REACH, KNOTS)])
_FACTORS = 24
_LEAST_NOISE = 0.05
_ROWS_FOR_CORRELATION = 10_000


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
        sample = X[rng.permutation(len(X))[:_ROWS_FOR_CORRELATION]]
        return cls(quantiles, scores, _loadings(_normal_scores(sample, quantiles, scores)))

    def draw(self, X: Floats, wanted: Bools, rng: np.random.Generator) -> Floats:
        """X with the gaps in the `wanted` features filled by random, measured values."""
        gaps = np.isnan(X) & wanted
        rows = np.flatnonzero(gaps.any(axis=1))
        factors = rng.standard_normal((len(rows), self.loadings.shape[1]))
        noise = np.sqrt(1 - np.square(self.loadings).sum(axis=1))
        free = factors @ self.loadings.T + noise * rng.standard_normal((len(rows), X.shape[1]))
        # Matheron's rule: a free draw, moved to agree with what was measured, is a conditional one.
        drawn = _normal_scores(X[rows], self.quantiles, self.scores) - free
        for row in drawn:
            _expect(row, self.loadings)
        drawn += free
        filled = X.copy()
        for j in np.flatnonzero(gaps.any(axis=0)):
            seen = np.sort(X[~gaps[:, j], j])
            if seen.size:
                ranks = _normal_cdf(drawn[gaps[rows, j], j]) * (seen.size - 1e-6)
                filled[gaps[:, j], j] = seen[ranks.astype(np.int64)]
        return filled


def _normal_cdf(z: Floats) -> Floats:
    from scipy.special import ndtr  # Only training needs SciPy.

    return np.asarray(ndtr(z))


def _knot_scores(quantiles: Floats) -> Floats:
    """Each distinct value's mean normal score, scaled to unit variance."""
    z = np.linspace(-_REACH, _REACH, KNOTS)
    density = np.exp(-z * z / 2)
    _, ties = np.unique(quantiles, return_inverse=True)
    if ties.max() == 0:
        return np.zeros(KNOTS)
    scores = (np.bincount(ties, density * z) / np.bincount(ties, density))[ties]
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
    return np.ascontiguousarray(loadings / np.sqrt(np.maximum(excess, 1)))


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

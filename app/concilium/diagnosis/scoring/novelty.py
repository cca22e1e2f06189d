"""Whether a case's values, each ordinary by itself, go together as they did in training.

Numbers are replaced by their normal scores and categories by indicators; a case is unlike the
training rows when its Mahalanobis distance is beyond nearly all of theirs, out of fold.
No row is kept: only a few quantiles and a precision matrix.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from concilium.arrays import Bools, Floats, Ints
from concilium.ensembles.packed.kernels import kernel
from concilium.ranks import tied_scores
from concilium.tables.dataset import Dataset

_REACH = 2.0  # Scores stop here: one extreme value is the business of the range check.
_SCORES = np.linspace(-_REACH, _REACH, 17)
_LEVELS = [NormalDist().cdf(score) for score in _SCORES]
_NUMBER = -1
_MOST_COLUMNS = 96
_MOST_ROWS = 4000
_COMMON_CATEGORY = 0.05
_FALSE_ALARMS = 0.005
_FOLDS = 5
_SWEEPS = 20


@dataclass(frozen=True, eq=False)
class Novelty:
    columns: Ints  # (columns, 2): a feature, and the category that it indicates or _NUMBER
    knots: Floats  # (columns, knots): quantiles
    scores: Floats  # (columns, knots): their centred scores, which ties share
    precision: Floats  # (columns, columns)
    limit: float

    @classmethod
    def fit(cls, dataset: Dataset, reliance: Floats, seed: int) -> "Novelty":
        """On a wide table, only the features that the model relies on most are watched."""
        rows = np.random.default_rng(seed).permutation(len(dataset.y))[:_MOST_ROWS]
        X, folds = dataset.X[rows], dataset.groups[rows] % _FOLDS
        columns = _columns(dataset, reliance)
        knots, scores = np.zeros((2, len(columns), len(_SCORES)))
        for c, (feature, category) in enumerate(columns):
            seen = X[~np.isnan(X[:, feature]), feature]
            if seen.size:
                knots[c], scores[c] = _scale(seen if category == _NUMBER else seen == category)
        Z = _standardize(X, columns, knots, scores)
        held_out = [_distances(Z[folds == f], _precision(Z[folds != f])) for f in range(_FOLDS)]
        limit = float(np.quantile(np.concatenate(held_out), 1 - _FALSE_ALARMS, method="higher"))
        # The fewer the rows, the likelier that an ordinary case lies beyond them all.
        return cls(columns, knots, scores, _precision(Z), limit * (1 + 20 / len(X)) + 1e-9)

    def is_unusual(self, X: Floats) -> Bools:
        Z = _standardize(X, self.columns, self.knots, self.scores)
        return _distances(Z, self.precision) > self.limit

    def fits(self, n_features: int) -> bool:
        """The kernels check no bounds, so a loaded instance is checked here."""
        width = len(self.columns)
        return bool(
            self.columns.shape == (width, 2)
            and self.knots.shape == self.scores.shape == (width, len(_SCORES))
            and self.precision.shape == (width, width)
            and (self.precision.diagonal() > 0).all()
            and np.isin(self.columns[:, 0], range(n_features)).all()
        )


def category_shares(columns: Ints, knots: Floats, feature: int) -> dict[int, float]:
    """Roughly how common a feature's watched categories are, from a `Novelty`'s arrays."""
    density = np.exp(-(_SCORES**2) / 2)
    return {
        int(category): max(float(np.average(indicator, weights=density)), _COMMON_CATEGORY)
        for (own, category), indicator in zip(columns, knots, strict=True)
        if own == feature and category != _NUMBER
    }


def _columns(dataset: Dataset, reliance: Floats) -> Ints:
    columns = []
    for j in np.argsort(-reliance, kind="stable")[:_MOST_COLUMNS]:
        if len(dataset.schema.features[j].categories or ()) <= 2:
            columns.append((j, _NUMBER))
            continue
        codes, counts = np.unique(dataset.X[:, j], return_counts=True)
        common = codes[(counts >= _COMMON_CATEGORY * len(dataset.y)) & ~np.isnan(codes)]
        columns += [(j, int(code)) for code in common]
    return np.array(columns[:_MOST_COLUMNS], np.int64).reshape(-1, 2)


def _scale(values: Floats) -> tuple[Floats, Floats]:
    knots = np.quantile(values.astype(np.float64), _LEVELS, method="inverted_cdf")
    return knots, tied_scores(knots, _SCORES)


def _precision(Z: Floats) -> Floats:
    """From covariances over the rows that hold both values, blurred more where rows are few."""
    seen, known = 1.0 - np.isnan(Z), np.nan_to_num(Z)
    values, vectors = np.linalg.eigh(known.T @ known / (seen.T @ seen + 1))
    covariance = (vectors * np.maximum(values, 0)) @ vectors.T
    # A score with many ties, or few measured values, says less than it seems to.
    blur = 0.02 + 0.2 * np.maximum(1 - covariance.diagonal(), 0) ** 2 + 5 / (seen.sum(axis=0) + 1)
    return np.ascontiguousarray(np.linalg.inv(covariance + np.diag(blur)))


@kernel
def _standardize(X: Floats, columns: Ints, knots: Floats, scores: Floats) -> Floats:
    Z = np.empty((len(X), len(columns)))
    last = knots.shape[1] - 1
    for i in range(len(X)):
        for c in range(len(columns)):
            value = X[i, columns[c, 0]]
            if np.isnan(value):
                Z[i, c] = np.nan
                continue
            if columns[c, 1] != _NUMBER:
                value = 1.0 if value == columns[c, 1] else 0.0
            above = 0
            for knot in range(last + 1):
                above += knots[c, knot] <= value
            low, high = max(above - 1, 0), min(above, last)
            span = knots[c, high] - knots[c, low]
            part = (value - knots[c, low]) / span if span > 0 else 0.0
            Z[i, c] = scores[c, low] + part * (scores[c, high] - scores[c, low])
    return Z


@kernel
def _distances(Z: Floats, precision: Floats) -> Floats:
    """Squared. A missing value is moved to where it suits the others, by coordinate descent."""
    width = Z.shape[1]
    distances, z, pull = np.zeros(len(Z)), np.empty(width), np.empty(width)
    for i in range(len(Z)):
        z[:], pull[:] = 0.0, 0.0
        for sweep in range(_SWEEPS):
            gaps = False
            for c in range(width):
                if np.isnan(Z[i, c]):
                    gaps, step = True, -pull[c] / precision[c, c]
                elif sweep == 0:
                    step = Z[i, c]
                else:
                    continue
                z[c] += step
                for other in range(width):
                    pull[other] += step * precision[c, other]
            if not gaps:
                break
        for c in range(width):
            distances[i] += z[c] * pull[c]
    return distances

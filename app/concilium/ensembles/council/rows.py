"""The rows that one member is fitted on, and the scales on which it can read them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from concilium.arrays import Floats, Ints
from concilium.ensembles.council.packed import Knots
from concilium.ensembles.growing import Ranked
from concilium.ensembles.resampling import Sampler

# Even steps in normal scores put knots in the tails, where the abnormal results are.
_LEVELS = np.r_[0, ndtr(np.linspace(-2.6, 2.6, 22)), 1]
_LOG_SHIFTS = (100, 3, 1, 0.3, 0.1, 0.03, 0.01)  # In standard deviations; the first is linear.
_SOFT_LIMIT = 5
_ROWS_FOR_SHAPE = 1000


@dataclass(frozen=True, eq=False)
class TrainingRows:
    X: Floats
    y: Ints
    weights: Floats
    n_classes: int
    seed: int
    features: Ints
    """The columns of X that curves are drawn for."""
    _smaller: dict[tuple[int, int], "TrainingRows"] = field(default_factory=dict, init=False)

    def at_most(self, n_rows: float, n_features: float = np.inf) -> "TrainingRows":
        """Rows drawn within each class, and the features that best tell the classes apart."""
        size = int(min(n_rows, len(self.y))), int(min(n_features, len(self.features)))
        if size == (len(self.y), len(self.features)):
            return self
        if size not in self._smaller:
            taken = Sampler(self.y, size[0]).subset(np.random.default_rng(self.seed)) > 0
            features = np.sort(self.features[self.best_features(size[1])])
            rows = self.X[taken], self.y[taken], self.weights[taken]
            self._smaller[size] = TrainingRows(*rows, self.n_classes, self.seed, features)
        return self._smaller[size]

    def best_features(self, count: int) -> Ints:
        """Positions in `features`, by the share of their variance that lies between classes."""
        if count >= len(self.features):
            return np.arange(len(self.features))
        return np.argsort(-self._separation, kind="stable")[:count]

    @cached_property
    def _separation(self) -> Floats:
        sizes = self.targets.sum(axis=0)[:, None]
        centred = self.X[:, self.features]
        centred -= centred.mean(axis=0)
        between = (np.square(self.targets.T @ centred) / (sizes + 1)).sum(axis=0)
        return np.asarray(between / (np.einsum("ij,ij->j", centred, centred) + 1e-300))

    @cached_property
    def targets(self) -> Floats:
        """(rows, classes): each row's weight, under its class."""
        return np.eye(self.n_classes)[self.y] * self.weights[:, None]

    @cached_property
    def knots(self) -> Knots:
        """Quantiles, and one more a whole range beyond each end, so that trends carry on."""
        ordered = np.sort(self.X[:, self.features], axis=0)
        inner = ordered[np.rint(_LEVELS * (len(ordered) - 1)).astype(np.int64)].T
        low, high = inner[:, :1], inner[:, -1:]
        positions = np.hstack([2 * low - high, inner, 2 * high - low])
        return Knots(self.features, np.ascontiguousarray(positions))

    @cached_property
    def by_rank(self) -> Ranked:
        return Ranked.of(self.X)

    def scaled(self, curves: Floats) -> Floats:
        return self.knots.apply(curves, self.X)

    @cached_property
    def linear(self) -> Floats:
        return self._standardised(self.knots.positions)

    @cached_property
    def ranked(self) -> Floats:
        """Normal scores: nothing is left of a feature but its order."""
        inner = self.knots.positions[:, 1:-1]
        tied = inner[:, :, None] == inner[:, None, :]
        first, last = tied.argmax(axis=2), -1 - tied[:, :, ::-1].argmax(axis=2)
        scores = ndtri(np.clip((_LEVELS[first] + _LEVELS[last]) / 2, 0.002, 0.998))
        return self._standardised(np.pad(scores, ((0, 0), (1, 1)), "edge"))

    @cached_property
    def unskewed(self) -> Floats:
        """The shifted logarithm that leaves least skew, with outliers drawn gently in."""
        above = self.linear - self.linear[:, 1:2]
        values = self.knots.apply(above, self.X[:: 1 + len(self.y) // _ROWS_FOR_SHAPE])
        skews = [_skew(np.log1p(np.maximum(values, 0) / shift)) for shift in _LOG_SHIFTS]
        # A stronger bend must earn its place, which keeps two-valued features straight.
        chosen = (np.abs(skews) + 0.02 * np.arange(len(skews))[:, None]).argmin(axis=0)
        steps = above / np.array(_LOG_SHIFTS)[chosen, None]
        curves = self._standardised(np.where(steps > 0, np.log1p(abs(steps)), steps.clip(-1)))
        return np.asarray(curves / np.hypot(1, curves / _SOFT_LIMIT))

    def _standardised(self, curves: Floats) -> Floats:
        """Mean 0 and variance 1; but a rare yes or no, scaled so, would outweigh all the rest."""
        values = self.scaled(np.ascontiguousarray(curves))
        low, high = values.min(axis=0), values.max(axis=0)
        two_valued = ((values == low) | (values == high)).all(axis=0)
        scale = np.where(two_valued, (high - low) / 2, values.std(axis=0))
        varies = scale > 1e-12 * np.abs(high) + 1e-100
        centred = curves - values.mean(axis=0)[:, None]
        return np.ascontiguousarray(centred / np.where(varies, scale, np.inf)[:, None])


def _skew(values: Floats) -> Floats:
    centred = values - values.mean(axis=0)
    squares = centred * centred
    return np.asarray((squares * centred).mean(axis=0) / (squares.mean(axis=0) + 1e-30) ** 1.5)

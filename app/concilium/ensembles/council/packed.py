"""The council's own parts of a packed ensemble."""

import math
from dataclasses import dataclass

import numpy as np

from concilium.arrays import Floats, Ints
from concilium.ensembles.packed.kernels import kernel, softmax
from concilium.ensembles.packed.parts import Block, Combiner, Part, expect, require


@dataclass(frozen=True, eq=False)
class Knots(Part):
    """Where the piecewise-linear curves of some features bend. Beyond the ends they are flat."""

    kind = "knots"
    features: Ints
    positions: Floats  # (features, knots), ascending; a position may repeat

    def apply(self, curves: Floats, X: Floats) -> Floats:
        """(cases, features): each feature's value on its curve, given as (features, knots)."""
        return _apply(X, self.features, self.positions, curves)

    def check(self, n_features: int) -> None:
        expect(self.features, "curve features", np.int64, (None,), 0, n_features - 1)
        expect(self.positions, "knots", np.float64, (len(self.features), None))
        require(self.positions.shape[1] > 1, "knots")


@dataclass(frozen=True, eq=False)
class Additive(Block):
    """One member that scores each class by a sum of curves, one for each feature."""

    kind = "additive"
    knots: Knots
    curves: Floats  # (features, knots, classes)

    @property
    def n_members(self) -> int:
        return 1

    def score(self, X: Floats) -> Floats:
        return _add(X, self.knots.features, self.knots.positions, self.curves)

    def check(self, n_features: int, n_classes: int) -> None:
        require(isinstance(self.knots, Knots), "knots")
        self.knots.check(n_features)
        expect(self.curves, "curves", np.float64, (*self.knots.positions.shape, n_classes))


@dataclass(frozen=True, eq=False)
class Rescaled(Block):
    """Members that read each feature through a curve."""

    kind = "rescaled"
    knots: Knots
    curves: Floats  # (features, knots)
    members: Block

    @property
    def n_members(self) -> int:
        return self.members.n_members

    def score(self, X: Floats) -> Floats:
        return self.members.score(self.knots.apply(self.curves, X))

    def check(self, n_features: int, n_classes: int) -> None:
        require(isinstance(self.knots, Knots) and isinstance(self.members, Block), "members")
        self.knots.check(n_features)
        expect(self.curves, "curves", np.float64, self.knots.positions.shape)
        self.members.check(len(self.curves), n_classes)


@dataclass(frozen=True, eq=False)
class Recoded(Block):
    """Members that read, after the features, the class rates of some features' codes."""

    kind = "recoded"
    features: Ints
    rates: Floats  # (features, codes, classes); the last code stands for any other value
    members: Block

    @property
    def n_members(self) -> int:
        return self.members.n_members

    def score(self, X: Floats) -> Floats:
        return self.members.score(with_rates(X, self.features, self.rates))

    def check(self, n_features: int, n_classes: int) -> None:
        expect(self.features, "coded features", np.int64, (None,), 0, n_features - 1)
        expect(self.rates, "codes' rates", np.float64, (len(self.features), None, n_classes))
        require(isinstance(self.members, Block) and self.rates.size > 0, "members")
        self.members.check(n_features + len(self.features) * n_classes, n_classes)


@dataclass(frozen=True, eq=False)
class Quadratic(Block):
    """One member that compares the classes' multivariate Student densities."""

    kind = "quadratic"
    centres: Floats  # (classes, features)
    whiteners: Floats  # (classes, features, features), over the root of the degrees of freedom
    offsets: Floats
    exponent: float

    @property
    def n_members(self) -> int:
        return 1

    def score(self, X: Floats) -> Floats:
        return _compare(X, self.centres, self.whiteners, self.offsets, self.exponent)

    def check(self, n_features: int, n_classes: int) -> None:
        expect(self.centres, "class centres", np.float64, (n_classes, n_features))
        expect(self.whiteners, "class spreads", np.float64, (n_classes, n_features, n_features))
        expect(self.offsets, "class offsets", np.float64, (n_classes,))
        require(isinstance(self.exponent, float) and self.exponent > 0, "class spreads")


FLOOR = 3e-4
"""Added to a member's probabilities, so that no member can rule a class out alone."""


@dataclass(frozen=True, eq=False)
class LogPool(Combiner):
    """A weighted sum of log-probabilities. The weights' total sets how sharp the answer is."""

    kind = "log_pool"
    weights: Floats
    bias: Floats

    def combine(self, X: Floats, members: Floats) -> tuple[Floats, Floats]:
        return _pool(members, self.weights, self.bias)

    def check(self, n_features: int, n_members: int, n_classes: int) -> None:
        expect(self.weights, "member weights", np.float64, (n_members,), 0, 1e6)
        expect(self.bias, "class bias", np.float64, (n_classes,))
        require(self.weights.sum() > 0, "member weights")


@kernel
def with_rates(X: Floats, features: Ints, rates: Floats) -> Floats:
    """X, followed by the rates of each case's codes."""
    width, (_, n_codes, n_classes) = X.shape[1], rates.shape
    out = np.empty((len(X), width + len(features) * n_classes))
    for case in range(len(X)):
        for j in range(width):
            out[case, j] = X[case, j]
        for j in range(len(features)):
            value = X[case, features[j]]
            code = int(value + 0.5) if 0 <= value < n_codes - 1 else n_codes - 1
            for k in range(n_classes):
                out[case, width + j * n_classes + k] = rates[j, code, k]
    return out


@kernel
def _locate(positions: Floats, feature: int, value: float) -> tuple[int, float]:
    """The knot that starts the value's segment, and how far along that segment it lies."""
    knot = 0
    for inner in range(1, positions.shape[1] - 1):  # Counting has no branch to mispredict.
        knot += positions[feature, inner] <= value
    start, end = positions[feature, knot], positions[feature, knot + 1]
    return knot, min(max((value - start) / (end - start), 0.0), 1.0) if end > start else 0.0


@kernel
def _apply(X: Floats, features: Ints, positions: Floats, curves: Floats) -> Floats:
    out = np.empty((len(X), len(features)))
    for case in range(len(X)):
        for j in range(len(features)):
            knot, along = _locate(positions, j, X[case, features[j]])
            out[case, j] = curves[j, knot] * (1 - along) + curves[j, knot + 1] * along
    return out


@kernel
def _add(X: Floats, features: Ints, positions: Floats, curves: Floats) -> Floats:
    out = np.zeros((len(X), curves.shape[2]))
    for case in range(len(X)):
        for j in range(len(features)):
            knot, along = _locate(positions, j, X[case, features[j]])
            for k in range(curves.shape[2]):
                out[case, k] += curves[j, knot, k] * (1 - along) + curves[j, knot + 1, k] * along
    softmax(out)
    return out.reshape(len(X), 1, curves.shape[2])


@kernel
def _compare(
    X: Floats, centres: Floats, whiteners: Floats, offsets: Floats, exponent: float
) -> Floats:
    out, white = np.empty((len(X), len(centres))), np.empty(X.shape[1])
    for case in range(len(X)):
        for k in range(len(centres)):
            white[:] = 0.0
            for i in range(len(white)):
                difference = X[case, i] - centres[k, i]
                for j in range(len(white)):
                    white[j] += difference * whiteners[k, i, j]
            distance = 0.0
            for value in white:
                distance += value * value
            out[case, k] = offsets[k] - exponent * math.log1p(distance)
    softmax(out)
    return out.reshape(len(X), 1, len(centres))


@kernel
def _pool(members: Floats, weights: Floats, bias: Floats) -> tuple[Floats, Floats]:
    shares, out = np.empty(members.shape[:2]), np.empty((len(members), len(bias)))
    total = weights.sum()
    for case in range(len(members)):
        for k in range(len(bias)):
            out[case, k] = bias[k]
        for member in range(len(weights)):
            shares[case, member] = weights[member] / total
            for k in range(len(bias)):
                out[case, k] += weights[member] * math.log(members[case, member, k] + FLOOR)
    softmax(out)
    return shares, out

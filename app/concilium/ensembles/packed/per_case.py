"""Combiners whose shares depend on the case."""

import math
from dataclasses import dataclass

import numpy as np

from concilium.arrays import Bools, Floats, Ints
from concilium.ensembles.packed.kernels import kernel, normalise
from concilium.ensembles.packed.neighbours import Neighbours
from concilium.ensembles.packed.parts import Block, expect, require
from concilium.ensembles.packed.voting import Weighted, average

DISTANCE_RULES = ("inverse_distance", "dudani", "shepard")
VARIANCE_FLOOR = 0.01
"""Added to each variance: a few replicates often agree exactly, by chance."""


@dataclass(frozen=True, eq=False)
class ByDistance(Weighted):
    """Shares fall with the distance from the case to each member's nearest row, or its centre."""

    kind = "by_distance"
    rule: str
    points: Neighbours

    def shares(self, X: Floats, members: Floats) -> Floats:
        return distance_shares(self.points.nearest(X)[1], DISTANCE_RULES.index(self.rule))

    def check(self, n_features: int, n_members: int, n_classes: int) -> None:
        super().check(n_features, n_members, n_classes)
        require(self.rule in DISTANCE_RULES and isinstance(self.points, Neighbours), "voting rule")
        self.points.check(n_features, n_classes)
        require(self.points.n_members == n_members, "members' rows")


@kernel
def distance_shares(distances: Floats, rule: int) -> Floats:
    shares = np.empty_like(distances)
    for case in range(len(distances)):
        near, far = distances[case].min(), distances[case].max()
        for member, distance in enumerate(distances[case]):
            if near == 0 or near == far:
                shares[case, member] = distance == near
            elif rule == 0:
                shares[case, member] = near / distance
            elif rule == 1:
                shares[case, member] = (far - distance) / (far - near)
            else:
                shares[case, member] = math.exp(near - distance)
    normalise(shares)
    return shares


@dataclass(frozen=True, eq=False)
class ByVariance(Weighted):
    """Shares go as 1 / the variance among each member's replicates."""

    kind = "by_variance"
    replicates: tuple[Block, ...]

    def shares(self, X: Floats, members: Floats) -> Floats:
        return variance_shares(np.array([block.score(X) for block in self.replicates]))

    def check(self, n_features: int, n_members: int, n_classes: int) -> None:
        super().check(n_features, n_members, n_classes)
        require(isinstance(self.replicates, tuple) and self.replicates, "replicates")
        for block in self.replicates:
            require(isinstance(block, Block), "replicates")
            block.check(n_features, n_classes)
            require(block.n_members == n_members, "replicates")


@kernel
def variance_shares(outputs: Floats) -> Floats:
    """`outputs` is (replicates, cases, members, classes)."""
    _, n_cases, n_members, n_classes = outputs.shape
    shares = np.empty((n_cases, n_members))
    for case in range(n_cases):
        for member in range(n_members):
            variance = VARIANCE_FLOOR
            for k in range(n_classes):
                variance += outputs[:, case, member, k].var()
            shares[case, member] = 1 / variance
    normalise(shares)
    return shares


@dataclass(frozen=True, eq=False)
class Sequel(Weighted):
    """The first member in `order` that is surer than its threshold decides; if none is, all do."""

    kind = "sequel"
    order: Ints
    thresholds: Floats

    def shares(self, X: Floats, members: Floats) -> Floats:
        return _first_sure(members, self.order, self.thresholds)

    def check(self, n_features: int, n_members: int, n_classes: int) -> None:
        super().check(n_features, n_members, n_classes)
        expect(self.order, "member order", np.int64, (n_members,), 0, n_members - 1)
        expect(self.thresholds, "member thresholds", np.float64, (n_members,))


@kernel
def _first_sure(members: Floats, order: Ints, thresholds: Floats) -> Floats:
    shares = np.zeros(members.shape[:2])
    for case in range(len(members)):
        for member in order:
            if members[case, member].max() > thresholds[member]:
                shares[case, member] = 1.0
                break
    normalise(shares)
    return shares


@dataclass(frozen=True, eq=False)
class TwoGroups(Weighted):
    """The `eager` members answer if all members' mean for class `sought` reaches the threshold."""

    kind = "two_groups"
    eager: Bools
    sought: int
    threshold: float

    def shares(self, X: Floats, members: Floats) -> Floats:
        suspicion = average(members, np.ones(members.shape[:2]))[:, self.sought]
        shares: Floats = ((suspicion >= self.threshold)[:, None] == self.eager).astype(np.float64)
        normalise(shares)
        return shares

    def check(self, n_features: int, n_members: int, n_classes: int) -> None:
        super().check(n_features, n_members, n_classes)
        expect(self.eager, "member groups", np.bool_, (n_members,))
        require(type(self.sought) is int and 0 <= self.sought < n_classes, "threshold")
        require(isinstance(self.threshold, float) and 0 <= self.threshold <= 2, "threshold")

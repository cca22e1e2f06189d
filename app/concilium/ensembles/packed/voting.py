"""Combiners that give each member a share and pool the members' outputs by it."""

import math
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from concilium.arrays import Floats
from concilium.ensembles.packed.kernels import kernel, normalise, softmax
from concilium.ensembles.packed.parts import Combiner, expect, require


@kernel
def count_votes(members: Floats, shares: Floats) -> Floats:
    """A member gives its whole share to its most probable class; the first, on a tie."""
    out = np.zeros((len(members), members.shape[2]))
    for case in range(len(members)):
        for member in range(members.shape[1]):
            choice, top = 0, members[case, member, 0]
            for k in range(1, members.shape[2]):
                choice = k if members[case, member, k] > top else choice
                top = max(top, members[case, member, k])
            out[case, choice] += shares[case, member]
    normalise(out)
    return out


@kernel
def average(members: Floats, shares: Floats) -> Floats:
    out = np.empty((len(members), members.shape[2]))
    for case in range(len(members)):
        for k in range(members.shape[2]):
            total = 0.0
            for member in range(members.shape[1]):
                total += shares[case, member] * members[case, member, k]
            out[case, k] = total
    normalise(out)
    return out


@kernel
def multiply(members: Floats, shares: Floats) -> Floats:
    """Add up the members' scores, as steps of one additive model. Equal shares count 1 each."""
    out = np.zeros((len(members), members.shape[2]))
    for case in range(len(members)):
        for member in range(members.shape[1]):
            for k in range(members.shape[2]):
                score = math.log(max(members[case, member, k], 1e-300))
                out[case, k] += shares[case, member] * members.shape[1] * score
    softmax(out)
    return out


POOLS = {"votes": count_votes, "average": average, "product": multiply}


@dataclass(frozen=True, eq=False)
class Weighted(Combiner):
    pool: str

    @abstractmethod
    def shares(self, X: Floats, members: Floats) -> Floats:
        """(cases, members), non-negative, each row summing to 1."""

    def combine(self, X: Floats, members: Floats) -> tuple[Floats, Floats]:
        shares = self.shares(X, members)
        return shares, POOLS[self.pool](members, shares)

    def check(self, n_features: int, n_members: int, n_classes: int) -> None:
        require(self.pool in POOLS, "voting rule")


@dataclass(frozen=True, eq=False)
class FixedShares(Weighted):
    kind = "fixed_shares"
    weights: Floats

    def shares(self, X: Floats, members: Floats) -> Floats:
        return self.weights[None].repeat(len(X), axis=0)

    def check(self, n_features: int, n_members: int, n_classes: int) -> None:
        super().check(n_features, n_members, n_classes)
        expect(self.weights, "member weights", np.float64, (n_members,), 0, 1)
        require(abs(self.weights.sum() - 1) < 1e-9, "member weights")


def fixed_shares(pool: str, weights: Floats) -> FixedShares:
    return FixedShares(pool, weights / weights.sum())

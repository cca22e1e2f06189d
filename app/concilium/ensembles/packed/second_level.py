"""Combiners that are models of the members' outputs."""

from dataclasses import dataclass

import numpy as np

from concilium.arrays import Floats
from concilium.ensembles.packed.dense import Dense
from concilium.ensembles.packed.kernels import normalise
from concilium.ensembles.packed.parts import Combiner, expect, require
from concilium.ensembles.packed.voting import FixedShares


@dataclass(frozen=True, eq=False)
class SharesAndConstant(FixedShares):
    kind = "shares_and_constant"
    constant: Floats

    def combine(self, X: Floats, members: Floats) -> tuple[Floats, Floats]:
        shares, pooled = super().combine(X, members)
        pooled += self.constant
        normalise(pooled)
        return shares, pooled

    def check(self, n_features: int, n_members: int, n_classes: int) -> None:
        super().check(n_features, n_members, n_classes)
        expect(self.constant, "constant term", np.float64, (n_classes,), low=0)


@dataclass(frozen=True, eq=False)
class SecondNetwork(Combiner):
    kind = "second_network"
    network: Dense

    def combine(self, X: Floats, members: Floats) -> tuple[None, Floats]:
        inputs = members.reshape(len(X), members.shape[1] * members.shape[2])
        return None, self.network.score(inputs)[:, 0]

    def check(self, n_features: int, n_members: int, n_classes: int) -> None:
        require(isinstance(self.network, Dense), "second level")
        self.network.check(n_members * n_classes, n_classes)
        require(self.network.n_members == 1, "second level")

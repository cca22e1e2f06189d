"""Nearest-neighbour members. They share one copy of the rows, and one pass over it for a case."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from concilium.arrays import Bools, Floats, Ints
from concilium.ensembles.packed.kernels import kernel
from concilium.ensembles.packed.parts import Block, expect, require


@dataclass(frozen=True, eq=False)
class Neighbours(Block):
    """A member answers with the output of the nearest row that it holds; the first, on a tie."""

    kind = "neighbours"
    columns: Floats  # (features, rows), divided by `scale`
    scale: Floats
    outputs: Floats  # (rows, classes)
    held: Bools  # (rows, members)

    @classmethod
    def of(cls, X: Floats, scale: Floats, outputs: Floats, held: Bools) -> Self:
        used = held.any(axis=1)
        columns = np.ascontiguousarray((X[used] / scale).T)
        return cls(columns, scale, outputs[used], np.ascontiguousarray(held[used]))

    @property
    def n_members(self) -> int:
        return int(self.held.shape[1])

    @property
    def holds_rows(self) -> bool:
        return True

    def nearest(self, X: Floats) -> tuple[Ints, Floats]:
        """Each member's nearest row and the distance to it, both (cases, members)."""
        return _nearest(X, self.columns, self.scale, self.held)

    def score(self, X: Floats) -> Floats:
        return self.outputs.take(self.nearest(X)[0], axis=0)

    def check(self, n_features: int, n_classes: int) -> None:
        expect(self.columns, "stored rows", np.float64, (n_features, None))
        rows = self.columns.shape[1]
        expect(self.scale, "scales", np.float64, (n_features,), low=1e-300)
        expect(self.outputs, "stored labels", np.float64, (rows, n_classes), 0, 1)
        expect(self.held, "members' rows", np.bool_, (rows, None))
        require(self.held.any(axis=0).all(), "members' rows")


@kernel
def _nearest(X: Floats, columns: Floats, scale: Floats, held: Bools) -> tuple[Ints, Floats]:
    n_rows, n_members = held.shape
    rows = np.zeros((len(X), n_members), np.int64)
    best = np.full((len(X), n_members), 1e300)
    squares = np.empty(n_rows)
    for case in range(len(X)):
        squares[:] = 0.0
        for feature in range(len(columns)):
            value = X[case, feature] / scale[feature]
            for row in range(n_rows):
                squares[row] += (columns[feature, row] - value) ** 2
        worst = 1e300
        for row in range(n_rows):
            square = squares[row]
            if square < worst:  # Most rows improve on no member's best.
                worst = 0.0
                for member in range(n_members):
                    if held[row, member] and square < best[case, member]:
                        rows[case, member], best[case, member] = row, square
                    worst = max(worst, best[case, member])
    return rows, np.sqrt(best)

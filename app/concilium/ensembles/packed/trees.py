"""Decision trees. A member is one tree, or the sum of several (a forest, a boosted model)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from concilium.arrays import Floats
from concilium.ensembles.packed.kernels import kernel, softmax
from concilium.ensembles.packed.parts import Block, expect, require

Indices = NDArray[np.uint32]
TILE = 64
"""Cases that go down a tree together, so that their steps overlap in the processor."""


class Tree(NamedTuple):
    """One tree, root first and children after their parent. A leaf is its own two children.

    A case goes to the second child if its value exceeds the threshold. `slots` is twice the
    feature's index, plus one if a missing value goes to the second child.
    """

    slots: Indices
    thresholds: Floats
    children: Indices  # (nodes, 2)
    values: Floats  # (nodes, classes)


@dataclass(frozen=True, eq=False)
class Trees(Block):
    """`Tree`s end to end. Tree t is nodes `starts[t]:starts[t + 1]` and adds to `owners[t]`."""

    kind = "trees"
    slots: Indices
    thresholds: Floats
    children: Indices
    values: Floats
    starts: Indices
    owners: Indices
    logits: bool

    @classmethod
    def of(cls, members: Sequence[Sequence[Tree]], logits: bool = False) -> Self:
        """Each member's trees add up to its probabilities, or with `logits` to their logarithms."""
        trees = [tree for member in members for tree in member]
        slots, thresholds, children, values = map(np.concatenate, zip(*trees, strict=True))
        sizes = [len(tree.slots) for tree in trees]
        starts = np.cumsum([0, *sizes], dtype=np.uint32)
        owners = np.repeat(np.arange(len(members), dtype=np.uint32), list(map(len, members)))
        children += np.repeat(starts[:-1], sizes)[:, None]
        return cls(slots, thresholds, children, values, starts, owners, logits)

    @property
    def n_members(self) -> int:
        return int(self.owners[-1]) + 1

    def sums(self, X: Floats) -> Floats:
        return _score(
            X, self.slots, self.thresholds, self.children, self.values, self.starts, self.owners
        )

    def score(self, X: Floats) -> Floats:
        out = self.sums(X)
        if self.logits:
            softmax(out.reshape(-1, out.shape[2]))
        return out

    def check(self, n_features: int, n_classes: int) -> None:
        expect(self.slots, "tree features", np.uint32, (None,), high=2 * n_features - 1)
        nodes = len(self.slots)
        expect(self.thresholds, "tree thresholds", np.float64, (nodes,))
        expect(self.children, "tree branches", np.uint32, (nodes, 2))
        require(isinstance(self.logits, bool), "tree outputs")
        low, high = (-1e300, 1e300) if self.logits else (0, 1 + 1e-9)
        expect(self.values, "tree outputs", np.float64, (nodes, n_classes), low, high)
        expect(self.owners, "tree owners", np.uint32, (None,))
        require(np.isin(np.diff(self.owners), (0, 1)).all() and not self.owners[0], "tree owners")
        expect(self.starts, "tree roots", np.uint32, (len(self.owners) + 1,))
        sizes = np.diff(self.starts.astype(np.int64))
        require(self.starts[0] == 0 and self.starts[-1] == nodes and sizes.min() > 0, "tree roots")
        own, end = np.arange(nodes)[:, None], np.repeat(self.starts[1:], sizes)[:, None]
        forward = ((self.children > own) & (self.children < end)).all(axis=1)
        require((forward | (self.children == own).all(axis=1)).all(), "tree branches")


@kernel
def _score(
    X: Floats,
    slots: Indices,
    thresholds: Floats,
    children: Indices,
    values: Floats,
    starts: Indices,
    owners: Indices,
) -> Floats:
    out = np.zeros((len(X), owners[-1] + 1, values.shape[1]))
    tile = np.empty((2 * X.shape[1], min(TILE, len(X))))
    at = np.empty(TILE, np.uint32)
    for first in range(0, len(X), TILE):
        count = _fill(tile, X[first : first + TILE])
        for tree in range(len(owners)):
            at[:count] = starts[tree]
            moved: Any = 1
            while moved:
                moved = 0
                for case in range(count):
                    node = at[case]
                    at[case] = children[node, np.uint32(tile[slots[node], case] > thresholds[node])]
                    moved |= at[case] ^ node
            for k in range(values.shape[1]):
                for case in range(count):
                    out[first + case, owners[tree], k] += values[at[case], k]
    return out


@kernel
def _fill(tile: Floats, X: Floats) -> int:
    """Write each feature twice, with a missing value below and then above every threshold."""
    for case in range(len(X)):
        for feature in range(X.shape[1]):
            value = X[case, feature]
            tile[2 * feature, case] = value if value == value else -np.inf
            tile[2 * feature + 1, case] = value if value == value else np.inf
    return len(X)

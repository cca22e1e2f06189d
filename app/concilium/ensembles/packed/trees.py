"""Decision trees. A member is one tree, or the sum of several (a forest, a boosted model)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np

from concilium.arrays import Floats
from concilium.ensembles.packed.kernels import kernel, softmax
from concilium.ensembles.packed.parts import Block, expect, require
from concilium.ensembles.packed.tree_walk import NODE, Indices, Nodes, sum_leaves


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
    """`Tree`s end to end, with each second child right after the first, which `children` names."""

    kind = "trees"
    slots: Indices
    thresholds: Floats
    children: Indices
    values: Floats
    roots: Indices
    firsts: Indices  # Member m is trees firsts[m]:firsts[m + 1].
    logits: bool

    @classmethod
    def of(cls, members: Sequence[Sequence[Tree]], logits: bool = False) -> Self:
        """Each member's trees add up to its probabilities, or with `logits` to their logarithms."""
        trees = [tree for member in members for tree in member]
        slots, thresholds, children, values = map(np.concatenate, zip(*trees, strict=True))
        starts = np.array([0, *accumulate(len(tree.slots) for tree in trees)], np.uint32)
        firsts = np.array([0, *accumulate(map(len, members))], np.uint32)
        order, children = _pair_siblings(children, starts)
        values = values.take(order, axis=0)
        return cls(slots[order], thresholds[order], children, values, starts[:-1], firsts, logits)

    @property
    def n_members(self) -> int:
        return len(self.firsts) - 1

    @cached_property
    def _nodes(self) -> Nodes:
        """A node's fields side by side, so that a step reads one cache line."""
        nodes = np.empty(len(self.slots), NODE)
        nodes["slot"], nodes["child"] = self.slots, self.children
        is_leaf = self.children == np.arange(len(nodes))
        nodes["threshold"] = np.where(is_leaf, np.inf, self.thresholds)  # No value leaves a leaf.
        return nodes

    def sums(self, X: Floats) -> Floats:
        return sum_leaves(X, self._nodes, self.values, self.roots, self.firsts)

    def score(self, X: Floats) -> Floats:
        out = self.sums(X)
        if self.logits:
            softmax(out.reshape(-1, out.shape[2]))
        return out

    def check(self, n_features: int, n_classes: int) -> None:
        expect(self.slots, "tree features", np.uint32, (None,), high=2 * n_features - 1)
        size = len(self.slots)
        expect(self.thresholds, "tree thresholds", np.float64, (size,))
        expect(self.children, "tree branches", np.uint32, (size,), high=size - 1)
        expect(self.roots, "tree roots", np.uint32, (None,))
        ends = np.append(self.roots[1:].astype(np.int64), size)
        require(self.roots[0] == 0 and (ends > self.roots).all(), "tree roots")
        # Every step goes forward within its tree, so no walk can loop or run off the end.
        own = np.arange(size)
        forward = (self.children > own) & (self.children < ends.repeat(ends - self.roots) - 1)
        require((forward | (self.children == own)).all(), "tree branches")
        require(isinstance(self.logits, bool), "tree outputs")
        low, high = (-1e300, 1e300) if self.logits else (0, 1 + 1e-9)
        expect(self.values, "tree outputs", np.float64, (size, n_classes), low, high)
        expect(self.firsts, "members' trees", np.uint32, (None,))
        whole = self.firsts[0] == 0 and self.firsts[-1] == len(self.roots) < 2**24
        require(whole and (self.firsts[1:] > self.firsts[:-1]).all(), "members' trees")


@kernel
def _pair_siblings(children: Indices, starts: Indices) -> tuple[Indices, Indices]:
    """Renumber breadth first. Gives the old number of each node, and its new first child."""
    order, first_child = np.empty(len(children), np.uint32), np.empty(len(children), np.uint32)
    for tree in range(len(starts) - 1):
        root = starts[tree]
        order[root], placed = root, root + 1
        for node in range(root, starts[tree + 1]):
            left, right = root + children[order[node], 0], root + children[order[node], 1]
            first_child[node] = node
            if left != right:
                first_child[node], order[placed], order[placed + 1] = placed, left, right
                placed += 2
    return order, first_child

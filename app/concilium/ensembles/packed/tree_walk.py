"""The kernel that takes cases down trees.

One walk is a chain of dependent loads and unpredictable branches. So hundreds of (case, tree)
walks advance in turn, without a branch, and those that reach a leaf drop out. Indices are unsigned,
which spares numba's test for a negative index.
"""

from typing import Any

import numpy as np
from numpy import uint32, uint64
from numpy.typing import NDArray

from concilium.arrays import Floats
from concilium.ensembles.packed.kernels import kernel

Indices = NDArray[uint32]
Nodes = NDArray[np.void]
NODE = np.dtype([("threshold", np.float64), ("slot", uint32), ("child", uint32)])
CASES, WALKS = 32, 512
"""How many go together: as many as the first-level cache holds."""


@kernel
def sum_leaves(X: Floats, nodes: Nodes, values: Floats, roots: Indices, firsts: Indices) -> Floats:
    """(cases, members, classes). Member m is trees `firsts[m]:firsts[m + 1]`."""
    n_trees, n_members, n_classes = len(roots), len(firsts) - 1, values.shape[1]
    out = np.empty((len(X), n_members, n_classes))
    for start in range(0, len(X), CASES):
        cases = X[start : start + CASES]
        leaves = _find_leaves(cases, nodes, roots)
        sums = out[start : start + CASES].reshape(-1, n_classes)
        for k in range(n_classes):
            if n_trees == n_members:
                for walk in range(len(leaves)):
                    sums[walk, k] = values[leaves[walk], k]
                continue
            for case in range(len(cases)):
                for member in range(n_members):
                    total = 0.0
                    for tree in range(firsts[member], firsts[member + 1]):
                        total += values[leaves[uint64(case * n_trees + tree)], k]
                    sums[case * n_members + member, k] = total
    return out


@kernel
def _find_leaves(X: Floats, nodes: Nodes, roots: Indices) -> Indices:
    """The leaf of each case in each tree, flat."""
    slots = _with_missing_both_ways(X.ravel())
    at = np.empty(len(X) * len(roots), uint32)
    walks = np.empty(WALKS, uint64)  # The case's first slot, then the walk's place in `at`.
    n_trees = WALKS // len(X)
    for first in range(0, len(roots), n_trees):
        going = uint64(0)
        for case in range(len(X)):
            offset = uint64(2 * case * X.shape[1])
            for tree in range(uint64(first), uint64(min(len(roots), first + n_trees))):
                place = uint64(case * len(roots) + tree)
                at[place] = node = _two_steps(nodes, roots[tree], slots, offset)
                walks[going] = offset << uint64(32) | place
                going += uint64(nodes[node].child != node)
        while going:
            waiting, going = going, uint64(0)
            for i in range(waiting):
                walk = walks[going] = walks[i]
                node = _two_steps(nodes, at[uint32(walk)], slots, walk >> uint64(32))
                at[uint32(walk)] = node
                going += uint64(nodes[node].child != node)
    return at


@kernel
def _two_steps(nodes: Any, start: Any, slots: Floats, offset: Any) -> Any:
    node = uint64(start)
    for _ in range(2):
        split = nodes[node]
        node = uint64(split.child) + uint64(slots[offset + uint64(split.slot)] > split.threshold)
    return node


@kernel
def _with_missing_both_ways(values: Floats) -> Floats:
    """Each value twice; a missing one first below and then above every threshold."""
    slots = np.empty(2 * len(values))
    for i in range(len(values)):
        missing = values[i] != values[i]
        slots[2 * i] = -np.inf if missing else values[i]
        slots[2 * i + 1] = np.inf if missing else values[i]
    return slots

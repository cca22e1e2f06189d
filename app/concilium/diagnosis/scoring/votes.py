"""Every member's output for one case: its stored form, and the JSON written from that.

The stored form is little-endian uint32: the format number, each member's probability for each
class, then each member's weight unless a second level decided. Values count billionths.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from concilium.arrays import Floats, Ints
from concilium.ensembles.packed.kernels import kernel
from concilium.errors import DamagedArtifact

FORMAT = 1
_ONE = 10**9
_LONGEST_NUMBER = len("1.123456789")
_NO_WEIGHTS = np.empty((0, 0))
_ZERO, _POINT = b"0."

Counts = NDArray[np.uint32]
Text = NDArray[np.uint8]


class PackedVotes(NamedTuple):
    stored: list[bytes]  # for each case
    tallies: list[list[int]]  # for each case, how many members voted for each class


def pack_votes(members: Floats, weights: Floats | None) -> PackedVotes:
    """`members` is (cases, members, classes) and `weights` is (cases, members)."""
    n_cases, n_members, n_classes = members.shape
    counts = np.empty((n_cases, 1 + n_members * (n_classes + (weights is not None))), "<u4")
    tallies = np.zeros((n_cases, n_classes), np.int64)
    weights = _NO_WEIGHTS if weights is None else np.ascontiguousarray(weights)
    _pack(np.ascontiguousarray(members), weights, counts, tallies)
    whole, size = counts.tobytes(), 4 * counts.shape[1]
    stored = [whole[start : start + size] for start in range(0, len(whole), size)]
    return PackedVotes(stored, tallies.tolist())


class MemberWriter:
    """Writes an answer's `members` array. It needs no model, so old records stay readable."""

    def __init__(self, member_ids: Sequence[str], classes: Sequence[str]) -> None:
        self.member_ids, self.classes = list(member_ids), list(classes)
        labels = [msgspec.json.encode(label) for label in classes]
        fragments = [
            *(label + b',"weight":' for label in labels),
            b',"probabilities":{' + labels[0] + b":",
            *(b"," + label + b":" for label in labels[1:]),
            *(
                (b"}}," if at else b"[") + b'{"id":' + msgspec.json.encode(member) + b',"vote":'
                for at, member in enumerate(member_ids)
            ),
            b"null",
            b"}}]",
        ]
        self._text = np.frombuffer(b"".join(fragments), np.uint8)
        self._starts = np.array([0, *accumulate(map(len, fragments))], np.int64)
        m, k = len(member_ids), len(labels)
        each = int(self._starts[2 * k]) + (k + 1) * _LONGEST_NUMBER
        self._room = len(self._text) + m * each
        self._sizes = (4 + 4 * m * k, 4 + 4 * m * (k + 1))

    def render(self, votes: bytes) -> bytes:
        if len(votes) not in self._sizes or votes[0] != FORMAT:
            raise DamagedArtifact("The stored votes are not those of this model's members.")
        out = np.empty(self._room, np.uint8)
        end = _render(np.frombuffer(votes, "<u4"), len(self.classes), self._text, self._starts, out)
        return out[:end].tobytes()


@kernel
def _pack(members: Floats, weights: Floats, counts: Counts, tallies: Ints) -> None:
    n_cases, n_members, n_classes = members.shape
    for i in range(n_cases):
        row = counts[i]
        row[0] = FORMAT
        for m in range(n_members):
            first = 1 + m * n_classes
            for k in range(n_classes):
                row[first + k] = np.rint(members[i, m, k] * _ONE)
            tallies[i, _vote(row, first, n_classes)] += 1
        for m in range(weights.shape[1]):
            row[1 + n_members * n_classes + m] = np.rint(weights[i, m] * _ONE)


@kernel
def _vote(counts: Counts, first: int, n_classes: int) -> int:
    best = 0
    for k in range(1, n_classes):
        if counts[first + k] > counts[first + best]:
            best = k
    return best


@kernel
def _render(counts: Counts, n_classes: int, text: Text, starts: Ints, out: Text) -> int:
    """Fragments are: each class as a vote, each as a key, each member's opening, null, the end."""
    null = len(starts) - 3
    n_members = null - 2 * n_classes
    first_weight = 1 + n_members * n_classes
    at = 0
    for m in range(n_members):
        first = 1 + m * n_classes
        at = _copy(text, starts, 2 * n_classes + m, out, at)
        at = _copy(text, starts, _vote(counts, first, n_classes), out, at)
        if len(counts) > first_weight:
            at = _number(counts[first_weight + m], out, at)
        else:
            at = _copy(text, starts, null, out, at)
        for k in range(n_classes):
            at = _copy(text, starts, n_classes + k, out, at)
            at = _number(counts[first + k], out, at)
    return _copy(text, starts, null + 1, out, at)


@kernel
def _copy(text: Text, starts: Ints, fragment: int, out: Text, at: int) -> int:
    start = starts[fragment]
    size: int = starts[fragment + 1] - start
    for offset in range(size):
        # Unsigned indexes spare numba's test for negative ones.
        out[np.uint64(at + offset)] = text[np.uint64(start + offset)]
    return at + size


@kernel
def _number(count: int, out: Text, at: int) -> int:
    """Billionths as a decimal with no trailing zeros but the one in 0.0 and 1.0."""
    digit, rest = divmod(np.int64(count), _ONE)
    out[at], out[at + 1] = _ZERO + digit, _POINT
    at += 2
    while True:
        digit, rest = divmod(10 * rest, _ONE)
        out[at] = _ZERO + digit
        at += 1
        if rest == 0:
            return at

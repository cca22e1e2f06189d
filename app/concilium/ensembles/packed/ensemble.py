"""A fitted ensemble: the one scorer behind training, evaluation and serving."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from concilium.arrays import Floats, NamedArrays
from concilium.ensembles.council import packed  # noqa: F401 (importing a part registers it)
from concilium.ensembles.packed import per_case, second_level, trees  # noqa: F401
from concilium.ensembles.packed.parts import Block, Combiner, describe, require, restore
from concilium.errors import DamagedArtifact, InvalidInput

FORMAT = 1
CHUNK_CELLS = 2**16
"""Member outputs held at a time: few enough to stay in the processor's cache."""


class Votes(NamedTuple):
    members: Floats  # (cases, members, classes)
    weights: Floats | None  # (cases, members); None where a second-level network decides
    probabilities: Floats  # (cases, classes)


class PackedEnsemble:
    def __init__(
        self,
        blocks: Sequence[Block],
        combiner: Combiner,
        member_ids: Sequence[str],
        n_features: int,
        n_classes: int,
    ) -> None:
        self.blocks = tuple(blocks)
        self.combiner = combiner
        self.member_ids = list(member_ids)
        self.n_features = n_features
        self.n_classes = n_classes

    @property
    def holds_rows(self) -> bool:
        return any(part.holds_rows for part in (*self.blocks, self.combiner))

    def vote(self, X: ArrayLike) -> Votes:
        X = self._cases(X)
        members = self._members(X)
        return Votes(members, *self.combiner.combine(X, members))

    def predict_proba(self, X: ArrayLike) -> Floats:
        """`vote(X).probabilities`, without holding every case's votes at once."""
        X = self._cases(X)
        step = CHUNK_CELLS // (len(self.member_ids) * self.n_classes) + 1
        if len(X) <= step:
            return self.combiner.combine(X, self._members(X))[1]
        chunks = range(0, len(X), step)
        return np.concatenate([self.predict_proba(X[at : at + step]) for at in chunks])

    def _cases(self, X: ArrayLike) -> Floats:
        X = np.ascontiguousarray(X, np.float64)
        if X.ndim != 2 or X.shape[1] != self.n_features:
            raise InvalidInput(f"X must have the shape (cases, {self.n_features})", field="X")
        # For a read-only array numba would compile every kernel a second time.
        return X if X.flags.writeable else X.copy()

    def _members(self, X: Floats) -> Floats:
        if len(self.blocks) == 1:
            return self.blocks[0].score(X)
        return np.concatenate([block.score(X) for block in self.blocks], axis=1)

    def to_arrays(self) -> tuple[dict[str, Any], NamedArrays]:
        arrays: NamedArrays = {}
        description = {
            "format": FORMAT,
            "blocks": describe(self.blocks, arrays),
            "combiner": describe(self.combiner, arrays),
            "member_ids": list(self.member_ids),
            "n_features": int(self.n_features),
            "n_classes": int(self.n_classes),
        }
        return description, arrays

    @classmethod
    def from_arrays(cls, description: dict[str, Any], arrays: NamedArrays) -> Self:
        try:
            require(description["format"] == FORMAT, "format number")
            # Kernels are compiled for writable, aligned arrays, which a file's buffer may not give.
            arrays = {name: np.require(a, None, ["C", "A", "W"]) for name, a in arrays.items()}
            names = "blocks", "combiner", "member_ids", "n_features", "n_classes"
            ensemble = cls(*(restore(description[name], arrays) for name in names))
            ensemble.check()
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
            raise DamagedArtifact("The model's description does not match its arrays") from error
        return ensemble

    def check(self) -> None:
        sizes = self.n_features, self.n_classes
        require(all(type(size) is int and 0 < size < 2**20 for size in sizes), "sizes")
        require(self.blocks and all(isinstance(block, Block) for block in self.blocks), "members")
        for block in self.blocks:
            block.check(*sizes)
        n_members = sum(block.n_members for block in self.blocks)
        named = all(isinstance(name, str) for name in self.member_ids)
        require(named and len(set(self.member_ids)) == len(self.member_ids) == n_members, "names")
        require(isinstance(self.combiner, Combiner), "combiner")
        self.combiner.check(self.n_features, n_members, self.n_classes)

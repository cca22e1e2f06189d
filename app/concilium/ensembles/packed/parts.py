"""What an ensemble is made of, and how a part becomes plain data and back.

A new kind of part is a frozen dataclass under `Block` or `Combiner` with its own `kind`. Its fields
may be arrays, JSON scalars, parts, or tuples of these. Defining the class registers it.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from concilium.arrays import Floats, NamedArrays
from concilium.errors import DamagedArtifact

KINDS: dict[str, type["Part"]] = {}


@dataclass(frozen=True, eq=False)
class Part:
    kind: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            KINDS[cls.kind] = cls

    @property
    def holds_rows(self) -> bool:
        """Whether training rows can be read back from this part or from one within it."""
        values = [getattr(self, field.name) for field in fields(self)]
        within = [item for v in values for item in (v if isinstance(v, tuple) else (v,))]
        return any(item.holds_rows for item in within if isinstance(item, Part))


class Block(Part, ABC):
    """Members of one kind, scored together."""

    @property
    @abstractmethod
    def n_members(self) -> int: ...

    @abstractmethod
    def score(self, X: Floats) -> Floats:
        """Probabilities (cases, members, classes) for C-ordered float64 X."""

    @abstractmethod
    def check(self, n_features: int, n_classes: int) -> None:
        """Raise DamagedArtifact unless `score` is safe to run: kernels check no bounds."""


class Combiner(Part, ABC):
    """Turns the members' outputs into one answer."""

    @abstractmethod
    def combine(self, X: Floats, members: Floats) -> tuple[Floats | None, Floats]:
        """Each member's share (cases, members), if it has one, and the answer (cases, classes)."""

    @abstractmethod
    def check(self, n_features: int, n_members: int, n_classes: int) -> None:
        """Raise DamagedArtifact unless `combine` is safe to run."""


def require(condition: object, what: str) -> None:
    if not condition:
        raise DamagedArtifact(f"The model's {what} cannot be right")


def expect(
    array: NDArray[Any],
    what: str,
    dtype: DTypeLike,
    shape: tuple[int | None, ...],
    low: float = -1e300,
    high: float = 1e300,
) -> None:
    """Require a type, a shape (None is any length but 0) and values from `low` to `high`."""
    require(isinstance(array, np.ndarray) and array.dtype == dtype and array.size, what)
    require(array.ndim == len(shape) and array.flags.c_contiguous, what)
    require(all(want in (None, got) for want, got in zip(shape, array.shape, strict=True)), what)
    require(low <= float(array.min()) and float(array.max()) <= high, what)


def describe(value: Any, arrays: NamedArrays) -> Any:
    """The JSON form of a part or of a field's value. Its arrays are added to `arrays`."""
    if isinstance(value, Part):
        described = {f.name: describe(getattr(value, f.name), arrays) for f in fields(value)}
        return {"kind": value.kind, **described}
    if isinstance(value, np.ndarray):
        name = next((key for key, known in arrays.items() if known is value), str(len(arrays)))
        arrays[name] = value
        return {"array": name}
    if isinstance(value, tuple):
        return [describe(item, arrays) for item in value]
    return value


def restore(description: Any, arrays: NamedArrays) -> Any:
    """The inverse of `describe`. The result is unchecked."""
    if isinstance(description, list):
        return tuple(restore(item, arrays) for item in description)
    if not isinstance(description, dict):
        return description
    if "kind" not in description:
        return arrays[description["array"]]
    values = {name: restore(item, arrays) for name, item in description.items() if name != "kind"}
    return KINDS[description["kind"]](**values)

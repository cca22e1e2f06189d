"""One call to `fit`: its rows in the forms that members need, its randomness and its threads."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray

from concilium.arrays import Floats, Ints
from concilium.errors import TooLarge

Item = TypeVar("Item")
Result = TypeVar("Result")
MAX_CELLS = 50_000_000


def refuse_beyond_memory(cells: int) -> None:
    """`cells` is the most numbers that fitting could have to keep."""
    if cells > MAX_CELLS:
        raise TooLarge(
            f"This model could need {cells:,} numbers, and the limit is {MAX_CELLS:,}. "
            "Lower `n_members`, `sample_size` or `max_depth`."
        )


@dataclass(frozen=True, eq=False)
class Task:
    X: Floats
    y: Ints
    n_classes: int
    groups: Ints | None
    rng: np.random.Generator
    """Used only outside `map`, so that the thread count cannot change the model."""
    n_jobs: int | None
    served: Floats | None = None

    @cached_property
    def targets(self) -> Floats:
        return np.eye(self.n_classes)[self.y]

    @cached_property
    def columns32(self) -> NDArray[np.float32]:
        """(features, rows): trees read one feature at a time."""
        return np.ascontiguousarray(self.X.T, np.float32)

    @cached_property
    def centre(self) -> Floats:
        return np.asarray(self.X.mean(axis=0))

    @cached_property
    def scale(self) -> Floats:
        """The standard deviation, but half the range of a two-valued feature.

        Otherwise a rare category's column would outweigh all the others in a distance.
        """
        low, high = self.X.min(axis=0), self.X.max(axis=0)
        two_valued = ((low == self.X) | (high == self.X)).all(axis=0)
        scale = np.where(two_valued, (high - low) / 2, self.X.std(axis=0))
        return np.where(scale > 1e-12 * np.abs(self.centre) + 1e-100, scale, 1.0)

    @cached_property
    def scaled(self) -> Floats:
        return (self.X - self.centre) / self.scale

    def seed(self) -> int:
        return int(self.rng.integers(2**31))

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        if self.n_jobs in (None, 1):
            return [function(item) for item in items]
        # Threads, because joblib's worker processes outlive a parent that is killed.
        return list(Parallel(self.n_jobs, backend="threading")(map(delayed(function), items)))

"""Subsamples, as the number of times that each row is drawn."""

from typing import Literal

import numpy as np

from concilium.arrays import Bools, Floats, Ints

DEFAULT_ROWS = 10_000
"""Unless told otherwise a member sees no more rows, which bounds its cost on large tables."""


def subsample_size(size: float | Literal["n/m"] | None, n_rows: int, n_members: int) -> int:
    if size is None:
        return min(n_rows, DEFAULT_ROWS)
    return max(1, round(n_rows / n_members if size == "n/m" else n_rows * size))


def quotas(counts: Ints, size: int) -> Ints:
    """Share `size` among classes by largest remainder. A class left empty gets one row more."""
    whole, remainders = np.divmod(counts * size, counts.sum())
    whole[np.argsort(-remainders, kind="stable")[: size - whole.sum()]] += 1
    return np.maximum(whole, 1)


class Sampler:
    """Draws a fixed quota from each class, or, if not `by_class`, from all rows as one."""

    def __init__(self, y: Ints, size: int, by_class: bool = True) -> None:
        strata = y if by_class else np.zeros_like(y)
        self.n_rows = len(y)
        rows = [np.flatnonzero(strata == label) for label in np.unique(strata)]
        sizes = quotas(np.array([len(stratum) for stratum in rows]), size)
        self.strata = list(zip(rows, sizes.tolist(), strict=True))

    def draw(
        self, rng: np.random.Generator, weights: Floats | None = None, first: Bools | None = None
    ) -> Floats:
        """With replacement, by `weights` within each class.

        Rows marked `first` enter once each, as far as the quota goes; the others fill the rest.
        """
        counts = np.zeros(self.n_rows)
        for rows, quota in self.strata:
            if first is not None:
                entered = rng.permutation(rows[first[rows]])[:quota]
                counts[entered] = 1
                rows, quota = rows[~first[rows]], quota - len(entered)
            if quota and weights is None:
                counts[rows] = np.bincount(rng.integers(len(rows), size=quota), minlength=len(rows))
            elif quota and weights is not None:
                chances = np.maximum(weights[rows], 1e-300)
                counts[rows] = rng.multinomial(quota, chances / chances.sum())
        return counts

    def subset(self, rng: np.random.Generator) -> Floats:
        """Without replacement: 1 for a row taken, 0 for the others."""
        taken = np.zeros(self.n_rows)
        for rows, quota in self.strata:
            taken[rows if quota == len(rows) else rng.choice(rows, quota, replace=False)] = 1
        return taken

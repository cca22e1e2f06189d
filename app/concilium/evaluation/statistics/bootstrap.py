"""Intervals by a Bayesian bootstrap of patients.

A replicate gives each patient a random exponential weight, so that no class ever drops out of
one. Every figure is written as a weighted mean of one number a row, and all its replicates then
cost one matrix product.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from concilium.arrays import Bools, Floats, Ints
from concilium.evaluation.results import Estimate, Metrics

REPLICATES = 1000
MAX_BUNDLES = 1000
JEFFREYS = 0.5


@dataclass(frozen=True)
class Figure:
    """A value, its replicates, and the range that it cannot leave."""

    value: float
    replicates: Floats
    bounds: tuple[float, float] = (-np.inf, np.inf)

    @classmethod
    def average(cls, figures: Sequence[Self]) -> Self:
        value = sum(figure.value for figure in figures) / len(figures)
        replicates = np.mean([figure.replicates for figure in figures], axis=0)
        return cls(value, replicates, figures[0].bounds)

    def __sub__(self, other: "Figure") -> "Figure":
        return Figure(self.value - other.value, self.replicates - other.replicates)

    def estimate(self) -> Estimate:
        low, high = np.sort(self.replicates)[[REPLICATES // 40 - 1, -REPLICATES // 40]]
        ends = [self.value, min(low, self.value), max(high, self.value)]
        value, low, high = np.clip(ends, *self.bounds).tolist()
        return Estimate(value=value, low=low, high=high)


@dataclass(frozen=True)
class Bootstrap:
    """Labelled rows, and the weight that each replicate gives to each one's patient."""

    y: Ints
    patients: Ints
    folds: Ints
    weights: Floats
    bundles: Ints
    multipliers: NDArray[np.float32]  # (bundles, replicates)
    seed: int
    spread: float = 1.0
    """The variance of the multipliers: above 1, patients count as that many times fewer."""
    rival: bool = False
    """For the second model of a pair: it may miss an imagined patient that the first gets right."""

    @classmethod
    def of(
        cls,
        y: Ints,
        groups: Ints,
        seed: int,
        folds: Ints | None = None,
        weights: Floats | None = None,
    ) -> Self:
        random = np.random.default_rng(seed)
        distinct, patients = np.unique(groups, return_inverse=True)
        # Random bundles of patients are as independent as patients are, and bound the cost.
        bundles = random.permutation(len(distinct))[patients] % MAX_BUNDLES
        multipliers = random.standard_exponential((bundles.max() + 1, REPLICATES), np.float32)
        folds = np.zeros_like(y) if folds is None else folds
        weights = np.ones(len(y)) if weights is None else weights / weights.mean()
        return cls(y, patients, folds, weights, bundles, multipliers, seed)

    def widened(self, spread: float) -> Self:
        random = np.random.default_rng([self.seed, 1])
        multipliers = random.standard_gamma(1 / spread, self.multipliers.shape, np.float32)
        return replace(self, multipliers=multipliers * np.float32(spread), spread=spread)

    def take(self, rows: Bools | Ints) -> Self:
        return replace(
            self,
            y=self.y[rows],
            patients=self.patients[rows],
            folds=self.folds[rows],
            weights=self.weights[rows],
            bundles=self.bundles[rows],
        )

    def average(self, values: NDArray[Any]) -> float:
        return float(np.average(values, weights=self.weights))

    def totals(self, values: Floats) -> Floats:
        """The sum of `values` in each replicate."""
        sums = np.bincount(self.bundles, values, len(self.multipliers))
        return np.asarray(sums.astype(np.float32) @ self.multipliers, dtype=np.float64)

    def totals_by(self, levels: Ints, n_levels: int, values: Floats) -> Floats:
        """(levels, replicates): `totals`, for the rows at each level."""
        cells, shape = (
            levels * len(self.multipliers) + self.bundles,
            (n_levels, len(self.multipliers)),
        )
        sums = np.bincount(cells, values, shape[0] * shape[1]).reshape(shape)
        return np.asarray(sums.astype(np.float32) @ self.multipliers, dtype=np.float64)

    def mean(
        self,
        values: NDArray[Any],
        ends: tuple[float, float],
        prior: float = JEFFREYS,
        stream: int = 0,
    ) -> Figure:
        """The mean of `values`, whose replicates also hold `prior` of a patient at each end.

        Without those imagined patients, a few rows that all agree would leave no doubt. With
        them, a plain proportion gets Jeffreys' interval. Parts of one figure each take their
        own `stream` of random numbers.
        """
        by_patient = np.bincount(self.patients, self.weights)
        typical_patient = (by_patient**2).sum() / by_patient.sum()
        random = np.random.default_rng([self.seed, 2 + stream])
        imagined = self.spread * typical_patient * random.standard_gamma(prior, (2, REPLICATES))
        sums = self.totals(values * self.weights) + np.array(ends) @ imagined
        counts = self.totals(self.weights) + imagined.sum(axis=0)
        return Figure(self.average(values), sums / counts)

    def rate(self, values: NDArray[Any], prior: float = JEFFREYS, stream: int = 0) -> Figure:
        """The mean of values between 0 and 1."""
        figure = self.mean(values, (0, 1), prior, 2 * stream + self.rival)
        return replace(figure, bounds=(0, 1))


def estimates(figures: Mapping[str, Figure]) -> Metrics:
    return {name: figure.estimate() for name, figure in figures.items()}


def differences(figures: Mapping[str, Figure], reference: Mapping[str, Figure]) -> Metrics:
    return estimates(
        {name: figures[name] - reference[name] for name in figures if name in reference}
    )

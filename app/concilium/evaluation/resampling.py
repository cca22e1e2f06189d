"""Intervals by a Bayesian bootstrap of patients.

Every figure is written as a weighted mean of one number a row, so that all its replicates
cost one matrix product. A figure's *draws* are its observed value, then its replicates.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from concilium.arrays import Bools, Floats, Ints
from concilium.evaluation.report import Estimate, Metrics

REPLICATES = 1000
MAX_BUNDLES = 1000


@dataclass(frozen=True)
class Figure:
    draws: Floats
    """Plain resampling: what paired differences are taken from."""
    padded: Floats
    """With imagined patients added, so that a few rows that all agree still leave doubt."""
    floor: float = -np.inf
    ceiling: float = np.inf

    @property
    def value(self) -> float:
        return float(self.draws[0])

    def estimate(self) -> Estimate:
        low, high = np.clip(np.quantile(self.padded[1:], [0.025, 0.975]), self.floor, self.ceiling)
        value = min(max(self.value, self.floor), self.ceiling)
        return Estimate(value=value, low=min(low, value), high=max(high, value))


@dataclass(frozen=True)
class Sample:
    """Labelled rows, and the weight that each replicate gives to each one's patient."""

    y: Ints
    patients: Ints
    folds: Ints
    weights: Floats
    bundles: Ints
    multipliers: Floats  # (bundles, 1 + replicates)
    seed: int

    @classmethod
    def of(
        cls, y: Ints, groups: Ints, seed: int, folds: Ints | None, weights: Floats | None = None
    ) -> Self:
        random = np.random.default_rng(seed)
        distinct, patients = np.unique(groups, return_inverse=True)
        # Random bundles of patients are as independent as patients, and bound the cost.
        bundles = random.permutation(len(distinct))[patients] % MAX_BUNDLES
        multipliers = random.standard_exponential((bundles.max() + 1, 1 + REPLICATES))
        multipliers[:, 0] = 1
        folds = np.zeros_like(y) if folds is None else folds
        weights = np.ones(len(y)) if weights is None else weights
        return cls(y, patients, folds, weights, bundles, multipliers, seed)

    def take(self, rows: Bools | Ints) -> Self:
        return replace(
            self,
            y=self.y[rows],
            patients=self.patients[rows],
            folds=self.folds[rows],
            weights=self.weights[rows],
            bundles=self.bundles[rows],
        )

    def total(self, values: NDArray[Any]) -> Floats:
        sums = np.bincount(self.bundles, values * self.weights, len(self.multipliers))
        return sums @ self.multipliers

    def mean(self, values: NDArray[Any]) -> Figure:
        draws = self.total(values) / self.total(np.ones(len(values)))
        return Figure(draws, draws)


def estimates(figures: Mapping[str, Figure]) -> Metrics:
    return {name: figure.estimate() for name, figure in figures.items()}

"""Methods whose members are independent, and so are fitted side by side."""

from typing import Any

import numpy as np

from concilium.arrays import Floats, Ints
from concilium.ensembles.committee import Committee
from concilium.ensembles.members import Draw, Learner
from concilium.ensembles.parameters import (
    BaggingParameters,
    StackedNetworksParameters,
    WaggingParameters,
    parameters,
)
from concilium.ensembles.resampling import Sampler
from concilium.ensembles.roster import Roster


@parameters
class Bagging(BaggingParameters, Committee):
    """Breiman's bagging, with the class-dependent draws of Valdovinos and Sánchez."""

    def _grow(self, learner: Learner[Any], size: int) -> Roster:
        task = learner.task
        sampler = Sampler(task.y, size, self.resampling == "class_dependent")
        draws = [Draw.of(sampler.draw(task.rng), task.seed()) for _ in range(self.n_members)]
        return Roster.fit(learner, draws)


@parameters
class Wagging(WaggingParameters, Committee):
    """Bauer and Kohavi's weight aggregation: noise on the row weights, in place of a draw."""

    def _grow(self, learner: Learner[Any], size: int) -> Roster:
        task, draws = learner.task, []
        sampler = Sampler(task.y, size)
        for _ in range(self.n_members):
            noise = task.rng.normal(0, self.noise, len(task.y))
            draws.append(Draw.of(perturb(sampler.subset(task.rng), noise, task.y), task.seed()))
        return Roster.fit(learner, draws)


def perturb(weights: Floats, noise: Floats, y: Ints) -> Floats:
    """Add noise, clip at zero and restore each class's total. A class wiped out gets no noise."""
    noisy = weights * np.maximum(1 + noise, 0)
    noisy = np.where(np.bincount(y, noisy)[y] > 0, noisy, weights)
    return noisy * (np.bincount(y, weights) / np.bincount(y, noisy))[y]


@parameters
class StackedNetworks(StackedNetworksParameters, Committee):
    """Hayashi and Setiono's two levels. Member i favours class i, counting round and round."""

    def _grow(self, learner: Learner[Any], size: int) -> Roster:
        task, draws = learner.task, []
        sampler = Sampler(task.y, size)
        for member in range(self.n_members):
            bias = np.where(task.y == member % task.n_classes, self.bias, 1.0)
            draws.append(Draw.of(sampler.subset(task.rng) * bias, task.seed()))
        return Roster.fit(learner, draws)

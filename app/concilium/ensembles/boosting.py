"""Boosting by resampling: each member's draw leans toward the rows that earlier ones got wrong."""

import math
from typing import Any, ClassVar

import numpy as np

from concilium.arrays import Bools, Floats
from concilium.ensembles.committee import LEAST_SAY, Committee, say
from concilium.ensembles.members import Draw, Learner
from concilium.ensembles.parameters import (
    AdaBoostParameters,
    ArcX4Parameters,
    MultiBoostParameters,
    MWBoostParameters,
    parameters,
)
from concilium.ensembles.resampling import Sampler
from concilium.ensembles.roster import Roster
from concilium.ensembles.task import Task

TRIES = 3
"""Draws for one member. If none beats chance the last is kept, with next to no vote."""


def reweigh(weights: Floats, wrong: Bools, n_classes: int) -> tuple[float, Floats | None]:
    """A member's vote and the next row weights; None where boosting must start afresh."""
    error = float(weights[wrong].sum() / weights.sum())
    vote = say(error, len(weights), n_classes)
    if error == 0 or vote == LEAST_SAY:
        return vote, None
    raised = np.where(wrong, weights * math.exp(vote), weights)
    return vote, raised / raised.sum()


@parameters
class AdaBoost(AdaBoostParameters, Committee):
    """Freund and Schapire's AdaBoost, with SAMME's votes and Breiman's restarts."""

    _wrong_rows_first: ClassVar[bool] = False

    def _fresh_weights(self, task: Task) -> Floats:
        return np.ones(len(task.y))

    def _restarts(self) -> set[int]:
        """The members that start from fresh weights, whatever came before."""
        return {0}

    def _grow(self, learner: Learner[Any], size: int) -> Roster:
        task, restarts = learner.task, self._restarts()
        sampler = Sampler(task.y, size, self.resampling == "class_dependent")
        draws, members, says = [], [], []
        weights: Floats | None = None
        wrong: Bools | None = None
        for index in range(self.n_members):
            for _ in range(TRIES):
                if weights is None or index in restarts:
                    weights = self._fresh_weights(task)
                first = wrong if self._wrong_rows_first else None
                draw = Draw.of(sampler.draw(task.rng, weights, first), task.seed())
                member = learner.fit(draw)
                wrong = learner.mistakes(member)
                vote, weights = reweigh(weights, wrong, task.n_classes)
                if vote > LEAST_SAY:
                    break
                wrong = None
            draws.append(draw)
            members.append(member)
            says.append(vote)
        return Roster(learner, draws, members, np.array(says))


@parameters
class MultiBoost(MultiBoostParameters, AdaBoost):
    """Webb's sub-committees of AdaBoost, each from exponential row weights."""

    def _fresh_weights(self, task: Task) -> Floats:
        return task.rng.exponential(size=len(task.y))

    def _restarts(self) -> set[int]:
        committees = math.isqrt(self.n_members)
        return {math.ceil(i * self.n_members / committees) for i in range(committees)}


@parameters
class MWBoost(MWBoostParameters, AdaBoost):
    """AdaBoost whose draws hold every row that the last member got wrong."""

    _wrong_rows_first = True


@parameters
class ArcX4(ArcX4Parameters, Committee):
    """Breiman's arcing: a row is drawn in proportion to `1 + misses^4`."""

    def _grow(self, learner: Learner[Any], size: int) -> Roster:
        task = learner.task
        sampler = Sampler(task.y, size, self.resampling == "class_dependent")
        draws, members = [], []
        misses = np.zeros(len(task.y))
        for _ in range(self.n_members):
            draws.append(Draw.of(sampler.draw(task.rng, 1 + misses**4), task.seed()))
            members.append(learner.fit(draws[-1]))
            misses += learner.mistakes(members[-1])
        return Roster(learner, draws, members)

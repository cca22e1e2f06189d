"""Fitted members, before anything decides how their outputs are combined."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from concilium.arrays import Bools, Floats, Ints
from concilium.ensembles.members import Draw, Learner
from concilium.ensembles.packed.parts import Block
from concilium.ensembles.resampling import Sampler
from concilium.ensembles.splits import folds_for, stratified_folds
from concilium.errors import InvalidInput

MAX_OUTPUTS = 5_000_000
"""On a larger table, combiners learn from the outputs for a sample of its rows."""


class OutOfFold(NamedTuple):
    outputs: Floats  # (rows, members, classes)
    y: Ints
    replicates: tuple[Block, ...]  # The members, fitted without each fold in turn.


@dataclass(frozen=True, eq=False)
class Roster:
    learner: Learner[Any]
    draws: list[Draw]
    members: list[Any]
    says: Floats | None = None
    """Each member's vote, where boosting has set it."""
    centres: Floats | None = None
    """(members, features), where each member has a cluster."""

    @classmethod
    def fit(cls, learner: Learner[Any], draws: list[Draw]) -> "Roster":
        return cls(learner, draws, learner.fit_all(draws))

    @cached_property
    def block(self) -> Block:
        return self.learner.pack(self.members)

    def take(self, kept: Ints) -> "Roster":
        return replace(
            self,
            draws=[self.draws[i] for i in kept],
            members=[self.members[i] for i in kept],
            says=None if self.says is None else self.says[kept],
            centres=None if self.centres is None else self.centres[kept],
        )

    def out_of_fold(self) -> OutOfFold:
        """Each member's output for each row, from its own draw less that row's fold.

        Out-of-bag outputs would be cheaper, but a bag may hold the same patient's other rows.
        """
        task = self.learner.task
        folds = stratified_folds(task.y, task.groups, folds_for(len(task.y)), task.seed())
        if folds.max() == 0:
            raise InvalidInput("Fitting out of fold needs more than 1 sample or group")
        replicates = tuple(self._without(folds == fold) for fold in range(folds.max() + 1))
        size = min(len(task.y), MAX_OUTPUTS // (len(self.draws) * task.n_classes))
        rows = np.flatnonzero(Sampler(task.y, size).subset(task.rng))
        outputs = np.empty((len(rows), len(self.draws), task.n_classes))
        for fold, block in enumerate(replicates):
            inside = folds[rows] == fold
            outputs[inside] = block.score(task.X[rows[inside]])
        return OutOfFold(outputs, task.y[rows], replicates)

    def _without(self, held_out: Bools) -> Block:
        draws = [draw.only(~held_out[draw.rows]) for draw in self.draws]
        # A tiny draw can lie wholly within the fold. Its replicate learns from all other rows.
        draws = [d if len(d.rows) else Draw.of(~held_out, d.seed) for d in draws]
        return self.learner.pack(self.learner.fit_all(draws))

"""What most methods share. They differ only in how they weight the rows for each member."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np

from concilium.arrays import Floats
from concilium.ensembles import combiners
from concilium.ensembles.base import Ensemble
from concilium.ensembles.members import LEARNERS, Learner, NeighbourLearner
from concilium.ensembles.packed.ensemble import PackedEnsemble
from concilium.ensembles.packed.neighbours import Neighbours
from concilium.ensembles.packed.parts import Combiner
from concilium.ensembles.packed.per_case import DISTANCE_RULES, ByDistance, ByVariance
from concilium.ensembles.packed.voting import fixed_shares
from concilium.ensembles.parameters import CommitteeParameters, parameters
from concilium.ensembles.resampling import subsample_size
from concilium.ensembles.roster import Roster
from concilium.ensembles.splits import folds_for
from concilium.ensembles.task import Task, refuse_beyond_memory
from concilium.ensembles.threshold import split_in_two
from concilium.errors import TooLarge

FITTED_RULES = ("generalized", "least_squares", "variance", "threshold", "network", "sequel")
MAX_STORED_ROWS = 20_000
LEAST_SAY = 1e-6
"""The vote of a member no better than chance: if all are, they still share the decision."""


def say(error: float, n_rows: int, n_classes: int) -> float:
    """SAMME's vote. An error counts as half a row at least, so that no member decides alone."""
    error = min(max(error, 0.5 / n_rows), 1 - 1e-12)
    return max(math.log((1 - error) / error * max(n_classes - 1, 1)), LEAST_SAY)


@parameters
class Committee(CommitteeParameters, Ensemble):
    @abstractmethod
    def _grow(self, learner: Learner[Any], size: int) -> Roster:
        """Fit `n_members` members on `size` rows each."""

    def _fit(self, task: Task) -> PackedEnsemble:
        self.check(task.n_classes)
        learner = LEARNERS[self.member](task, self.max_depth)
        size = subsample_size(self.sample_size, len(task.y), self.n_members)
        self._refuse_too_large(learner, size)
        roster = self._grow(learner, size)
        kept = np.arange(self.n_members)
        if self.prune_to is not None and self.prune_to < self.n_members:
            outputs, y, _ = roster.out_of_fold()
            kept = combiners.prune(outputs, y, self.prune_to)
            roster = roster.take(kept)
        roster, combiner = self._combine(roster)
        names = [f"{self.member}-{i}" for i in kept]
        return PackedEnsemble([roster.block], combiner, names, task.X.shape[1], task.n_classes)

    def _refuse_too_large(self, learner: Learner[Any], size: int) -> None:
        rule = self.combiner or self.voting
        stores_rows = self.member == "knn" or rule in DISTANCE_RULES
        if stores_rows and len(learner.task.y) > MAX_STORED_ROWS:
            raise TooLarge(
                f"Nearest-neighbour members and distance votes take at most {MAX_STORED_ROWS:,} "
                "rows, because every case is compared with every row. Choose another `member` "
                "or `voting`."
            )
        copies = 1 + folds_for(len(learner.task.y)) if self.prune_to or rule in FITTED_RULES else 1
        refuse_beyond_memory(copies * self.n_members * learner.cells(size))

    def _combine(self, roster: Roster) -> tuple[Roster, Combiner]:
        rule = self.combiner or self.voting
        if rule == "average" or roster.learner.task.n_classes == 1:
            return roster, fixed_shares("average", np.ones(len(roster.members)))
        if rule == "threshold":
            return split_in_two(roster, int(self.threshold_class), self.threshold_recall)
        if rule in FITTED_RULES:
            return roster, _second_level(rule, roster)
        return roster, _voting(rule, roster)


def _voting(rule: str, roster: Roster) -> Combiner:
    task, n_members = roster.learner.task, len(roster.members)
    if rule == "majority":
        return fixed_shares("votes", np.ones(n_members))
    if rule == "weighted":
        return fixed_shares("votes", _says(roster) if roster.says is None else roster.says)
    if rule == "centres" and roster.centres is not None:
        # These count as patient rows: an outlier can have a cluster to itself.
        unused, own = np.zeros((n_members, task.n_classes)), np.eye(n_members, dtype=np.bool_)
        centres = Neighbours.of(roster.centres, task.scale, unused, own)
        return ByDistance("average", "inverse_distance", centres)
    if isinstance(roster.block, Neighbours):
        return ByDistance("average", rule, roster.block)
    return ByDistance("average", rule, NeighbourLearner(task).pack(roster.draws))


def _says(roster: Roster) -> Floats:
    task = roster.learner.task
    errors = task.map(lambda member: roster.learner.mistakes(member).mean(), roster.members)
    return np.array([say(error, len(task.y), task.n_classes) for error in errors])


def _second_level(rule: str, roster: Roster) -> Combiner:
    outputs, y, replicates = roster.out_of_fold()
    match rule:
        case "generalized":
            return combiners.generalized(outputs, y)
        case "least_squares":
            return combiners.least_squares(outputs, y)
        case "variance":
            return ByVariance("average", replicates)
        case "network":
            return combiners.network(outputs, y, roster.learner.task)
        case _:
            return combiners.sequel(outputs, y)

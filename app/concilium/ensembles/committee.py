"""What most methods share. They differ only in how they weight rows for each member."""

from typing import Any

import numpy as np

from concilium.ensembles.base import Ensemble
from concilium.ensembles.members import LEARNERS, Draw, Learner
from concilium.ensembles.packed.ensemble import PackedEnsemble
from concilium.ensembles.packed.voting import fixed_shares
from concilium.ensembles.parameters import CommitteeParameters, parameters
from concilium.ensembles.resampling import subsample_size
from concilium.ensembles.task import Task


@parameters
class Committee(CommitteeParameters, Ensemble):
    def _size(self, task: Task) -> int:
        return subsample_size(self.sample_size, len(task.y), self.n_members)

    def _fit(self, task: Task) -> PackedEnsemble:
        learner = LEARNERS[self.member](task, self.max_depth)
        block = learner.pack(learner.fit_all(self._draws(task)))
        pool = "average" if self.voting == "average" else "votes"
        ids = [f"{self.member}-{i}" for i in range(self.n_members)]
        combiner = fixed_shares(pool, np.ones(self.n_members))
        return PackedEnsemble([block], combiner, ids, task.X.shape[1], task.n_classes)

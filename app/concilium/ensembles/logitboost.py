"""LogitBoost (Friedman, Hastie and Tibshirani): Newton steps on the multinomial likelihood."""

from functools import partial

import numpy as np
from scipy.special import softmax
from sklearn.tree import DecisionTreeRegressor

from concilium.arrays import Floats
from concilium.ensembles.base import Ensemble
from concilium.ensembles.members import Draw, fit_tree
from concilium.ensembles.packed.convert import sklearn_splits
from concilium.ensembles.packed.ensemble import PackedEnsemble
from concilium.ensembles.packed.trees import Tree, Trees
from concilium.ensembles.packed.voting import fixed_shares
from concilium.ensembles.parameters import LogitBoostParameters, parameters
from concilium.ensembles.resampling import Sampler, subsample_size
from concilium.ensembles.task import Task, refuse_beyond_memory

MAX_RESPONSE = 3


def working_response(targets: Floats, probabilities: Floats) -> tuple[Floats, Floats]:
    """What a step's trees must fit, and each row's weight in that fit."""
    weights = np.maximum(probabilities * (1 - probabilities), 1e-12)
    return np.clip((targets - probabilities) / weights, -MAX_RESPONSE, MAX_RESPONSE), weights


@parameters
class LogitBoost(LogitBoostParameters, Ensemble):
    """A member is one step. Its probabilities are those that the step alone would give."""

    def _fit(self, task: Task) -> PackedEnsemble:
        n_rows, n_classes = task.targets.shape
        size = subsample_size(self.sample_size, n_rows, self.n_members)
        nodes = 2 * min(2**self.max_depth, size)
        refuse_beyond_memory(self.n_members * n_classes * nodes * (n_classes + 3))
        sampler, scores, steps = Sampler(task.y, size), np.zeros((n_rows, n_classes)), []
        for _ in range(self.n_members):
            steps.append(self._step(task, scores, sampler.subset(task.rng)))
            scores += Trees.of(steps[-1:]).sums(task.X)[:, 0]
        combiner = fixed_shares("product", np.ones(self.n_members))
        names = [f"step-{i}" for i in range(self.n_members)]
        block = Trees.of(steps, logits=True)
        return PackedEnsemble([block], combiner, names, task.X.shape[1], n_classes)

    def _step(self, task: Task, scores: Floats, taken: Floats) -> list[Tree]:
        responses, weights = working_response(task.targets, softmax(scores, axis=1))
        n_classes = task.n_classes
        effects = (np.eye(n_classes) - 1 / n_classes) * (n_classes - 1) / n_classes
        if n_classes == 2:  # The two trees would mirror each other, so one does for both.
            effects = effects[:1] - effects[1:]
        jobs = [
            (responses[:, k], Draw.of(taken * weights[:, k], task.seed()), effect)
            for k, effect in enumerate(effects * self.learning_rate)
        ]
        return task.map(partial(self._tree, task), jobs)

    def _tree(self, task: Task, job: tuple[Floats, Draw, Floats]) -> Tree:
        response, draw, effect = job
        model = DecisionTreeRegressor(max_depth=self.max_depth, random_state=draw.seed)
        fit_tree(model, task, response, draw)
        return sklearn_splits(model, model.tree_.value[:, 0] * effect)

"""`logistic`: the regression that a statistician would fit, and the baseline of every report."""

from dataclasses import replace

import numpy as np

from concilium.arrays import Bools, Floats
from concilium.ensembles.base import Ensemble
from concilium.ensembles.council import regressions
from concilium.ensembles.council.estimator import inner_folds, row_weights
from concilium.ensembles.council.packed import Additive
from concilium.ensembles.council.rows import TrainingRows
from concilium.ensembles.logistic_parameters import LogisticParameters, Terms
from concilium.ensembles.packed.ensemble import PackedEnsemble
from concilium.ensembles.packed.voting import fixed_shares
from concilium.ensembles.parameters import parameters
from concilium.ensembles.task import Task

_TERMS = {"splines": regressions.splines, "linear": regressions.sparse_logistic}


@parameters
class Logistic(LogisticParameters, Ensemble):
    """An additive model whose penalties are set by the evidence, so it needs no calibration.

    After `fit` it has the council's `oof_probabilities_`, `folds_` and `without_`.
    """

    calibrates_itself = True

    def _fit(self, task: Task) -> PackedEnsemble:
        self.folds_ = inner_folds(task)
        served = task.X if task.served is None else task.served
        self.oof_probabilities_, self.without_ = np.empty(task.targets.shape), []
        for fold in range(self.folds_.max() + 1):
            held = self.folds_ == fold
            self.without_.append(fit_additive(_only(task, ~held), self.terms))
            self.oof_probabilities_[held] = self.without_[-1].predict_proba(served[held])
        return fit_additive(task, self.terms, self.n_members)


def fit_additive(task: Task, terms: Terms = "splines", n_members: int = 1) -> PackedEnsemble:
    """The model without its inner folds. Later members give each patient a random weight."""
    weights, width = row_weights(task), task.X.shape[1]
    patients = np.arange(len(task.y)) if task.groups is None else task.groups
    seed, chances = task.seed(), task.rng.exponential(size=(n_members - 1, patients.max() + 1))

    def fit(chance: Floats) -> Additive:
        weighted = weights * chance[patients]
        rows = TrainingRows(task.X, task.y, weighted, task.n_classes, seed, np.arange(width))
        return _TERMS[terms](rows)

    members = task.map(fit, [np.ones(chances.shape[1]), *chances])
    names = ["logistic", *(f"resampled-{n}" for n in range(1, n_members))]
    first_decides = fixed_shares("average", np.eye(n_members)[0])
    return PackedEnsemble(members, first_decides, names, width, task.n_classes)


def _only(task: Task, rows: Bools) -> Task:
    groups = None if task.groups is None else task.groups[rows]
    return replace(task, X=task.X[rows], y=task.y[rows], groups=groups, served=None)

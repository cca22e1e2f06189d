"""`auto`: members of several families, pooled by how they do on rows that they have not seen."""

from collections.abc import Callable
from math import ceil

import numpy as np

from concilium.arrays import Bools, Floats, Ints
from concilium.ensembles.base import Ensemble
from concilium.ensembles.council import densities, forests, regressions
from concilium.ensembles.council.booster import ROWS_TO_SIZE, Booster, sized
from concilium.ensembles.council.packed import LogPool
from concilium.ensembles.council.parameters import CouncilParameters
from concilium.ensembles.council.pooling import fit_pool
from concilium.ensembles.council.rows import TrainingRows
from concilium.ensembles.packed.ensemble import PackedEnsemble
from concilium.ensembles.packed.parts import Block
from concilium.ensembles.parameters import parameters
from concilium.ensembles.splits import folds_for, stratified_folds
from concilium.ensembles.task import Task
from concilium.errors import InvalidInput

Family = Callable[[TrainingRows], Block]
FAMILIES: dict[str, Family] = {
    "additive-splines": regressions.splines,
    "boosted-trees": Booster(),
    "extra-trees": forests.extra_trees,
    "sparse-logistic": regressions.sparse_logistic,
    "quadratic-discriminant": densities.quadratic_discriminant,
    "gaussian-process": regressions.gaussian_process,
    "random-forest": forests.random_forest,
    "naive-bayes": densities.naive_bayes,
    "rank-logistic": regressions.rank_logistic,
    "linear-discriminant": densities.linear_discriminant,
}
"""A council with fewer members takes the first ones."""


@parameters
class CouncilClassifier(CouncilParameters, Ensemble):
    """The default method. Its probabilities need no further calibration.

    After `fit`, `oof_probabilities_` holds each training row's probabilities from members and a
    pool that were both fitted on the other folds. `folds_` has each row's fold, and
    `without_[fold]` is the council that was fitted without it.
    """

    calibrates_itself = True

    def _fit(self, task: Task) -> PackedEnsemble:
        n_members = self.n_members or len(FAMILIES)
        names = list(FAMILIES)[:n_members]
        folds, weights = inner_folds(task), row_weights(task)
        families = [_fitting(FAMILIES[name], task, weights, folds == 0) for name in names]
        sizes = task.X.shape[1], task.n_classes
        rosters, votes = cross_fit(task, families, weights, folds)
        while len(rosters) * len(names) < n_members:
            rosters += cross_fit(task, families, weights, inner_folds(task))[0][1:]

        self.oof_probabilities_ = np.empty((len(task.y), task.n_classes))
        self.folds_, self.without_ = folds, []
        for fold in range(folds.max() + 1):
            held, roster = folds == fold, rosters[1 + fold]
            pool = fit_pool(votes[~held], task.y[~held], weights.mean())
            self.oof_probabilities_[held] = pool.combine(task.X[held], votes[held])[1]
            self.without_.append(PackedEnsemble(roster, pool, names, *sizes))
        pool = fit_pool(votes, task.y, weights.mean())

        seats = np.arange(n_members) % len(names)  # A family's members share its weight.
        pool = LogPool((pool.weights / np.bincount(seats))[seats], pool.bias)
        blocks = [block for roster in rosters for block in roster][:n_members]
        copies = ["", *(f"-{n + 1}" for n in range(1, ceil(n_members / len(names))))]
        ids = [name + copy for copy in copies for name in names][:n_members]
        return PackedEnsemble(blocks, pool, ids, *sizes)


def _fitting(family: Family, task: Task, weights: Floats, held: Bools) -> Family:
    """The family, at the size that suits this table."""
    if isinstance(family, Booster) and len(task.y) >= ROWS_TO_SIZE:
        return sized(*(_rows(task, weights, part, task.seed()) for part in (~held, held)))
    return family


def _rows(task: Task, weights: Floats, kept: Bools | slice, seed: int) -> TrainingRows:
    features = np.arange(task.X.shape[1])
    return TrainingRows(task.X[kept], task.y[kept], weights[kept], task.n_classes, seed, features)


def inner_folds(task: Task) -> Ints:
    if task.n_classes < 2:
        raise InvalidInput("The council cannot learn from one class.", field="y")
    folds = stratified_folds(task.y, task.groups, folds_for(len(task.y)), task.seed())
    if folds.max() == 0:
        raise InvalidInput("The council needs rows from at least two groups.", field="groups")
    return folds


def row_weights(task: Task) -> Floats:
    """A patient's rows tell more than one row, and less than as many patients."""
    if task.groups is None:
        return np.ones(len(task.y))
    return np.asarray(np.bincount(task.groups)[task.groups] ** -0.5)


def cross_fit(
    task: Task, families: list[Family], weights: Floats, folds: Ints
) -> tuple[list[list[Block]], Floats]:
    """One member of each family on all rows, then without each fold; and the latter's votes."""
    votes = np.empty((len(task.y), len(families), task.n_classes))
    served = task.X if task.served is None else task.served

    def fit_roster(job: tuple[Bools, int]) -> list[Block]:
        held, seed = job
        kept = ~held if held.any() else slice(None)  # A slice copies nothing.
        sample = _rows(task, weights, kept, seed)
        roster, cases = [family(sample) for family in families], served[held]
        if len(cases):
            votes[held] = np.concatenate([member.score(cases) for member in roster], axis=1)
        return roster

    jobs = [(folds == fold, task.seed()) for fold in range(-1, folds.max() + 1)]
    return task.map(fit_roster, jobs), votes

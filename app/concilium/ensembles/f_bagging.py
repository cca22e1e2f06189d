"""F-Bagging: one member for each fuzzy cluster of the rows."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from concilium.arrays import Bools, Floats
from concilium.ensembles.committee import Committee
from concilium.ensembles.members import Draw, Learner
from concilium.ensembles.parameters import FBaggingParameters, parameters
from concilium.ensembles.resampling import Sampler
from concilium.ensembles.roster import Roster

ITERATIONS = 20


@parameters
class FBagging(FBaggingParameters, Committee):
    """Fuzzy c-means on scaled features. A member's share falls with the distance to its centre."""

    def _grow(self, learner: Learner[Any], size: int) -> Roster:
        task = learner.task
        sampler = Sampler(task.y, size)
        rows = np.flatnonzero(sampler.subset(task.rng))
        points = task.scaled[rows]
        fuzzifier = self.fuzzifier or safe_fuzzifier(points)
        start = task.rng.choice(points, self.n_members, replace=self.n_members > len(points))
        centres = fuzzy_centres(points, start, fuzzifier)
        joined = join(memberships(points, centres, fuzzifier), self.delta)
        draws = [Draw.of(np.bincount(rows, inside), task.seed()) for inside in joined.T]
        return replace(Roster.fit(learner, draws), centres=centres * task.scale + task.centre)


def safe_fuzzifier(points: Floats) -> float:
    """Well short of `1 / (1 - 2 * spread)`, past which every centre falls onto the table's mean.

    `spread` is the largest share of the rows' directions along one axis. It is small on wide
    tables, where the textbook fuzzifier of 2 gives equal memberships and identical members.
    """
    directions = points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)
    spread = min(np.linalg.eigvalsh(directions.T @ directions / len(points))[-1], 0.25)
    return float(1 + max(0.3 * (1 / (1 - 2 * spread) - 1), 0.01))


def join(memberships: Floats, delta: float | None) -> Bools:
    """(rows, clusters): whether the membership is at least `1 - delta` times the row's best."""
    relative = memberships / memberships.max(axis=1, keepdims=True)
    joined: Bools = relative >= (np.median(relative) if delta is None else 1 - delta)
    joined[memberships.argmax(axis=0), np.arange(joined.shape[1])] = True  # None stays empty.
    return joined


def memberships(points: Floats, centres: Floats, fuzzifier: float) -> Floats:
    squares = np.maximum(cdist(points, centres, "sqeuclidean"), 1e-12)
    return np.asarray(softmax(np.log(squares) / (1 - fuzzifier), axis=1))


def fuzzy_centres(points: Floats, centres: Floats, fuzzifier: float) -> Floats:
    for _ in range(ITERATIONS):
        pull = memberships(points, centres, fuzzifier) ** fuzzifier + 1e-300
        centres = (pull / pull.sum(axis=0)).T @ points
    return centres

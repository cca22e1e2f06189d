"""Sharkey's combiner: two groups learn opposite class mixes, and a threshold picks between them."""

import numpy as np

from concilium.arrays import Bools, Floats
from concilium.ensembles.members import Draw
from concilium.ensembles.packed.per_case import TwoGroups
from concilium.ensembles.roster import Roster
from concilium.ensembles.task import Task

MIX = 3
"""Rows of a group's own class for each row of the other, at least."""


def split_in_two(roster: Roster, sought: int, recall: float) -> tuple[Roster, TwoGroups]:
    eager = np.arange(len(roster.draws)) % 2 == 0
    favoured = np.where(eager, sought, 1 - sought)
    task = roster.learner.task
    draws = [_tilt(draw, own, task) for draw, own in zip(roster.draws, favoured, strict=True)]
    tilted = Roster.fit(roster.learner, draws)
    outputs, y, _ = tilted.out_of_fold()
    threshold = highest_threshold(outputs[y == sought], eager, sought, recall)
    return tilted, TwoGroups("average", eager, sought, threshold)


def _tilt(draw: Draw, own: int, task: Task) -> Draw:
    """Drop rows of the other class: a lower weight would not move a neighbour or a pure leaf."""
    kept = task.y[draw.rows] == own
    kept[task.rng.permutation(np.flatnonzero(~kept))[: max(1, kept.sum() // MIX)]] = True
    return draw.only(kept)


def highest_threshold(outputs: Floats, eager: Bools, sought: int, recall: float) -> float:
    """The highest that finds `recall` of these rows, all of class `sought`, or else the most."""
    suspicion = outputs[:, :, sought].mean(axis=1)
    by_eager, by_others = (
        outputs[:, group].mean(axis=1).argmax(axis=1) == sought for group in (eager, ~eager)
    )
    order = np.argsort(-suspicion)
    found = np.cumsum([by_others.sum(), *(by_eager.astype(int) - by_others)[order]])
    passed = int(np.argmax(found >= min(recall * len(outputs), found.max())))
    # Just below the last row to pass, which the scorer's own rounding must not leave out.
    return max(float(suspicion[order[passed - 1]]) - 1e-9, 0.0) if passed else 2.0

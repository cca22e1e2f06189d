"""How well a score ranks one class above the rest."""

from dataclasses import replace

import numpy as np

from concilium.arrays import Bools, Floats
from concilium.evaluation.statistics.bootstrap import JEFFREYS, Bootstrap, Figure
from concilium.ranks import ranked_below

ROC_POINTS = 100
MOST_CUTOFFS = 500
OVERSHOOT = 0.02


def auroc(
    sample: Bootstrap, positive: Bools, scores: Floats, prior: float = JEFFREYS, stream: int = 0
) -> Figure | None:
    """The share of (positive, negative) pairs within a fold that are ranked rightly.

    Pairs across folds would compare two models. The one that was not shown a positive row has
    the lower base rate, which pulls a pooled AUROC under 0.5 when there is nothing to learn.
    """
    wins, pairs = _contests(sample, positive, scores)
    if not pairs.any():
        return None
    paired = replace(sample, weights=sample.weights * pairs)
    sides = [positive & (pairs > 0), ~positive & (pairs > 0)]
    first, second = (
        paired.take(rows).rate(wins[rows] / pairs[rows], prior / 4, 2 * stream + side)
        for side, rows in enumerate(sides)
    )
    # Either side's mean is the AUROC, and their errors add up (DeLong's decomposition).
    return replace(first, replicates=first.replicates + second.replicates - first.value)


def _contests(sample: Bootstrap, positive: Bools, scores: Floats) -> tuple[Floats, Floats]:
    """For each row, the weight of its rightly ranked pairs (half for a tie), and of all."""
    wins, pairs = np.zeros(len(scores)), np.zeros(len(scores))
    for fold in np.unique(sample.folds):
        rows = np.flatnonzero(sample.folds == fold)
        is_positive, weights = positive[rows], sample.weights[rows]
        rank = np.unique(scores[rows], return_inverse=True)[1]
        ill, well = (np.bincount(rank, weights * side) for side in (is_positive, ~is_positive))
        if ill.any() and well.any():
            well_below, ill_above = ranked_below(well), ill.sum() - ranked_below(ill)
            wins[rows] = np.where(is_positive, well_below[rank], ill_above[rank])
            pairs[rows] = np.where(is_positive, well.sum(), ill.sum())
    return wins, pairs


def matched_specificities(
    sample: Bootstrap, positive: Bools, risk: Floats, score: Floats, aim: float
) -> tuple[float, Figure, Figure]:
    """The sensitivity nearest to `aim` that a cutoff on `score` gives; then the specificities of
    `risk` and of `score` there. A rule of yes or no is so met at its own sensitivity.
    """
    caught, alarms = _roc_replicates(sample, positive, score)
    # Past a run of ties, a cutoff well above the aim may be one that nobody would use.
    usable = max(int((caught[1:-1, 0] <= aim + OVERSHOOT).sum()), 1)
    cutoff = 1 + np.abs(caught[1 : 1 + usable, 0] - aim).argmin()
    curves = (side.T for side in _roc_replicates(sample, positive, risk))
    ours = 1 - np.array(list(map(_first_reaching, caught[cutoff], *curves)))
    theirs = 1 - alarms[cutoff]
    return (
        caught[cutoff, 0],
        Figure(ours[0], ours[1:], (0, 1)),
        Figure(theirs[0], theirs[1:], (0, 1)),
    )


def _roc_replicates(sample: Bootstrap, positive: Bools, scores: Floats) -> list[Floats]:
    """Sensitivity, then false alarms, from no cutoff to all: (cutoffs, 1 + replicates) each."""
    cutoffs = np.unique(-scores)
    if len(cutoffs) > MOST_CUTOFFS:
        among = np.quantile(-scores[positive], np.linspace(0, 1, MOST_CUTOFFS), method="nearest")
        cutoffs = np.unique([*among, cutoffs[-1]])
    levels, n_levels = 1 + np.searchsorted(cutoffs, -scores), 1 + len(cutoffs)
    sums = [
        np.c_[np.bincount(levels, w, n_levels), sample.totals_by(levels, n_levels, w)].cumsum(
            axis=0
        )
        for w in (sample.weights * positive, sample.weights * ~positive)
    ]
    return [side / side[-1] for side in sums]


def _first_reaching(sensitivity: float, caught: Floats, alarms: Floats) -> float:
    """The fewest false alarms at that sensitivity, on straight lines between the curve's points."""
    end = max(int(np.searchsorted(caught, sensitivity - 1e-6)), 1)
    return float(np.interp(sensitivity, caught[end - 1 : end + 1], alarms[end - 1 : end + 1]))


def roc_curve(sample: Bootstrap, positive: Bools, scores: Floats) -> list[tuple[float, float]]:
    """Points of the curve over all folds, evenly spaced along its length."""
    if positive.all() or not positive.any():
        return []
    rank = np.unique(-scores, return_inverse=True)[1] + 1
    counts = np.cumsum([np.bincount(rank, sample.weights * s) for s in (~positive, positive)], 1)
    curve = counts / counts[:, -1:]
    length = curve.sum(axis=0)
    kept = np.unique(np.searchsorted(length, np.linspace(0, length[-1], ROC_POINTS)))
    return [(x, y) for x, y in curve[:, kept].T.round(4).tolist()]

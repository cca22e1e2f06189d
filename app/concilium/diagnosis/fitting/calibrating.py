"""Fitting a calibration to held-out rows, with priors strong enough for a few dozen of them.

Votes are calibrated from nothing. Probabilities are only adjusted, as far as the rows give cause.
"""

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import minimize
from scipy.special import expit, logit, softmax

from concilium.arrays import Bools, Floats, Ints
from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.scoring.calibration import Calibration
from concilium.diagnosis.scoring.cutoffs import Cutoffs, class_codes
from concilium.evaluation.statistics.calibration import fit_slope, log_of
from concilium.tables.checks.sample_size import patients_by_class
from concilium.tables.dataset import Dataset

# The centre and spread of normal priors on log(slope), log(offset) and each class's bias.
_LOG_SLOPE = (0.0, 2.0)
_LOG_OFFSET = (np.log(0.02), 1.5)
_BIAS = (0.0, 1.0)

# Kinds of site: the prior spread of the intercepts and of the slope, then the kind's chance. The
# first hardly differs, which keeps noise out where nothing has shifted.
_SITES = [((0.02, 0.01), 0.55), ((0.7, 0.25), 0.33), ((1.5, 0.5), 0.12)]
_LEAST_SLOPE = 0.02
_ORIGINALS_WORTH = 20  # In local patients of one class, for a cutoff.


def fit_calibration(votes: Floats, dataset: Dataset) -> Calibration:
    """Votes are measured from their mean, so that useless ones give the classes' shares."""
    n_rows, n_classes = votes.shape
    evidence = len(np.unique(dataset.groups)) / n_rows  # Repeated rows tell nothing new.
    targets = _softened_targets(dataset.y, n_classes, evidence)
    log_shares, usual = np.log(targets.mean(axis=1)), votes.mean(axis=0)
    centre, spread = np.array([_LOG_SLOPE, _LOG_OFFSET, *[_BIAS] * n_classes]).T
    by_class = np.ascontiguousarray(votes.T)

    def calibration(theta: Floats) -> Calibration:
        slope, offset = np.exp(theta[:2])
        bias = log_shares + theta[2:] - slope * np.log(usual + offset)
        return Calibration(float(slope), np.full(n_classes, offset), bias)

    def loss(theta: Floats) -> tuple[float, Floats]:
        slope, offset = np.exp(theta[:2])
        lifted, lifted_usual = by_class + offset, usual[:, None] + offset
        ratios = np.log(lifted / lifted_usual)
        logits = slope * ratios + (log_shares + theta[2:])[:, None]
        logits -= logits.max(axis=0)
        logits -= np.log(np.exp(logits).sum(axis=0))
        errors = np.exp(logits) - targets
        by_offset = offset * (errors * (1 / lifted - 1 / lifted_usual)).sum()
        gradient = np.r_[slope * (errors * ratios).sum(), slope * by_offset, errors.sum(axis=1)]
        strays = (theta - centre) / spread
        value = strays @ strays / 2 - evidence * (targets * logits).sum()
        return value, strays / spread + evidence * gradient

    bounds = [(-6, 8), (-12, 2), *[(None, None)] * n_classes]
    return calibration(minimize(loss, centre, jac=True, method="L-BFGS-B", bounds=bounds).x)


def keep_calibration(dataset: Dataset) -> Calibration:
    """For probabilities that are calibrated already: only an unseen class is lifted, to one row."""
    unseen = np.bincount(dataset.y, minlength=len(dataset.schema.classes)) == 0
    return Calibration(1.0, unseen / len(dataset.y), np.zeros(len(unseen)))


def _softened_targets(y: Ints, n_classes: int, evidence: float) -> Floats:
    """(classes, rows). Half a contrary row in each class keeps a perfect record from certainty."""
    doubt = 0.5 / (evidence * np.bincount(y)[y] + 1)
    return np.where(np.arange(n_classes)[:, None] == y, 1 - doubt, doubt / (n_classes - 1))


def fit_adjustment(probabilities: Floats, dataset: Dataset) -> Calibration:
    """One slope and each class's intercept, averaged over the kinds of site by their evidence."""
    n_rows, n_classes = probabilities.shape
    logs = np.ascontiguousarray(log_of(probabilities).T)
    logs -= logs[0]
    usual = logs.mean(axis=1)
    truth = np.arange(n_classes)[:, None] == dataset.y
    # Repeated rows tell nothing new.
    weights = np.full(n_rows, len(np.unique(dataset.groups)) / n_rows)
    unchanged = np.r_[1, usual[1:]]
    fits, evidence = [], []
    for (intercept, slope), chance in _SITES:
        # Each class strays alike, and intercepts are measured from the first's.
        prior = block_diag(slope**2, intercept**2 / 2 * (np.eye(n_classes - 1) + 1))
        fit = fit_slope(logs - usual[:, None], truth, weights, unchanged, np.linalg.inv(prior))
        if fit is not None:
            occam = np.linalg.slogdet(fit.covariance)[1] - np.linalg.slogdet(prior)[1]
            fits.append(fit.theta)
            evidence.append(np.log(chance) + fit.likelihood + occam / 2)
    slope, *intercepts = softmax(evidence) @ np.array(fits)
    slope = max(slope, _LEAST_SLOPE)
    return Calibration(float(slope), np.zeros(n_classes), np.r_[0, intercepts] - slope * usual)


def then(first: Calibration | None, second: Calibration) -> Calibration:
    """One map that does both. Neither may have an offset."""
    if first is None:
        return second
    bias = second.slope * first.bias + second.bias
    return Calibration(second.slope * first.slope, second.offset, bias)


def adjust_cutoffs(
    original: Cutoffs, step: Calibration, local: Cutoffs, dataset: Dataset, recipe: Recipe
) -> Cutoffs:
    """`local` was set on these rows alone, and `step` leads from the original's scale to its.

    The original has a say that fades as patients grow in number, but only toward catching more:
    where it would break the promise here, the local rows rule.
    """
    patients, classes = patients_by_class(dataset), np.arange(len(original.shares))

    def floors(codes: Ints, theirs: Floats, ours: Floats) -> Floats:
        carried = _carry(theirs, np.isin(classes, codes), original.shares, step)
        say = _ORIGINALS_WORTH / (_ORIGINALS_WORTH + patients[codes].sum())
        between = expit(say * _log_odds(carried) + (1 - say) * _log_odds(ours))
        # A floor of zero means that the patients were too few to set one.
        return np.where(ours == 0, carried, np.where(theirs == 0, ours, np.minimum(ours, between)))

    theirs, ours = (np.c_[each.floors, each.gap_floors] for each in (original, local))
    by_class = np.array([floors(classes[[k]], theirs[k], ours[k]) for k in classes])
    theirs, thresholds = (np.r_[each.threshold, each.gap_thresholds] for each in (original, local))
    if (point := recipe.operating_point) and not point.costs:
        flagged = np.array(class_codes(dataset.schema, recipe.flagged_classes(dataset.schema)))
        if point.sensitivity:
            thresholds = floors(flagged, theirs, np.maximum(thresholds, 0))
        else:
            others = np.setdiff1d(classes, flagged)
            thresholds = 1 - floors(others, 1 - theirs, np.maximum(1 - thresholds, 0))
    return Cutoffs(
        local.shares,
        np.ascontiguousarray(by_class[:, 0]),
        float(thresholds[0]),
        np.ascontiguousarray(by_class[:, 1:]),
        thresholds[1:],
    )


def _carry(cutoffs: Floats, inside: Bools, shares: Floats, step: Calibration) -> Floats:
    """Cutoffs on the sum of the classes `inside`, after `step`. With two classes this is exact."""
    within = shares / np.where(inside, shares[inside].sum(), shares[~inside].sum())
    cases = np.where(inside, cutoffs[:, None], 1 - cutoffs[:, None]) * within
    return np.where(cutoffs > 0, step.apply(cases)[:, inside].sum(axis=1), 0)


def _log_odds(cutoffs: Floats) -> Floats:
    return np.asarray(logit(np.clip(cutoffs, 1e-12, 1 - 1e-12)))

"""Whether probabilities mean what they say."""

from typing import NamedTuple

import numpy as np

from concilium.arrays import Bools, Floats, Ints
from concilium.evaluation.results import CalibrationBin
from concilium.evaluation.statistics.bootstrap import Bootstrap, Figure

FLOOR = 1e-6
MAX_BINS = 10
BIN_ROWS = 20
MAX_STEPS = 25


def log_of(probabilities: Floats) -> Floats:
    return np.log(np.maximum(probabilities, FLOOR))


def calibration_curve(sample: Bootstrap, positive: Bools, scores: Floats) -> list[CalibrationBin]:
    """Bins of equal size, split further at fixed risks so that a rare class's tail shows."""
    order = np.sort(scores)
    size = max(BIN_ROWS, len(order) // MAX_BINS)
    candidates = np.union1d(order[size::size], [0.05, 0.2, 0.5, 0.8, 0.95])
    edges, start = [], 0
    for edge, at in zip(candidates, np.searchsorted(order, candidates), strict=True):
        if min(at - start, len(order) - at) >= BIN_ROWS:
            edges.append(edge)
            start = at
    bins = np.digitize(scores, edges)
    return [_bin(sample, bins == at, positive, scores) for at in range(len(edges) + 1)]


def _bin(sample: Bootstrap, rows: Bools, positive: Bools, scores: Floats) -> CalibrationBin:
    part = sample.take(rows)
    observed = part.rate(positive[rows]).estimate()
    return CalibrationBin(rows=len(part.y), predicted=part.average(scores[rows]), observed=observed)


def observed_to_expected(sample: Bootstrap, positive: Bools, risk: Floats) -> Figure:
    """How many times as common the event is as the probabilities say."""
    observed, risk = sample.rate(positive), np.maximum(risk, FLOOR)
    expected = sample.totals(risk * sample.weights) / sample.totals(sample.weights)
    return Figure(observed.value / sample.average(risk), observed.replicates / expected)


def calibration_slope(sample: Bootstrap, y: Ints, probabilities: Floats) -> Figure | None:
    """`b` in the best fit of softmax(b log p + a), with an `a` for each class.

    For two classes this is the usual slope of the outcome on the logit. There is none where the
    probabilities are constant, or separate the classes perfectly.
    """
    present, y = np.unique(y, return_inverse=True)
    logs = np.ascontiguousarray(log_of(probabilities[:, present]).T)
    logs = logs - logs[0]
    logs -= logs.mean(axis=1, keepdims=True)
    if np.abs(logs).max() < 1e-9:
        return None
    truth = np.arange(len(present))[:, None] == y
    totals = truth @ sample.weights
    start = np.r_[0, np.log(totals[1:] / totals[0])]
    fit = fit_slope(logs, truth, sample.weights, start, np.zeros((len(start), len(start))))
    if fit is None:
        return None
    slope, gradients, covariance = float(fit.theta[0]), fit.gradients, fit.covariance
    # One Newton step from the fit stands in for a refit on each replicate.
    shifts = sample.totals(covariance[0] @ gradients)
    # A few patients understate their own spread: allow no less than the likelihood implies.
    widening = max(1.0, np.sqrt(covariance[0, 0]) / max(shifts.std(), 1e-12))
    return Figure(slope, slope + widening * shifts)


class SlopeFit(NamedTuple):
    theta: Floats  # The slope, then the intercept of every class but the first.
    gradients: Floats  # (theta, rows)
    covariance: Floats
    likelihood: float  # Its logarithm, less the prior's penalty.


def fit_slope(
    logs: Floats, truth: Bools, weights: Floats, start: Floats, precision: Floats
) -> SlopeFit | None:
    """Newton's method, under a normal prior around `start`. The first two are (classes, rows)."""
    theta, step, best = start.copy(), np.zeros(len(start)), -np.inf
    for _ in range(MAX_STEPS):
        fitted = _softmax(theta[0] * logs + np.concatenate([[0], theta[1:]])[:, None])
        likelihood = np.log((fitted * truth).sum(axis=0) + 1e-300) @ weights
        pull = precision @ (start - theta)
        likelihood -= pull @ (start - theta) / 2
        if likelihood < best - 1e-7:
            step /= 2
            theta -= step
            continue
        gradients, information = _derivatives(logs, truth, fitted, weights)
        information += precision
        if np.linalg.matrix_rank(information) < len(theta):
            return None
        covariance = np.linalg.inv(information).astype(np.float64)
        step, best = covariance @ (gradients.sum(axis=1) + pull), likelihood
        theta += step
        if np.abs(step).max() < 1e-6:
            return SlopeFit(theta, gradients, covariance, likelihood)
    return None


def _softmax(scores: Floats) -> Floats:
    odds = np.exp(scores - scores.max(axis=0))
    return np.asarray(odds / odds.sum(axis=0))


def _derivatives(
    logs: Floats, truth: Bools, fitted: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """For the slope, then the intercept of every class but the first."""
    centred = logs - (fitted * logs).sum(axis=0)
    gradients = np.vstack([(truth * centred).sum(axis=0), (truth - fitted)[1:]]) * weights
    mass = fitted * weights
    information = np.diag(mass.sum(axis=1)) - mass @ fitted.T
    information[0] = information[:, 0] = (mass * centred).sum(axis=1)
    information[0, 0] = (mass * centred**2).sum()
    return gradients, information

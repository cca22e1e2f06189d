"""Fitting a calibration to out-of-fold votes, with priors strong enough for a few dozen rows."""

import numpy as np
from scipy.optimize import minimize

from concilium.arrays import Floats, Ints
from concilium.diagnosis.scoring.calibration import Calibration
from concilium.tables.dataset import Dataset

# The centre and spread of normal priors on log(slope), log(offset) and each class's bias.
_LOG_SLOPE = (0.0, 2.0)
_LOG_OFFSET = (np.log(0.02), 1.5)
_BIAS = (0.0, 1.0)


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

"""Fitting the pool's weights to the members' out-of-fold probabilities."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from scipy.stats import entropy

from concilium.arrays import Floats, Ints
from concilium.ensembles.council.packed import FLOOR, LogPool
from concilium.ensembles.packed.kernels import softmax

_LEAST_WEIGHT = 1e-6


class _Priors(NamedTuple):
    """Precisions, against the log loss summed over rows."""

    equal_shares: float
    sharpness: float
    bias: float


def fit_pool(votes: Floats, y: Ints, row_weight: float) -> LogPool:
    """`votes` is (rows, members, classes); a row counts as `row_weight` independent rows.

    Each member is first tempered alone, so that "equal shares" means an equal say, and a member
    does not gain by shouting.
    """
    scores = np.ascontiguousarray(np.log(votes + FLOOR).transpose(1, 0, 2))
    # Noisy labels make one member look better than another by chance, so they get firm priors.
    # Where nearly every row is right the loss is small, and firm priors would drown it.
    noise = _unexplained(scores.mean(axis=0), y)
    priors = _Priors(equal_shares=100 * noise, sharpness=30 * noise**0.5, bias=10 * noise**2)
    tempers = np.array([_fit(own[None], y, row_weight, priors).weights[0] for own in scores])
    pool = _fit(scores * tempers[:, None, None], y, row_weight, priors)
    return LogPool(pool.weights * tempers, pool.bias)


def _unexplained(scores: Floats, y: Ints) -> float:
    """The log loss of these (rows, classes) scores, as a share of that of the classes' rates."""
    loss = -log_softmax(scores, axis=1)[np.arange(len(y)), y].mean()
    return float(np.clip(loss / (entropy(np.bincount(y)) + 1e-9), 0.02, 1))


def _fit(scores: Floats, y: Ints, row_weight: float, priors: _Priors) -> LogPool:
    n_members, n_rows, n_classes = scores.shape
    flat, own = scores.reshape(n_members, -1), (np.arange(n_rows), y)

    def objective(values: Floats) -> tuple[float, Floats]:
        weights, bias = values[:n_members], values[n_members:]
        errors = (weights @ flat).reshape(n_rows, n_classes) + bias
        softmax(errors)
        loss = -row_weight * np.log(errors[own] + 1e-300).sum()
        errors[own] -= 1
        uneven, excess = weights - weights.mean(), weights.sum() - 1
        pull = np.r_[priors.equal_shares * uneven + priors.sharpness * excess, priors.bias * bias]
        prior = np.dot(priors, [uneven @ uneven, excess**2, bias @ bias])
        gradient = row_weight * np.r_[flat @ errors.ravel(), errors.sum(axis=0)]
        return loss + prior / 2, gradient + pull

    start = np.r_[np.full(n_members, 1 / n_members), np.zeros(n_classes)]
    bounds = [(_LEAST_WEIGHT, None)] * n_members + [(None, None)] * n_classes
    best = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7).x
    return LogPool(best[:n_members], best[n_members:])

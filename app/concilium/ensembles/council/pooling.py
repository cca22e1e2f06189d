"""Fitting the pool's weights to the members' out-of-fold probabilities."""

import numpy as np
from scipy.optimize import minimize

from concilium.arrays import Floats, Ints
from concilium.ensembles.council.packed import FLOOR, LogPool
from concilium.ensembles.packed.kernels import softmax

# Precisions of the priors, against the log loss summed over rows.
_EQUAL_SHARES = 50
_SHARPNESS = 2
_BIAS = 1
_LEAST_WEIGHT = 1e-6


def fit_pool(votes: Floats, y: Ints, row_weight: float) -> LogPool:
    """`votes` is (rows, members, classes); a row counts as `row_weight` independent rows.

    Each member is first tempered alone, so that "equal shares" means an equal say, and a member
    does not gain by shouting.
    """
    scores = np.ascontiguousarray(np.log(votes + FLOOR).transpose(1, 0, 2))
    tempers = np.array([_fit(own[None], y, row_weight).weights[0] for own in scores])
    pool = _fit(scores * tempers[:, None, None], y, row_weight)
    return LogPool(pool.weights * tempers, pool.bias)


def _fit(scores: Floats, y: Ints, row_weight: float) -> LogPool:
    n_members, n_rows, n_classes = scores.shape
    flat, own = scores.reshape(n_members, -1), (np.arange(n_rows), y)

    def objective(values: Floats) -> tuple[float, Floats]:
        weights, bias = values[:n_members], values[n_members:]
        errors = (weights @ flat).reshape(n_rows, n_classes) + bias
        softmax(errors)
        loss = -row_weight * np.log(errors[own] + 1e-300).sum()
        errors[own] -= 1
        uneven, excess = weights - weights.mean(), weights.sum() - 1
        pull = np.r_[_EQUAL_SHARES * uneven + _SHARPNESS * excess, _BIAS * bias]
        prior = _EQUAL_SHARES * uneven @ uneven + _SHARPNESS * excess**2 + _BIAS * bias @ bias
        gradient = row_weight * np.r_[flat @ errors.ravel(), errors.sum(axis=0)]
        return loss + prior / 2, gradient + pull

    start = np.r_[np.full(n_members, 1 / n_members), np.zeros(n_classes)]
    bounds = [(_LEAST_WEIGHT, None)] * n_members + [(None, None)] * n_classes
    best = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7).x
    return LogPool(best[:n_members], best[n_members:])

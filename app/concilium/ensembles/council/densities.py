"""The families that describe each class, and ask which description a case fits best."""

import numpy as np

from concilium.ensembles.council.packed import Additive, Quadratic, Rescaled
from concilium.ensembles.council.rows import TrainingRows

_ROWS = 20_000
_NARROWEST = 0.15  # In standard deviations.
_PRODUCTS_A_CASE = 8000


def naive_bayes(sample: TrainingRows) -> Additive:
    """Kernel densities at the knots, tempered because features repeat each other's evidence."""
    sample = sample.at_most(_ROWS, 400)
    curves, targets = sample.unskewed, sample.targets
    values, sizes = sample.scaled(curves), targets.sum(axis=0)
    means = targets.T @ values / (sizes[:, None] + 0.1)
    variances = (targets.T @ np.square(values - means[sample.y]) + 0.5) / (sizes[:, None] + 1)
    bandwidths = np.maximum(np.sqrt(variances.T) * (sizes + 1) ** -0.2, _NARROWEST)
    scores = np.empty((*curves.shape, sample.n_classes))
    for j, (curve, column) in enumerate(zip(curves, values.T, strict=True)):
        distinct, which = np.unique(column.round(1), return_inverse=True)
        cells = which * len(sizes) + sample.y
        counts = np.bincount(cells, sample.weights, len(distinct) * len(sizes))
        distances = (curve[:, None] - distinct)[:, :, None] / bandwidths[j]
        kernels = np.exp(-np.minimum(distances**2 / 2, 50)) / bandwidths[j]
        densities = (kernels * counts.reshape(len(distinct), -1)).sum(axis=1)
        # Every class borrows one row from the whole table.
        borrowed = densities.sum(axis=1, keepdims=True) / sizes.sum() + 1e-3
        scores[j] = np.log((densities + borrowed) / (sizes + 1))
    width = len(curves)
    return Additive(sample.knots, scores * min(1.5 / width**0.5, 1) + np.log(sizes + 0.5) / width)


def linear_discriminant(sample: TrainingRows) -> Rescaled:
    return _discriminant(sample, borrow=1e6)


def quadratic_discriminant(sample: TrainingRows) -> Rescaled:
    return _discriminant(sample, borrow=1)


def _discriminant(sample: TrainingRows, borrow: float) -> Rescaled:
    """Each class has its own covariance, drawn toward the common one as far as its rows are few."""
    sample = sample.at_most(_ROWS, np.sqrt(_PRODUCTS_A_CASE / sample.n_classes))
    values, targets = sample.scaled(sample.unskewed), sample.targets
    width, sizes = values.shape[1], targets.sum(axis=0)
    centres = targets.T @ values / (sizes[:, None] + 0.5)
    residuals = values - centres[sample.y]
    scatters = np.array([(residuals.T * weights) @ residuals for weights in targets.T])
    common = scatters.sum(axis=0)
    common = (common + np.diag(common.diagonal()) * width / sizes.sum()) / (sizes.sum() + width)
    common += 0.01 * np.eye(width)
    covariances = (scatters + borrow * width * common) / (sizes + borrow * width)[:, None, None]
    whiteners = np.linalg.inv(np.linalg.cholesky(covariances)).transpose(0, 2, 1)
    offsets = np.log(whiteners.diagonal(axis1=1, axis2=2)).sum(axis=1) + np.log(sizes + 0.5)
    freedom = width + 4
    whiteners = np.ascontiguousarray(whiteners / np.sqrt(freedom))
    member = Quadratic(centres, whiteners, offsets, (freedom + width) / 2)
    return Rescaled(sample.knots, sample.unskewed, member)

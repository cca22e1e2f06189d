"""Fitting the mixture that a case's gaps are drawn from. It reads the labels, as members do."""

import numpy as np
from scipy.special import chdtrc, ndtr, ndtri

from concilium.arrays import Bools, Floats, Ints
from concilium.diagnosis.scoring.mixture import FAR, Mixture, level_of
from concilium.ensembles.packed.kernels import kernel
from concilium.ensembles.resampling import Sampler
from concilium.tables.dataset import Dataset

_LEVELS = 48
# Even steps in normal scores put levels in the tails, where the abnormal results are.
_INNER_SHARES = ndtr(np.linspace(-2.7, 2.7, _LEVELS))[1:-1]
_ROWS = 10_000
_ALWAYS_RELATED, _MOST_RELATED = 40, 200
_DISTRUST = 3  # No trust is left at a false discovery rate of a third.
_FACTORS = 24
_BANDWIDTH = 0.5  # Of Silverman's rule.
_TEMPER = 0.8
# Pseudo-counts for each feature: of rows with no correlation, and of rows like all classes'.
_TOWARD_INDEPENDENCE, _TOWARD_POOLED = 1.0, 8.0


def fit_mixture(dataset: Dataset) -> Mixture:
    """One component for each class of the schema."""
    n_classes = len(dataset.schema.classes)
    priors = np.bincount(dataset.y, minlength=n_classes).astype(np.float64) + 0.5
    rows = Sampler(dataset.y, min(_ROWS, len(dataset.y))).subset(np.random.default_rng(0)) > 0
    X, y, groups = dataset.X[rows], dataset.y[rows], dataset.groups[rows]
    # A patient's rows tell more than one row, and less than as many patients.
    targets = np.eye(n_classes)[y] * np.bincount(groups)[groups, None] ** -0.5
    nominal = np.array([len(feature.categories or ()) > 2 for feature in dataset.schema.features])
    values = np.array(
        [_values(column, targets, flag) for column, flag in zip(X.T, nominal, strict=True)]
    )
    levels, counts = _count(X, y, targets, values, nominal)
    masses, contrasts, widths = _smoothed(counts, nominal)
    statistics = (counts.sum(axis=2) * (contrasts**2 + 2 * widths**2)).sum(axis=0)
    trust, related = _screen(statistics, n_classes)
    common = masses.sum(axis=0) / masses.sum(axis=(0, 2))[:, None]
    masses = common + trust[:, None] * (masses / masses.sum(axis=2, keepdims=True) - common)
    contrasts, widths = contrasts * trust, widths * trust
    cuts, levels = _cuts(masses), levels[:, related]
    scores = _mean_scores(cuts[:, related])[y[:, None], np.arange(related.sum()), levels]
    loadings = np.zeros((*contrasts.shape, min(related.sum() - 1, _FACTORS)))
    loadings[:, related] = _loadings(scores, levels >= 0, targets)
    priors /= priors.sum()
    return Mixture(values, nominal, related, priors, cuts, loadings, contrasts, widths, _TEMPER)


def _screen(statistics: Floats, n_classes: int) -> tuple[Floats, Bools]:
    """How far to trust each feature's differences between classes, and which to model at all.

    Among many idle features, differences by chance would add up to a false certainty. So trust
    falls with the false discovery rate (Storey's q) of each one's chi-squared statistic.
    """
    chances = chdtrc(1.5 * (n_classes - 1), statistics)
    places = np.argsort(np.argsort(-statistics, kind="stable"))
    idle = min(2 * (chances > 0.5).sum(), len(chances))
    trust = np.clip(1 - _DISTRUST * idle * chances / (places + 1), 0, 1) * (places < _MOST_RELATED)
    return trust, (places < _ALWAYS_RELATED) | (trust > 0)


def _values(column: Floats, targets: Floats, nominal: bool) -> Floats:
    """One feature's levels: its distinct values, or quantiles of them."""
    known = ~np.isnan(column)
    distinct, which, counts = np.unique(column[known], return_inverse=True, return_counts=True)
    if not known.any():
        return np.zeros(_LEVELS)
    chosen = np.arange(len(distinct))
    if nominal:
        chosen = np.argsort(-counts, kind="stable")[:_LEVELS]
        by_class = np.array(
            [np.bincount(which, weights) for weights in targets[known].T], np.float64
        )
        chosen = chosen[_by_risk(by_class[:, chosen])]
    elif len(distinct) > _LEVELS:
        inner = np.searchsorted(counts.cumsum(), _INNER_SHARES * counts.sum())
        chosen = np.unique([0, *inner, chosen[-1]])
    return np.asarray(distinct[chosen[np.minimum(np.arange(_LEVELS), len(chosen) - 1)]])


def _by_risk(counts: Floats) -> Ints:
    """An order for categories, from their (classes, categories) counts: correspondence analysis."""
    sizes, shares = counts.sum(axis=0), (counts.sum(axis=1) + 0.5) / counts.sum()
    excess = (counts - shares[:, None] * sizes) / (sizes + 10) / np.sqrt(shares)[:, None]
    axis = np.linalg.svd(excess * np.sqrt(sizes), full_matrices=False)[0][:, 0]
    return np.argsort(axis @ excess, kind="stable")


@kernel
def _count(
    X: Floats, y: Ints, targets: Floats, values: Floats, nominal: Bools
) -> tuple[Ints, Floats]:
    """Each value's level (-1 for none), and the (classes, features, levels) counts."""
    levels, counts = np.full(X.shape, -1), np.zeros((targets.shape[1], *values.shape))
    for i in range(len(X)):
        for j in range(X.shape[1]):
            if not np.isnan(X[i, j]):
                levels[i, j] = level_of(X[i, j], values[j], nominal[j])
            if levels[i, j] >= 0:
                counts[y[i], j, levels[i, j]] += targets[i, y[i]]
    return levels, counts


def _smoothed(counts: Floats, nominal: Bools) -> tuple[Floats, Floats, Floats]:
    """Each class's mass at each level, and the mixture's `contrasts` and `widths`."""
    pooled = counts.sum(axis=0)
    pooled[:, 0] += 1e-9  # A feature with no value at all has its first level.
    pooled /= pooled.sum(axis=1, keepdims=True)
    scores, sizes = _mean_scores(_cuts(pooled)), counts.sum(axis=2, keepdims=True)
    means = (counts * scores).sum(axis=2, keepdims=True) / (sizes + 0.5)
    scatters = (counts * (scores - means) ** 2).sum(axis=2, keepdims=True)
    spread = np.sqrt((scatters.sum(axis=0) + 1) / (sizes.sum(axis=0) + 1))
    widths = np.log((scatters / spread**2 + 10) / (sizes + 10)) / 2
    widths[:, pooled.max(axis=1) > 0.5] = 0  # With so many ties, the spread follows from the mean.
    bandwidth = _BANDWIDTH * spread * (sizes.mean(axis=0) + 1) ** -0.2
    bandwidth[nominal] = 1e-6
    distances = (scores[:, :, None] - scores[:, None, :]) / bandwidth[:, :, None]
    kernels = np.exp(-np.minimum(distances**2 / 2, 50)) * pooled[:, None, :]
    kernels /= kernels.sum(axis=2, keepdims=True)
    # Every class borrows one row from the whole table, and a little of each level that occurs.
    even = (pooled > 0) / (pooled > 0).sum(axis=1, keepdims=True)
    borrowed = pooled + even * len(counts) * sizes / (sizes.sum(axis=0) + 1e-9)
    masses = (counts.transpose(1, 0, 2) @ kernels).transpose(1, 0, 2) + borrowed
    return masses, (means / spread)[:, :, 0].copy(), widths[:, :, 0].copy()


def _cuts(masses: Floats) -> Floats:
    """The normal scores that divide the last axis in these proportions."""
    below = np.insert(masses.cumsum(axis=-1), 0, 0, axis=-1)
    return np.ascontiguousarray(np.clip(ndtri(below / below[..., -1:]), -FAR, FAR))


def _mean_scores(cuts: Floats) -> Floats:
    densities = np.exp(-(cuts**2) / 2) / np.sqrt(2 * np.pi)
    return np.asarray(-np.diff(densities) / np.maximum(np.diff(ndtr(cuts)), 1e-12))


def _loadings(scores: Floats, seen: Bools, targets: Floats) -> Floats:
    """Each class's leading factors, from the rows that measured both features of a pair."""
    width, both = scores.shape[1], (scores * seen, seen * 1.0)
    products, pairs = (
        np.array([(part[own > 0].T * own[own > 0]) @ part[own > 0] for own in targets.T])
        for part in both
    )
    variances = (products.sum(axis=0).diagonal() + 1) / (pairs.sum(axis=0).diagonal() + 1)
    independent, pooled = _TOWARD_INDEPENDENCE * width, _TOWARD_POOLED * width
    common = products.sum(axis=0) + independent * np.diag(variances)
    common /= pairs.sum(axis=0) + independent
    covariances = (products + pooled * common) / (pairs + pooled) + 0.03 * np.eye(width)
    spreads = np.sqrt(covariances.diagonal(axis1=1, axis2=2))
    sizes, axes = np.linalg.eigh(covariances / spreads[:, :, None] / spreads[:, None, :])
    minor = width - min(width - 1, _FACTORS)
    noise = np.maximum(sizes[:, :minor].mean(axis=1, keepdims=True), 0)
    loadings = axes[:, :, minor:] * np.sqrt(np.maximum(sizes[:, minor:] - noise, 0))[:, None, :]
    excess = np.square(loadings).sum(axis=2, keepdims=True) / 0.99
    return np.asarray(loadings / np.sqrt(np.maximum(excess, 1)))

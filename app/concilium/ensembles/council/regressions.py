"""The families that are logistic regressions: on lines, on splines and on random waves."""

import numpy as np

from concilium.arrays import Floats, Ints
from concilium.ensembles.council.evidence import Coefficients, fit_logistic
from concilium.ensembles.council.packed import Additive, Rescaled
from concilium.ensembles.council.rows import TrainingRows
from concilium.ensembles.packed.dense import Dense, Layer

_RIDGE = 1e9
_BENDS = [8, 11, 14, 17]  # Among the knots: near the 13th, 35th, 65th and 87th percentiles.
_WAVES = 160
_COLUMNS = 400  # With two classes. A Newton step costs classes x columns^2 x (rows + columns).
_PRODUCTS = 1e9


def sparse_logistic(sample: TrainingRows) -> Additive:
    sample = _affordable(sample)
    return _straight(sample, sample.linear, conformity=0.3)


def rank_logistic(sample: TrainingRows) -> Additive:
    sample = _affordable(sample)
    return _straight(sample, sample.ranked, _RIDGE)


def splines(sample: TrainingRows) -> Additive:
    """Each feature has a slope and a few bends, and keeps either only as far as the data ask."""
    sample = _affordable(sample)
    curves, width = sample.unskewed, len(sample.features)
    values = sample.scaled(curves)
    owners, corners = _corners(sample)
    # A bend less its own trend, so that the slope alone carries the trend.
    bends, centred = np.abs(values[:, owners] - corners), (values - values.mean(axis=0))[:, owners]
    trends = (bends * centred).sum(axis=0) / np.square(centred).sum(axis=0)
    design = np.hstack([values, bends - trends * values[:, owners]])
    bent, bend_groups = np.unique(owners, return_inverse=True)
    groups = np.r_[np.arange(width), width + bend_groups]
    fitted = fit_logistic(design, sample, groups, np.repeat([0, 1], [width, len(bent)]), 1)

    shapes = np.abs(curves[owners] - corners[:, None]) - trends[:, None] * curves[owners]
    scores = curves[:, :, None] * fitted.weights[:width, None]
    np.add.at(scores, owners, shapes[:, :, None] * fitted.weights[width:, None])
    return Additive(sample.knots, scores + fitted.bias / width)


def gaussian_process(sample: TrainingRows) -> Rescaled:
    """Random Fourier features stand in for the kernel, so that no training row is stored."""
    sample = _affordable(sample, spare=_WAVES)
    values, rng = sample.scaled(sample.unskewed), np.random.default_rng(sample.seed)
    width = values.shape[1]
    relevance = _by_feature(values, sample, conformity=1).variances ** 0.25
    relevance /= np.sqrt(relevance**2 @ values.var(axis=0) + 1e-9)
    # Scales that vary from wave to wave give both broad and local structure.
    scales = 1.5 * np.exp(rng.normal(0, 0.5, _WAVES))
    waves = rng.standard_normal((width, _WAVES)) * relevance[:, None] * scales
    # A very slow sine is a straight line, which gives the trend a place in the same layer.
    slow = 1e-3
    frequencies = np.hstack([np.diag(slow * relevance), waves])
    phases = np.r_[np.full(width, -np.pi / 2), rng.uniform(0, 2 * np.pi, _WAVES)]
    gains = np.r_[np.full(width, 1 / slow), np.ones(_WAVES)]
    groups = np.repeat([0, 1], [width, _WAVES])
    design = np.cos(values @ frequencies + phases) * gains
    fitted = fit_logistic(design, sample, groups, np.arange(2), _RIDGE)
    layers = Layer(frequencies, phases, "cos"), Layer(fitted.weights * gains[:, None], fitted.bias)
    return Rescaled(sample.knots, sample.unskewed, Dense.of([layers]))


def _most_columns(sample: TrainingRows) -> int:
    return int(_COLUMNS / (sample.n_classes - 1) ** (1 / 3))


def _affordable(sample: TrainingRows, spare: int = 0) -> TrainingRows:
    most = _most_columns(sample)
    columns = min(most, _WAVES + 2 * len(sample.features))
    rows = max(_PRODUCTS / (columns**2 * (sample.n_classes - 1)), 20 * sample.n_classes)
    return sample.at_most(rows, max(most - spare, 40))


def _by_feature(values: Floats, sample: TrainingRows, conformity: float) -> Coefficients:
    features = np.arange(values.shape[1])
    return fit_logistic(values, sample, features, np.zeros_like(features), conformity)


def _straight(sample: TrainingRows, curves: Floats, conformity: float) -> Additive:
    fitted = _by_feature(sample.scaled(curves), sample, conformity)
    scores = curves[:, :, None] * fitted.weights[:, None] + fitted.bias / len(curves)
    return Additive(sample.knots, np.ascontiguousarray(scores))


def _corners(sample: TrainingRows) -> tuple[Ints, Floats]:
    """Each bend's feature and place. Where columns are short, the best features get them."""
    curves = sample.unskewed
    corners = curves[:, _BENDS]
    inside = (np.diff(corners, prepend=curves[:, 1:2]) > 1e-9) & (corners < curves[:, -2:-1] - 1e-9)
    room = max(_most_columns(sample) - len(curves), 40)
    order = sample.best_features(len(curves) - (inside.sum() > room))
    owners, places = np.nonzero(inside[order])
    owners, places = order[owners[:room]], places[:room]
    return owners, corners[owners, places]

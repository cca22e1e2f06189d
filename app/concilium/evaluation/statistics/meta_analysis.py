"""How a figure varies between sites, by a random-effects meta-analysis."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit, stdtrit

from concilium.arrays import Floats
from concilium.evaluation.results import Estimate, Spread
from concilium.evaluation.statistics.bootstrap import Figure

FEWEST_SITES = 3  # The range at a new site has two degrees of freedom fewer.
_NEAR = 1e-3


class Scale(NamedTuple):
    """One on which a figure is roughly normal between sites."""

    there: Callable[[Any], Any]
    back: Callable[[Any], Any]


SCALES = {
    "auroc": Scale(lambda area: logit(np.clip(area, _NEAR, 1 - _NEAR)), expit),
    "calibration_slope": Scale(np.asarray, np.asarray),
    "observed_to_expected": Scale(
        lambda ratio: np.log(np.maximum(ratio, _NEAR)),
        lambda log: np.exp(np.minimum(log, -np.log(_NEAR))),  # Three sites can give a vast range.
    ),
}


def spread(figures: Sequence[Figure], scale: Scale) -> Spread:
    """Hartung and Knapp's interval for the mean, and Higgins's for a new site."""
    values = scale.there(np.array([figure.value for figure in figures]))
    variances = np.array([scale.there(figure.replicates).var() for figure in figures]) + 1e-9
    between, sites = between_site_variance(values, variances), len(figures)
    weights = 1 / (variances + between)
    mean, variance = np.average(values, weights=weights), 1 / weights.sum()

    def interval(variance: float, freedom: int) -> Estimate:
        reach = stdtrit(freedom, 0.975) * np.sqrt(variance)
        value, low, high = scale.back(np.array([mean, mean - reach, mean + reach]))
        return Estimate(value=value, low=low, high=high)

    return Spread(
        sites=sites,
        mean=interval(variance, sites - 1),
        between_sites=np.sqrt(between),
        new_site=interval(variance + between, sites - 2),
    )


def between_site_variance(values: Floats, variances: Floats) -> float:
    """Paule and Mandel's: the one at which the sites differ just as much as is expected."""

    def excess(between: float) -> float:
        weights = 1 / (variances + between)
        strays = values - np.average(values, weights=weights)
        return float(weights @ strays**2) - (len(values) - 1)

    return 0.0 if excess(0) <= 0 else float(brentq(excess, 0, 2 * values.var(ddof=1)))

"""An artifact of format 1, as the arrays of format 2. The stored bytes never change.

It has no mixture and no cutoffs for gaps. Its imputer's copula serves as a mixture of one
component, and its cutoffs for gaps are set by theory, to err wide.
"""

from statistics import NormalDist

import numpy as np

from concilium.arrays import Floats, NamedArrays
from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.scoring.cutoffs import KNOWN_SHARES, class_codes
from concilium.diagnosis.scoring.imputation import KNOT_SCORES
from concilium.diagnosis.scoring.mixture import FAR
from concilium.diagnosis.scoring.novelty import category_shares
from concilium.tables.schema import Schema

_ALLOWANCE = 0.5  # In log odds, since one component averages over gaps less well than several.


def from_format_1(schema: Schema, recipe: Recipe, arrays: NamedArrays) -> NamedArrays:
    """The arrays that it lacks, and those of its stored cases that are answered as they were."""
    complete = ~np.isnan(arrays["probes/rows"]).any(axis=1)
    probes = {name: arrays[name][complete] for name in ("probes/rows", "probes/probabilities")}
    return _mixture(schema, arrays) | _cutoffs(schema, recipe, arrays) | probes


def _mixture(schema: Schema, arrays: NamedArrays) -> NamedArrays:
    quantiles = arrays["preprocessor/quantiles"]
    nominal = np.array([len(feature.categories or ()) > 2 for feature in schema.features])
    edges = np.r_[-FAR, (KNOT_SCORES[1:] + KNOT_SCORES[:-1]) / 2]
    values, cuts = np.empty(quantiles.shape), np.full((len(quantiles), len(edges) + 1), FAR)
    for j, knots in enumerate(quantiles):
        levels, first = np.unique(knots, return_index=True)
        starts = edges[first]
        # Of a category the imputer knows only the commonest value.
        if nominal[j] and (
            shares := category_shares(arrays["novelty/columns"], arrays["novelty/knots"], j)
        ):
            levels, below = np.array(list(shares)), np.cumsum(list(shares.values()))
            starts = np.array([-FAR, *map(NormalDist().inv_cdf, below[:-1] / below[-1])])
        values[j], cuts[j, : len(starts)] = levels[-1], starts
        values[j, : len(levels)] = levels
    return {
        "mixture/values": values,
        "mixture/nominal": nominal,
        "mixture/related": np.count_nonzero(arrays["preprocessor/loadings"], axis=1) > 0,
        "mixture/priors": np.ones(1),
        "mixture/cuts": cuts[None],
        "mixture/loadings": arrays["preprocessor/loadings"][None],
        "mixture/contrasts": np.zeros((1, len(quantiles))),
        "mixture/widths": np.zeros((1, len(quantiles))),
        "mixture/temper": np.array(1.0),
    }


def _cutoffs(schema: Schema, recipe: Recipe, arrays: NamedArrays) -> NamedArrays:
    shares, threshold = arrays["cutoffs/shares"], float(arrays["cutoffs/threshold"].reshape(()))
    floors = np.minimum(arrays["cutoffs/floors"], _lowest_floor(shares, recipe.coverage))
    if (point := recipe.operating_point) and not point.costs:
        ill = shares[class_codes(schema, recipe.flagged_classes(schema))].sum()
        if point.sensitivity:
            threshold = min(threshold, float(_lowest_floor(ill, point.aim)))
        else:
            threshold = max(threshold, float(1 - _lowest_floor(1 - ill, point.aim)))
    return {
        "cutoffs/gap_floors": np.repeat(floors[:, None], len(KNOWN_SHARES), axis=1),
        "cutoffs/gap_thresholds": np.full(len(KNOWN_SHARES), threshold),
    }


def _lowest_floor(shares: Floats, coverage: float) -> Floats:
    """The floor that holds however much is known, where the log likelihood ratio is normal.

    At a separation d, that ratio's quantile within a class is d²/2 - zd, and so at least -z²/2.
    """
    z = max(NormalDist().inv_cdf(coverage), 0)
    lowered = shares * np.exp(-z * z / 2 - _ALLOWANCE)
    return np.asarray(lowered / (lowered + 1 - shares))

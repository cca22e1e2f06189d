"""How many patients it takes to develop a model, by the three criteria of Riley and others.

They were derived for a logistic model of two classes, so each class is taken against the rest.
A more flexible method needs no fewer.
"""

import math
from collections.abc import Iterator, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from concilium.arrays import Ints
from concilium.tables.columns.spelling import counted
from concilium.tables.dataset import Dataset
from concilium.tables.identity import names_every_patient
from concilium.tables.schema import Feature, Notice

_SHRINKAGE = 0.9
_OPTIMISM = 0.05  # In Nagelkerke's R-squared.
_MARGIN = 0.05  # Of the 95% interval of the class's share.
# Before any fit, assume features that measure the disease well: half the greatest R-squared.
_HOPED_FOR = 0.5


class Criteria(NamedTuple):
    """Patients needed for each of three aims. A study needs the largest."""

    shrinkage: int
    """Coefficients need shrinking by a tenth at most."""
    optimism: int
    """The apparent R-squared overstates the true one by little."""
    overall_risk: int
    """The class's share is known to five points either way."""


def patients_needed(parameters: int, share: float, r_squared: float) -> Criteria:
    """For a class with this share, and a model with this Cox-Snell R-squared."""

    def for_shrinkage(factor: float) -> int:
        return math.ceil(parameters / ((factor - 1) * math.log(1 - r_squared / factor)))

    return Criteria(
        for_shrinkage(_SHRINKAGE),
        for_shrinkage(r_squared / (r_squared + _OPTIMISM * _greatest_r_squared(share))),
        math.ceil((1.96 / _MARGIN) ** 2 * share * (1 - share)),
    )


def r_squared_of(auroc: float, share: float) -> float:
    """Cox and Snell's, for a score that is normal, with one spread, within each class."""
    gap = math.sqrt(2) * NormalDist().inv_cdf(auroc)
    noise, weights = np.polynomial.hermite_e.hermegauss(64)
    evidence, prior = gap * noise + gap**2 / 2, math.log(share / (1 - share))
    ill, well = (np.logaddexp(0, -(evidence + side * prior)) for side in (1, -1))
    loss = np.average(share * ill + (1 - share) * well, weights=weights)
    return 1 - math.exp(2 * (loss - _entropy(share)))


def count_parameters(features: Sequence[Feature]) -> int:
    """One for a number, and one for each category after the first."""
    return sum(max(len(feature.categories or ()) - 1, 1) for feature in features)


def patients_by_class(dataset: Dataset) -> Ints:
    """(classes,): how many patients have a row of each class."""
    n_classes = len(dataset.schema.classes)
    pairs = np.unique(dataset.groups * n_classes + dataset.y)
    return np.bincount(pairs % n_classes, minlength=n_classes)


def few_patients(dataset: Dataset) -> Iterator[Notice]:
    """A warning, if the patients are too few even for a model that turns out well."""
    events, patients = patients_by_class(dataset), len(np.unique(dataset.groups))
    if np.count_nonzero(events) < 2:
        return
    parameters = count_parameters(dataset.schema.features)
    needed = max(
        max(patients_needed(parameters, share, _HOPED_FOR * _greatest_r_squared(share)))
        for share in events[events > 0] / events.sum()
    )
    if patients < needed:
        unit = "patient" if names_every_patient(dataset) else "different row"
        yield Notice(
            code="few_events",
            message=f"Few events: {counted(patients, unit)}, {events[events > 0].min():,} in the "
            f"rarest class. With {counted(parameters, 'parameter')}, Riley's criteria ask for "
            f"{needed:,} even if the features predict well. Expect wide intervals, and prefer "
            "fewer features.",
        )


def _entropy(share: float) -> float:
    return -share * math.log(share) - (1 - share) * math.log(1 - share)


def _greatest_r_squared(share: float) -> float:
    return 1 - math.exp(-2 * _entropy(share))

"""Whether recent cases still look like the training rows.

Every comparison is between two shares: of values up to a cut, of a category, of missing values, or
a class's mean probability. A signal drifts when some share has moved both by a margin that matters
and by far more than chance, since the test is repeated on every feature, all day.
"""

from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, Field

from concilium.arrays import Floats
from concilium.tables.dataset import Dataset
from concilium.tables.schema import Feature, Schema

LEAST_SHIFT = 0.1
# A G statistic this large arises by chance about once in 25 million comparisons.
LEAST_EVIDENCE = 30
# The short window notices a sudden change; the long one, a small one.
WINDOWS = (200, 2000)
_QUANTILES = np.linspace(0.05, 1, 20)


class Drift(BaseModel):
    shift: float = Field(description="The largest change in a share, from 0 to 1.")
    alarm: bool


class InputDrift(BaseModel):
    feature: str
    missing: float = Field(description="The share of recent cases with no value.")
    missing_in_training: float
    values: Drift
    missingness: Drift


class Profile(BaseModel):
    """One feature in the training rows. `shares` are of the rows that have a value."""

    missing: float
    cuts: list[float]
    shares: list[float]


class DriftReference(BaseModel):
    """A summary of the training rows, which travels with a version."""

    format: Literal[1] = 1
    patients: int
    profiles: list[Profile]
    class_shares: list[float]

    @classmethod
    def of(cls, dataset: Dataset, prevalence: list[float] | None = None) -> Self:
        """With a stated `prevalence`, rows are weighted to it, since cases will follow it."""
        seen = np.bincount(dataset.y, minlength=len(dataset.schema.classes)) / len(dataset.y)
        shares = seen if prevalence is None else np.array(prevalence)
        weights = shares[dataset.y] / seen[dataset.y]
        by_patient = np.bincount(dataset.groups, weights)
        return cls(
            # Kish's effective number: a patient with many rows is still one witness.
            patients=round(by_patient.sum() ** 2 / (by_patient**2).sum()),
            profiles=[
                _profile(feature, column, weights)
                for feature, column in zip(dataset.schema.features, dataset.X.T, strict=True)
            ],
            class_shares=shares.tolist(),
        )

    def suits(self, schema: Schema) -> bool:
        sizes = (len(self.profiles), len(self.class_shares))
        whole = all(len(profile.cuts) == len(profile.shares) for profile in self.profiles)
        return whole and sizes == (len(schema.features), len(schema.classes))

    def inputs(self, features: list[Feature], X: Floats) -> list[InputDrift]:
        """`X` holds one or more cases, newest first."""
        return list(map(self._input, features, self.profiles, X.T))

    def predictions(self, probabilities: Floats) -> Drift:
        """On familiar cases, a calibrated model's mean probabilities are the class shares."""
        return _drift(probabilities, self.class_shares, self.patients)

    def _input(self, feature: Feature, profile: Profile, column: Floats) -> InputDrift:
        missing = np.isnan(column)
        within = _within(feature, profile.cuts, column[~missing])
        return InputDrift(
            feature=feature.name,
            missing=missing.mean(),
            missing_in_training=profile.missing,
            values=_drift(within, profile.shares, self.patients * (1 - profile.missing)),
            missingness=_drift(missing[:, None] * 1.0, [profile.missing], self.patients),
        )


def _profile(feature: Feature, column: Floats, weights: Floats) -> Profile:
    known = ~np.isnan(column)
    values, missing = column[known], np.average(~known, weights=weights)
    if not known.any():
        return Profile(missing=1, cuts=[], shares=[])
    if feature.categories:
        # Rarer categories cannot lose a share that matters, and their gain is the others' loss.
        cuts = np.argsort(-np.bincount(values.astype(int)), kind="stable")[: len(_QUANTILES)]
    else:
        below_all = np.nextafter(values.min(), -np.inf)
        cuts = np.unique([below_all, *np.quantile(values, _QUANTILES)])
    shares = np.average(_within(feature, cuts.tolist(), values), axis=0, weights=weights[known])
    return Profile(missing=missing, cuts=cuts.tolist(), shares=shares.tolist())


def _within(feature: Feature, cuts: list[float], values: Floats) -> Floats:
    """(values, cuts): whether a value is that category, or is no greater than that cut."""
    compare = np.equal if feature.categories else np.less_equal
    return np.asarray(compare(values[:, None], np.array(cuts)), dtype=np.float64)


def _drift(indicators: Floats, expected: list[float], patients: float) -> Drift:
    if indicators.size == 0:
        return Drift(shift=0, alarm=False)
    before, findings = np.array(expected), []
    for window in WINDOWS:
        recent = indicators[:window]
        now = recent.mean(axis=0)
        pooled = (now * len(recent) + before * patients) / (len(recent) + patients)
        evidence = 2 * (len(recent) * _surprise(now, pooled) + patients * _surprise(before, pooled))
        shifts = np.abs(now - before)
        alarm = ((shifts >= LEAST_SHIFT) & (evidence >= LEAST_EVIDENCE)).any()
        findings.append(Drift(shift=shifts.max(), alarm=bool(alarm)))
    return next((finding for finding in findings if finding.alarm), findings[-1])


def _surprise(share: Floats, expected: Floats) -> Floats:
    """The Kullback-Leibler divergence between two yes-or-no distributions."""
    p, q = np.clip([share, expected], 1e-12, 1 - 1e-12)
    return np.asarray(p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q)))

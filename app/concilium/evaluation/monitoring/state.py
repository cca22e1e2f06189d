"""What is known about a version in use, as it is sent."""

from datetime import date, datetime

import numpy as np
from pydantic import BaseModel, Field

from concilium.arrays import Floats
from concilium.evaluation.monitoring.drift import Drift, InputDrift
from concilium.evaluation.monitoring.harm import LiveRate, Tally, sentences
from concilium.evaluation.results import CalibrationBin, Comparison, Metrics
from concilium.evaluation.statistics.bootstrap import Bootstrap, estimates
from concilium.evaluation.statistics.calibration import calibration_curve
from concilium.evaluation.statistics.metrics import measure
from concilium.tables.dataset import Dataset


class Day(BaseModel):
    day: date = Field(description="In UTC.")
    answers: int
    needing_review: int


class ClassVolume(BaseModel):
    """Confirmed cases are no random sample: compare `confirmed_share` between classes."""

    name: str
    predicted: int
    confirmed: int = Field(description="Of the answers that predicted it, those with an outcome.")
    confirmed_share: float | None


class Performance(BaseModel):
    """On confirmed cases."""

    cases: int
    metrics: Metrics
    calibration: dict[str, list[CalibrationBin]]

    @classmethod
    def of(cls, confirmed: Dataset, probabilities: Floats) -> "Performance":
        sample, classes = (
            Bootstrap.of(confirmed.y, confirmed.groups, seed=0),
            confirmed.schema.classes,
        )
        return cls(
            cases=len(confirmed.y),
            metrics=estimates(measure(sample, probabilities)),
            calibration={
                classes[k]: calibration_curve(sample, confirmed.y == k, probabilities[:, k])
                for k in np.unique(confirmed.y)
            },
        )


class ContextGroup(BaseModel):
    """The cases with one value in a context column, such as one site's."""

    column: str
    name: str
    recent_cases: int
    tallies: list[Tally] = Field(description="Empty if none of them was confirmed.")


class Harm(BaseModel):
    """What confirmed cases say of the answers, allowing for who gets confirmed."""

    tallies: list[Tally] = Field([], description="Observed against expected.")
    flag: dict[str, LiveRate] = Field({}, description="Sensitivity, specificity, ppv and npv.")
    coverage: dict[str, LiveRate] = Field({}, description="Of the prediction sets, by class.")


class Shadow(BaseModel):
    """Another version's answers to the same cases. No caller sees them."""

    version: int
    cases: int
    refused: int = Field(description="Cases that it could not have answered.")
    agreement: float | None = Field(description="The share with the same prediction.")
    comparison: Comparison | None = Field(description="On confirmed cases that neither trained on.")


class Monitoring(BaseModel):
    model: str
    version: int
    since: datetime
    alarms: list[str]
    answers: int
    review_rate: float | None
    days: list[Day]
    classes: list[ClassVolume]
    recent_cases: int = Field(description="The latest cases, one a patient, that drift is from.")
    inputs: list[InputDrift]
    predictions: Drift | None
    performance: Performance | None
    harm: Harm
    groups: list[ContextGroup] = Field(
        description="By site, and by each other category of context."
    )
    confirmed_in_training: int = Field(
        description="Cases left out of the live figures: the version learned from them, or from "
        "their patients."
    )
    shadow: Shadow | None


def alarms(
    inputs: list[InputDrift],
    predictions: Drift | None,
    performance: Performance | None,
    expected: Metrics,
    harm: Harm,
    groups: list[ContextGroup],
) -> list[str]:
    """Each in a sentence, harm before drift. `expected` is from the version's report."""
    found = list(sentences(harm.tallies, harm.flag, harm.coverage))
    if not any(tally.alarm for tally in harm.tallies):
        for group in groups:
            found += sentences(group.tallies, {}, {}, f" with {group.column} '{group.name}'")
    live = performance.metrics if performance else {}
    if "auroc" in live and "auroc" in expected and live["auroc"].high < expected["auroc"].low:
        found.append("On confirmed cases, AUROC is clearly below that of the version's report.")
    for each in inputs:
        if each.values.alarm:
            found.append(f"The values of '{each.feature}' have shifted. Check its unit and source.")
        if each.missingness.alarm:
            found.append(f"How often '{each.feature}' is missing has changed.")
    if predictions and predictions.alarm:
        found.append("The mix of predicted classes has shifted.")
    return found

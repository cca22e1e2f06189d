"""The report as it is stored and sent. A figure that the rows cannot give is null, never NaN."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class Result(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Estimate(Result):
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float


Metrics = dict[str, Estimate]
"""By name. A metric that the rows cannot give (AUROC on one class, say) is left out."""


class Design(Result):
    """Which rows the figures come from."""

    kind: Literal["cross_validation", "external"]
    rows: int
    patients: int = Field(description="The units that intervals resample")
    patients_declared: bool = Field(description="If not, rows with equal features are one patient")
    folds: int | None = None
    overlap: int | None = Field(
        None, description="External rows left out for being in the training set too"
    )
    prevalence: dict[str, float] | None = Field(
        None, description="Shares that rows are weighted to"
    )


class Caution(Result):
    code: str
    message: str


class Rates(Result):
    sensitivity: Estimate | None
    specificity: Estimate | None
    ppv: Estimate | None
    npv: Estimate | None


class CalibrationBin(Result):
    rows: int
    predicted: float
    observed: Estimate


class ClassReport(Rates):
    """One class against the rest. Its rates are those of the most probable class."""

    name: str
    rows: int
    predicted: int = Field(description="Rows for which it is the most probable class")
    share: Estimate
    expected_share: float = Field(description="Its mean probability")
    auroc: Estimate | None
    calibration_slope: Estimate | None
    calibration: list[CalibrationBin]
    roc: list[tuple[float, float]] = Field(description="Points (1 - specificity, sensitivity)")


class OperatingPointReport(Rates):
    classes: list[str] = Field(description="The classes that a flag is meant to catch")
    flagged: Estimate


class DecisionCurve(Result):
    """Net benefit of acting when the summed probability of `classes` reaches each threshold."""

    classes: list[str]
    thresholds: list[float]
    model: list[Estimate]
    treat_all: list[float]
    baseline: list[float] | None


class SetFigures(Result):
    coverage: Estimate
    mean_size: float


class SetReport(SetFigures):
    promised: float | None
    single: float = Field(description="The share of sets that hold one class")
    classes: dict[str, SetFigures]


class Group(Result):
    name: str
    rows: int
    classes: dict[str, int]
    metrics: Metrics


class Subgroups(Result):
    column: str
    groups: list[Group]


class Importance(Result):
    """Rise in log loss when the feature is shuffled: the mean and range over folds."""

    feature: str
    value: float
    least: float
    most: float


class Baseline(Result):
    """A plain logistic model on the same rows."""

    metrics: Metrics
    differences: Metrics = Field(description="The model minus the logistic one, paired by patient")


class Report(Result):
    format: Literal[1] = 1
    summary: list[str] = []
    warnings: list[Caution] = []
    design: Design
    metrics: Metrics
    classes: list[ClassReport] = []
    confusion: list[list[int]] = Field([], description="Rows by true class, then predicted class")
    operating_point: OperatingPointReport | None = None
    decision_curves: list[DecisionCurve] = []
    sets: SetReport | None = None
    subgroups: list[Subgroups] = []
    importance: list[Importance] = []
    diversity: dict[str, float | None] | None = None
    baseline: Baseline | None = None
    notes: list[str] = []


Verdict = Literal["better", "worse", "unclear"]


class Entry(Result):
    name: str
    metrics: Metrics
    differences: Metrics = Field(description="This entry minus the first, paired by patient")
    verdict: Verdict | None = Field(description="On log loss, against the first entry")


class Comparison(Result):
    format: Literal[1] = 1
    summary: list[str]
    rows: int
    patients: int
    entries: list[Entry]

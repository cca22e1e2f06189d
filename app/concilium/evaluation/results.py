"""The report as it is stored and sent. A figure that the rows cannot give is null, never NaN."""

from collections.abc import Sequence
from html import escape
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

DesignName = Literal["site", "time", "random"]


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
    validation: DesignName | None = Field(None, description="What cross-validation held out")
    since: str | None = Field(None, description="By time: the first date that was tested")
    returning: int | None = Field(
        0,
        description="Rows of `overlap` that are other visits of the training set's patients; "
        "null unless both tables name their patients",
    )

    @property
    def units(self) -> str:
        """What `patients` counts, in a word that claims no more than is known."""
        return "patients" if self.patients_declared else "different rows"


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
    patients: int | None = None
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
    compared: bool = Field(False, description="Whether two groups are large enough to show a gap")


class Gap(Result):
    """Two groups that the model clearly does not serve alike."""

    column: str
    metric: str
    worse: str
    better: str
    figures: tuple[Estimate, Estimate] = Field(description="The worse group's, then the better's")


class Site(Result):
    site: str
    rows: int
    classes: dict[str, int]
    metrics: Metrics


class Spread(Result):
    """One metric over the sites, by a random-effects meta-analysis."""

    sites: int
    mean: Estimate
    between_sites: float = Field(
        description="The standard deviation: of an AUROC's logit, of a ratio's logarithm"
    )
    new_site: Estimate = Field(description="The mean, with the range of 95% of new sites")


class ScoreReport(Result):
    """An existing score beside the model. A difference is the model's figure minus the score's."""

    name: str
    rows: int = Field(description="Those that have the score; both are judged on these")
    classes: list[str] = Field(description="The classes that both are meant to catch")
    rises_with_risk: bool | None = Field(description="Null for categories")
    sensitivity: float = Field(description="Where `specificity` is compared")
    threshold: float = Field(description="Where `net_benefit` is compared")
    model: Metrics
    score: Metrics
    differences: Metrics
    curve: DecisionCurve = Field(description="Its `baseline` is the score's net benefit")


class ClassSize(Result):
    """The patients that Riley's three criteria ask for, for one class against the rest."""

    name: str
    events: int = Field(description="Patients of this class")
    auroc: float = Field(description="What the criteria assume")
    shrinkage: int
    optimism: int
    overall_risk: int


class SampleSize(Result):
    patients: int
    parameters: int
    needed: int
    classes: list[ClassSize]


class TestCount(Result):
    """A logistic model on so many tests, chosen anew in every fold."""

    tests: int
    metrics: Metrics
    extra_loss: Estimate = Field(description="Its log loss minus that with every test")


class RankedTest(Result):
    test: str
    folds: float = Field(description="The share of folds that chose it among the same number")


class FewerTests(Result):
    counts: list[TestCount] = Field(description="The last has every test")
    gain: float = Field(description="The log loss of the class rates, minus that with every test")
    enough: int = Field(description="The fewest that keep nearly all of that gain")
    used: int = Field(description="The tests that the model itself reads")
    best: list[RankedTest] = Field(description="The model's tests, or else the first `enough`")


class WithheldReport(Result):
    """The model's answers when its most telling tests are not known."""

    tests: int = Field(description="How many were withheld")
    of: int
    rows: int
    metrics: Metrics = Field(description="Log loss and AUROC, and any flag's rates")
    sets: SetReport


class OddsRatio(Result):
    """Against the feature's reference value, with the other features unchanged."""

    at: float | str
    ratio: Estimate


class Effect(Result):
    """What one feature of a logistic model does to the odds of one class against another."""

    feature: str
    outcome: str
    against: str
    reference: float | str = Field(description="The lower quartile, or the commonest category")
    contrasts: list[OddsRatio] = Field(description="The upper quartile, or each other category")
    curve: list[OddsRatio] = Field(description="Across a number's range")


class Importance(Result):
    """Rise in log loss when the feature is shuffled: the mean and range over folds."""

    feature: str
    value: float
    least: float
    most: float


class Baseline(Result):
    """Other probabilities for the same rows."""

    metrics: Metrics
    differences: Metrics = Field(description="The model's minus these, paired by patient")


class Finding(Result):
    """The verdict on one of a committee's questions. `yes` is always the welcome answer."""

    topic: str
    question: str
    answer: Literal["yes", "no", "unclear", "untested"]
    sentence: str


class Report(Result):
    format: Literal[1] = 1
    summary: list[str] = []
    verdicts: list[Finding] = []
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
    baseline: Baseline | None = Field(None, description="The method `logistic`")
    random: Baseline | None = Field(
        None, description="Beside a stricter design: random folds, with `metrics` on every row"
    )
    original: Baseline | None = Field(None, description="The model before its recalibration")
    event_classes: list[str] = Field([], description="What `observed_to_expected` counts")
    sites: list[Site] = []
    spread: dict[str, Spread] = Field({}, description="By metric; it takes three sites")
    scores: list[ScoreReport] = []
    gaps: list[Gap] = []
    sample_size: SampleSize | None = None
    fewer_tests: FewerTests | None = None
    withheld: list[WithheldReport] = []
    effects: list[Effect] = []
    notes: list[str] = []

    def __repr__(self) -> str:
        figures = (
            f"{name}={found.value:.3f} ({found.low:.3f} to {found.high:.3f})"
            for name in ("auroc", "log_loss")
            if (found := self.metrics.get(name))
        )
        design, codes = self.design, [warning.code for warning in self.warnings]
        about = f"{design.validation or design.kind}, {design.rows:,} rows"
        return f"<Report: {about}, {', '.join(figures)}, warnings={codes}>"

    def __str__(self) -> str:
        return "\n".join(self.summary)

    def _repr_html_(self) -> str:
        """The first page, for a notebook. `reports.document.render_for_notebook` has the rest."""
        judged = [(found.question, found.answer, found.sentence) for found in self.verdicts]
        said = {sentence for *_, sentence in judged}
        figures = [(name, *(f"{x:.3f}" for _, x in found)) for name, found in self.metrics.items()]
        warnings = [
            (found.code, found.message) for found in self.warnings if found.message not in said
        ]
        return "".join(
            [
                *(
                    f"<p>{escape(sentence)}</p>"
                    for sentence in self.summary
                    if sentence not in said
                ),
                _html_table(("Question", "Verdict", "Evidence"), judged),
                _html_table(("Metric", "Value", "95% from", "to"), figures),
                _html_table(("Warning", ""), warnings + [("note", note) for note in self.notes]),
            ]
        )


def _html_table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return "".join(f'<{tag} style="text-align: left">{escape(c)}</{tag}>' for c in cells)

    lines = [line("th", head), *(line("td", row) for row in rows)]
    return f"<table><tr>{'</tr><tr>'.join(lines)}</tr></table>" if rows else ""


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
    validation: DesignName | None = Field(None, description="What was held out, if it is known")

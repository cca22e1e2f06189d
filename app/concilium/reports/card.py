"""What a model card is made from: what people write, and what the system knows."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from concilium.diagnosis.recipe import Recipe
from concilium.evaluation.report.wording import number_range
from concilium.evaluation.results import Caution, Design, Metrics, Report
from concilium.tables.schema import Notice, Schema

Prose = Annotated[str, StringConstraints(strip_whitespace=True, max_length=5000)]

_FAILINGS = {"miscalibrated", "prevalence_differs", "under_covered", "worse_than_score"}
_DOUBTS = {"no_better_than_chance", "no_auroc", "small_class", "absent_class"}


def _asks(title: str, question: str) -> Any:
    return Field("", title=title, description=question)


class CardText(BaseModel):
    """What only people can say. An empty field shows on the card as not yet written."""

    model_config = ConfigDict(extra="forbid")

    developer: Prose = _asks("Developer", "Who built the model, and how can they be reached?")
    funding: Prose = _asks(
        "Funding and interests", "Who paid for the work? Is there a conflict of interest?"
    )
    outcome: Prose = _asks(
        "Reference diagnosis", "How and when was each patient's class established?"
    )
    intended_use: Prose = _asks(
        "Intended use", "Which decision does it support, and at which point of care?"
    )
    population: Prose = _asks("Intended patients", "Whom is it for, and in which setting?")
    users: Prose = _asks("Intended users", "Who reads its answers, and what must they know?")
    role: Prose = _asks(
        "Role in the decision", "Does it inform, add to or replace clinical judgement?"
    )
    out_of_scope: Prose = _asks(
        "Do not use for", "For which tasks, settings or patients is it unfit?"
    )
    limits: Prose = _asks("Known risks and limits", "What can go wrong, and for whom?")
    data_source: Prose = _asks(
        "Source of the data", "Where and between which dates were the rows collected?"
    )
    eligibility: Prose = _asks(
        "Eligibility", "Which patients were included, and which were left out?"
    )
    measurement: Prose = _asks(
        "Measurement", "Why these features, and how and when is each measured?"
    )
    relevance: Prose = _asks(
        "Relevance", "How well do these patients stand for those it will be used on?"
    )
    ethics: Prose = _asks(
        "Ethics and involvement", "Who approved this use of data? Were patients consulted?"
    )
    availability: Prose = _asks(
        "Protocol, data and code", "Was the study registered? What can others obtain?"
    )
    fairness: Prose = _asks(
        "Approach to fairness", "Which inequalities are known, and what was done about bias?"
    )
    external_validation: Prose = _asks(
        "Tests elsewhere", "Who tested it, how, and on which other patients?"
    )
    evidence: Prose = _asks(
        "Effect on outcomes", "Has its use been shown to help patients? Give references."
    )
    monitoring: Prose = _asks(
        "Monitoring", "How and how often are validity and fairness checked in use?"
    )
    local_results: Prose = _asks(
        "Results in local use", "How valid and how fair has it proved here?"
    )
    updates: Prose = _asks("Updates", "When is it retrained, and who corrects a fault, how soon?")

    @property
    def unwritten(self) -> list[str]:
        return [name for name, written in self if not written]


class Change(BaseModel):
    """One thing that was done to a model after its training, and that made a new version."""

    kind: Literal["restated", "recalibrated", "imported"]
    model: str | None = Field(None, description="What it was made from, if that was recorded")
    version: int | None = None
    dataset: str | None = Field(None, description="What it was recalibrated on")
    dataset_version: int | None = None
    at: datetime
    by: str

    @property
    def sentence(self) -> str:
        """The change in words, for a report or a list."""
        how = {
            "restated": "Restated at another prevalence",
            "recalibrated": f"Recalibrated on {self.dataset}, version {self.dataset_version},",
            "imported": "Imported",
        }
        source = f" from {self.model}, version {self.version}," if self.model else ""
        return f"{how[self.kind]}{source} on {self.at.date()} by {self.by}."


class Validation(BaseModel):
    """A version's test on another dataset, in brief."""

    job: str | None = Field(None, description="It names the whole report")
    dataset: str
    dataset_version: int
    at: datetime
    by: str
    design: Design
    metrics: Metrics
    warnings: list[Caution]

    @classmethod
    def of(cls, report: Report, **about: Any) -> Self:
        """`about` holds the fields that a report does not know."""
        return cls(design=report.design, metrics=report.metrics, warnings=report.warnings, **about)

    @property
    def answer(self) -> Literal["yes", "no", "unclear"]:
        """Whether the model held on that dataset, as far as its warnings say."""
        codes = {warning.code for warning in self.warnings}
        return "no" if codes & _FAILINGS else "unclear" if codes & _DOUBTS else "yes"

    @property
    def sentence(self) -> str:
        """Its leading figures in words, and the first way in which the model failed."""
        failings = [found.message for found in self.warnings if found.code in _FAILINGS]
        labels = {
            "auroc": "AUROC",
            "calibration_slope": "calibration slope",
            "log_loss": "log loss",
        }
        figures = (
            f"{label} {number_range(self.metrics[name])}"
            for name, label in labels.items()
            if name in self.metrics
        )
        return (
            f"On {self.design.rows:,} rows of {self.dataset}, version {self.dataset_version}, "
            f"tested on {self.at.date()}: {', '.join(figures)}. {''.join(failings[:1])}"
        ).strip()


class VersionFacts(BaseModel):
    """A stored version. `dataset`, `created_at` and `created_by` are those of its training."""

    model: str
    version: int
    recipe: Recipe
    dataset: str
    dataset_version: int
    dataset_digest: str
    dataset_schema: Schema
    dataset_warnings: list[Notice] = []
    libraries: dict[str, str] = {}
    created_at: datetime | None = Field(description="Null if an import did not record it")
    created_by: str | None
    artifact_digest: str | None = None
    holds_rows: bool = False
    provenance: list[Change] = Field([], description="Oldest first; empty if it is as trained")
    validations: list[Validation] = []
    evaluated_on: str | None = Field(None, description="The dataset of an external report")

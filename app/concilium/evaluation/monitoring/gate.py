"""The rules by which a new version may replace the served one without a person's say."""

from typing import Self

from pydantic import BaseModel, Field

from concilium.evaluation.results import Comparison, Estimate, Metrics

# Two fits of one recipe on the same population differ by this much in log loss through chance.
NOISE, NOISE_SHARE = 0.02, 0.1
# A difference that is certain and smaller than this is of no consequence.
TRIFLE = 0.005


class PairedLoss(BaseModel):
    """Both models' log loss on one set of rows."""

    name: str
    rows: int
    served: Estimate
    candidate: Estimate
    difference: Estimate = Field(description="Candidate minus served; below 0 is better.")

    @classmethod
    def of(cls, name: str, comparison: Comparison) -> Self:
        served, candidate = comparison.entries
        return cls(
            name=name,
            rows=comparison.rows,
            served=served.metrics["log_loss"],
            candidate=candidate.metrics["log_loss"],
            difference=candidate.differences["log_loss"],
        )


class Gate(BaseModel):
    passed: bool
    reasons: list[str]
    against: int = Field(description="The version that was served.")
    panels: list[PairedLoss]
    tolerance: float = Field(TRIFLE, description="A certain rise in log loss that still passes.")
    notes: list[str] = []

    @classmethod
    def judge(
        cls, against: int, panels: list[PairedLoss], candidate: Metrics, objections: list[str]
    ) -> Self:
        """`candidate` is from its own report."""
        # Where the served version is weak, a model of pure noise is hardly worse in log loss.
        objections = [*objections, *_worse(panels), *no_better_than_chance(candidate)]
        reasons = objections or [*map(_finding, panels), "Callers' requests stay valid."]
        return cls(passed=not objections, reasons=reasons, against=against, panels=panels)


def no_better_than_chance(metrics: Metrics) -> list[str]:
    """An objection, if a version's own report allows that it knows nothing."""
    if "auroc" in metrics and metrics["auroc"].low <= 0.5:
        return ["It is not clearly better than chance: its AUROC may be 0.5."]
    return []


def _finding(panel: PairedLoss) -> str:
    if panel.difference.low > 0:
        return f"Worse, but perhaps by less than the tolerance of {TRIFLE}, on {_describe(panel)}"
    return f"No worse, to a tolerance of {TRIFLE}, on {_describe(panel)}"


def _worse(panels: list[PairedLoss]) -> list[str]:
    if not panels:
        return ["No rows allow a fair comparison with the served version."]
    if clearly := [panel for panel in panels if panel.difference.low > TRIFLE]:
        return [f"Worse on {_describe(panel)}" for panel in clearly]
    # On few rows nothing is clear, and that must not let a much worse model through.
    rows = sum(panel.rows for panel in panels)
    served = sum(panel.rows * panel.served.value for panel in panels) / rows
    rise = sum(panel.rows * panel.difference.value for panel in panels) / rows
    if rise > NOISE + NOISE_SHARE * served:
        return [f"Probably worse: over all {rows:,} rows, log loss rises by {rise:.3f}."]
    return []


def _describe(panel: PairedLoss) -> str:
    low, high = panel.difference.low, panel.difference.high
    return (
        f"the {panel.rows:,} {panel.name}: log loss {panel.candidate.value:.3f} against "
        f"{panel.served.value:.3f} (difference {low:+.3f} to {high:+.3f})."
    )

"""An answer together with what it was made from, and the words that both outputs share."""

from collections.abc import Container
from typing import NamedTuple

from concilium.diagnosis.answer import Recorded
from concilium.ehr.bindings import Bindings
from concilium.ehr.record.chart import Inputs
from concilium.tables.schema import Schema

MODEL_SYSTEM = "urn:concilium:model"
MOST_TESTS_SHOWN = 3


class Assessment(NamedTuple):
    answer: Recorded
    inputs: Inputs
    bindings: Bindings
    schema: Schema

    @property
    def title(self) -> str:
        return self.bindings.title or self.answer["model"]

    @property
    def source(self) -> str:
        return f"Concilium model {self.answer['model']}, version {self.answer['version']}"

    @property
    def agreement(self) -> str:
        share, prediction = self.answer["agreement"], self.answer["prediction"]
        return f"Agreement: {share:.0%} of the members voted for {prediction}."

    @property
    def is_abnormal(self) -> bool:
        """Whether the most probable class is. With no normal class, nothing is abnormal."""
        return bool(self.schema.normal) and self.answer["prediction"] not in self.schema.normal

    @property
    def verdict(self) -> str | None:
        """The risk and the flag, and why the flag may go against the most probable class."""
        parts = [f"Risk: {percent(self.answer['risk'])}."] if "risk" in self.answer else []
        if (flag := self.answer.get("flag")) is not None:
            parts.append(f"{'Flagged' if flag else 'Not flagged'} at the model's alert threshold.")
            if flag != self.is_abnormal:
                aim = "low, to miss few cases" if flag else "high, to raise few false alarms"
                parts.append(f"That threshold is set {aim}.")
        return " ".join(parts) or None

    @property
    def advice(self) -> list[str]:
        """Which test to order next, then what each of the most useful could change."""
        if "next_step" not in self.answer:
            return []
        useful = [test["message"] for test in self.answer["next_tests"] if test["worthwhile"]]
        return [self.answer["next_step"], *useful[:MOST_TESTS_SHOWN]]

    def cautions(self, but: Container[str] = ()) -> list[str]:
        """The reasons for review, then the warnings other than those of these codes."""
        reasons = [f"Review needed: {reason}." for reason in self.answer["review"]["reasons"]]
        return reasons + [
            warning["message"]
            for warning in self.answer["warnings"]
            # Its reason for review says the same.
            if warning["code"] != "newer_result_passed_over" and warning["code"] not in but
        ]


def percent(share: float, places: int = 1) -> str:
    """Rounding never makes a probability look certain."""
    least = 10.0 ** -(places + 2)
    if share < least:
        return f"under {least:.{places}%}"
    return f"over {1 - least:.{places}%}" if share > 1 - least else f"{share:.{places}%}"

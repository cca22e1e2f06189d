"""An answer together with what it was made from, and the words that both outputs share."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from concilium.diagnosis.answer import Recorded
from concilium.ehr.bindings import Bindings
from concilium.ehr.record.chart import Inputs
from concilium.tables.schema import Schema

MODEL_SYSTEM = "urn:concilium:model"
MOST_TESTS_SHOWN = 3


class Assessment(NamedTuple):
    """`flagged_classes` are those that the model's flag is meant to catch."""

    answer: Recorded
    inputs: Inputs
    bindings: Bindings
    schema: Schema
    flagged_classes: Sequence[str]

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
    def flagged_share(self) -> float:
        """The probability that the flag is judged by."""
        return sum(self.answer["probabilities"][label] for label in self.flagged_classes)

    @property
    def verdict(self) -> str | None:
        """The risk and the flag, with the threshold that explains it."""
        answer = self.answer
        parts = [f"Risk: {percent(answer['risk'])}."] if "risk" in answer else []
        if "flag" in answer:
            state = "Flagged" if answer["flag"] else "Not flagged"
            parts.append(f"{state}: the model alerts above {percent(answer['flag_threshold'])}.")
            if {*self.flagged_classes} != {*self.schema.classes} - {*self.schema.normal}:
                caught = " or ".join(self.flagged_classes)
                parts.append(f"That is for {caught} alone, at {percent(self.flagged_share)} here.")
        return " ".join(parts) or None

    @property
    def advice(self) -> list[str]:
        """Which tests to order next. None while a newer result might overturn the answer."""
        if "next_step" not in self.answer or self.inputs.passed_over:
            return []
        useful = [test for test in self.answer["next_tests"] if test["worthwhile"]]
        return [
            self.answer["next_step"],
            *(f"Or: {test['test']}. {test['message']}" for test in useful[1:MOST_TESTS_SHOWN]),
        ]

    def cautions(self, but: Container[str] = ()) -> list[str]:
        """The reasons for review, then the warnings other than those of these codes."""
        reasons = "; ".join(self.answer["review"]["reasons"])
        return [f"Review needed: {reasons}."] * bool(reasons) + [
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

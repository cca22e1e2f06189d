"""An answer together with what it was made from, and the words that both outputs share."""

import re
from typing import NamedTuple

from concilium.diagnosis.answer import Recorded
from concilium.ehr.bindings import Bindings
from concilium.ehr.chart import Inputs
from concilium.tables.schema import Schema

# Letters and digits, joined by marks that neither Markdown nor an autolinker acts on.
_PLAIN_WORD = re.compile(
    r"""[('"]*[^\W_]+(?:(?:[-_/',+%]|(?<=\d)[.:](?=\d))[^\W_]+)*[%'").,:;]*|[-/%]"""
)


class Assessment(NamedTuple):
    answer: Recorded
    inputs: Inputs
    bindings: Bindings
    schema: Schema

    @property
    def title(self) -> str:
        return self.bindings.title or str(self.answer["model"])

    @property
    def source(self) -> str:
        return f"Concilium model {self.answer['model']}, version {self.answer['version']}"

    @property
    def agreement(self) -> str:
        share, prediction = self.answer["agreement"], self.answer["prediction"]
        return f"Agreement: {share:.0%} of the members voted for {prediction}."

    @property
    def verdict(self) -> str | None:
        """The risk and the flag, for a model that has them."""
        parts = [f"Risk: {percent(self.answer['risk'])}."] if "risk" in self.answer else []
        if "flag" in self.answer:
            flagged = "Flagged" if self.answer["flag"] else "Not flagged"
            parts.append(f"{flagged} at the model's operating point.")
        return " ".join(parts) or None

    @property
    def cautions(self) -> list[str]:
        reasons = [f"Review needed: {reason}." for reason in self.answer["review"]["reasons"]]
        return reasons + [warning["message"] for warning in self.answer["warnings"]]


def percent(share: float, places: int = 1) -> str:
    """Rounding never makes a probability look certain."""
    least = 10.0 ** -(places + 2)
    if share < least:
        return f"under {least:.{places}%}"
    return f"over {1 - least:.{places}%}" if share > 1 - least else f"{share:.{places}%}"


def as_text(text: str) -> str:
    """Markdown that shows `text` on one line, and makes no link, image or HTML of it.

    Backslashes would not do: GitHub's dialect links an address even when it is escaped.
    """
    return " ".join(
        word if _PLAIN_WORD.fullmatch(word) else f"`{word}`"
        for word in text.replace("`", "'").split()
    )

"""Why a person should look at an answer before acting on it."""

from collections.abc import Sequence
from typing import NamedTuple

from concilium.arrays import Floats
from concilium.diagnosis.answer import NeedForReview, ReasonCode
from concilium.tables.columns.spelling import listing
from concilium.tables.schema import Notice, Schema


class Reason(NamedTuple):
    code: ReasonCode
    text: str

    def about(self, features: list[str]) -> "Reason":
        return Reason(self.code, f"{self.text}: {listing(features)}")


SEVERAL = Reason("several_plausible", "more than one diagnosis remains plausible")
OVERRULED = Reason("overruled", "the prediction differs from the members' majority")
DIVIDED = Reason("divided", "the members are divided")
UNUSUAL = Reason("unusual", "this combination of values is unlike the training rows")
MISSING = Reason("important_missing", "an important value is missing")
OUT_OF_RANGE = Reason("out_of_range", "a value is far outside the training range")
PASSED_OVER = Reason("newer_result_passed_over", "a newer result could not be used")

_CLEAR_MAJORITY = 0.6
# One missing value matters once the model's reliance on it reaches either of these.
_MUCH_RELIANCE = 0.05
_SHARE_OF_LEADING = 1 / 3
# Several lesser ones matter once they carry this share of all reliance.
_SHARE_OF_ALL = 1 / 3


class Reviewer:
    def __init__(self, schema: Schema, reliance: Floats) -> None:
        names = [feature.name for feature in schema.features]
        self._reliance = dict(zip(names, reliance.tolist(), strict=True))
        self._much = min(_MUCH_RELIANCE, _SHARE_OF_LEADING * float(reliance.max()))
        self._much_in_all = _SHARE_OF_ALL * float(reliance.sum())

    def of_values(self, notices: Sequence[Notice]) -> list[Reason]:
        reasons = []
        if important := self._important(_named(notices, "missing")):
            reasons.append(MISSING.about(important))
        for reason in (OUT_OF_RANGE, PASSED_OVER):  # A warning of the same code calls for each.
            if names := _named(notices, reason.code):
                reasons.append(reason.about(names))
        return reasons

    def _important(self, missing: list[str]) -> list[str]:
        reliance = self._reliance
        least = 0 if sum(map(reliance.__getitem__, missing)) > self._much_in_all else self._much
        return sorted((n for n in missing if reliance[n] > least), key=lambda n: -reliance[n])


def review(reasons: list[Reason]) -> NeedForReview:
    if not reasons:
        return {"needed": False, "reasons": [], "codes": []}
    return {
        "needed": True,
        "reasons": [reason.text for reason in reasons],
        "codes": [reason.code for reason in reasons],
    }


def of_votes(tally: list[int], predicted: int) -> list[Reason]:
    """`tally` is how many members voted for each class."""
    most = max(tally)
    reasons = [OVERRULED] if tally[predicted] < most else []
    if most < _CLEAR_MAJORITY * sum(tally):
        reasons.append(DIVIDED)
    return reasons


def _named(notices: Sequence[Notice], code: str) -> list[str]:
    return [notice.feature for notice in notices if notice.code == code and notice.feature]

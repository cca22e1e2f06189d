"""A recorded answer and the work-up that led to it, arranged for their pictures."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from concilium.diagnosis.answer import Answer, CaseWarning, Explanation, ReasonCode
from concilium.services.records.audit import PredictionRecord
from concilium.tables.schema import Feature

_MOST_CONTRIBUTIONS = 10
_MOST_FOLLOWED = 4
_CHECKS: dict[str, set[ReasonCode]] = {
    "Rival diagnoses": {"several_plausible"},
    "Agreement": {"overruled", "divided"},
    "Important values": {"important_missing"},
    "Value ranges": {"out_of_range"},
    "Pattern of values": {"unusual"},
}


class Value(NamedTuple):
    name: str
    value: object
    feature: Feature | None  # None once its version is deleted
    warnings: list[str]  # their codes


class Step(NamedTuple):
    """One bar of the way from the typical case's probability to this case's."""

    feature: str | None  # None for all the remaining features together
    start: float
    end: float


class Picture(NamedTuple):
    answer: Answer
    ranked: list[tuple[str, float]]
    checks: dict[str, bool]  # whether each gave a reason for review
    values: dict[str, Value]
    steps: list[Step]
    relief: dict[str, float]  # by test: the share of the doubt that it is expected to remove


class Stage(NamedTuple):
    """One answer of a work-up."""

    answer: Answer
    news: dict[str, Any]  # the values that differ from the stage before


class WorkUp(NamedTuple):
    classes: list[str]  # those worth following, the most probable now first
    stages: list[Stage]


def work_up(records: Sequence[PredictionRecord]) -> WorkUp:
    """`records` are answers of one version to one case, oldest first."""
    earlier = [{}, *(record.features for record in records)]
    stages = [
        Stage(now.answer, {n: value for n, value in now.features.items() if value != was.get(n)})
        for was, now in zip(earlier, records, strict=False)
    ]
    shares = [record.answer["probabilities"] for record in records]
    highest = sorted(shares[-1], key=lambda label: -max(each[label] for each in shares))
    followed = list(dict.fromkeys([records[-1].prediction, *highest]))[:_MOST_FOLLOWED]
    return WorkUp(sorted(followed, key=lambda label: -shares[-1][label]), stages)


def picture(answer: Answer, given: dict[str, Any], features: Sequence[Feature]) -> Picture:
    """`features` is empty if the version is gone."""
    review = answer["review"]
    # An answer that was recorded without codes shows its reasons alone.
    checks = _CHECKS if "codes" in review or not review["needed"] else {}
    return Picture(
        answer,
        ranked=sorted(answer["probabilities"].items(), key=lambda pair: -pair[1]),
        checks={
            name: not codes.isdisjoint(review.get("codes", ())) for name, codes in checks.items()
        },
        values=_values(given, features, answer["warnings"]),
        steps=_steps(answer["explanation"]) if "explanation" in answer else [],
        relief=_relief(answer),
    )


def _relief(answer: Answer) -> dict[str, float]:
    doubt = -sum(p * math.log2(p) for p in answer["probabilities"].values() if p)
    tests = answer.get("next_tests", [])
    return {each["test"]: min(each["information"] / doubt, 1) if doubt else 0 for each in tests}


def _values(
    given: dict[str, Any], features: Sequence[Feature], warnings: list[CaseWarning]
) -> dict[str, Value]:
    known = {feature.name: feature for feature in features}
    values = {name: Value(name, given.get(name), known.get(name), []) for name in known or given}
    for warning in warnings:
        if warning["feature"] in values:
            values[warning["feature"]].warnings.append(warning["code"])
    return values


def _steps(explanation: Explanation) -> list[Step]:
    steps, reached = [], explanation["baseline"]["probability"]
    parts = explanation["contributions"]
    shown = [part for part in parts[:_MOST_CONTRIBUTIONS] if part["contribution"]]
    for part in shown:
        steps.append(Step(part["feature"], reached, reached + part["contribution"]))
        reached = steps[-1].end
    if len(shown) < len(parts):
        steps.append(Step(None, reached, explanation["probability"]))
    return steps

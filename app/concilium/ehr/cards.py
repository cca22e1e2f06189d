"""An answer as a CDS Hooks card."""

from collections.abc import Iterable, Iterator
from typing import Any

from concilium.diagnosis.answer import Recorded
from concilium.ehr.assessment import Assessment, as_text, percent
from concilium.ehr.feedback import card_id

LONGEST_SUMMARY = 139
_OVERRIDE_REASONS = [
    {"system": "urn:concilium:override-reason", "code": code, "display": display}
    for code, display in {
        "already-known": "Already known or being investigated",
        "wrong-inputs": "An input is wrong or out of date",
        "disagree": "The clinical picture says otherwise",
        "not-applicable": "The model does not apply to this patient",
    }.items()
]


def card(assessment: Assessment) -> dict[str, Any]:
    answer = assessment.answer
    warns = _calls_for_attention(assessment)
    exact = {name: answer.get(name) for name in ("id", "model", "version", "probabilities")}
    return {
        "uuid": card_id(answer["id"]),
        "summary": _summary(assessment),
        "detail": "\n\n".join(_paragraphs(assessment)),
        "indicator": "warning" if warns else "info",
        "source": {"label": assessment.source},
        **({"overrideReasons": _OVERRIDE_REASONS} if warns else {}),
        "extension": {"concilium.prediction": exact},
    }


def _calls_for_attention(assessment: Assessment) -> bool:
    """An operating point decides if there is one. With no normal class, nothing is abnormal."""
    answer, normal = assessment.answer, assessment.schema.normal
    return bool(answer.get("flag", normal and answer["prediction"] not in normal))


def _summary(assessment: Assessment) -> str:
    """Only the class's name is ever cut, so that the figure and the cautions always show."""
    answer = assessment.answer
    label: str = answer["prediction"]
    head = f"{assessment.title}: {'flagged; most likely ' if answer.get('flag') else ''}"
    tail = f" ({percent(answer['probabilities'][label], 0)})"
    if answer["review"]["needed"]:
        tail += ", needs review"
    if assessment.inputs.notices:
        tail += ", check inputs"
    room = LONGEST_SUMMARY - len(head + tail)
    return head + (label if len(label) <= room else label[: room - 1] + "…") + tail


def _paragraphs(assessment: Assessment) -> Iterator[str]:
    answer = assessment.answer
    if assessment.bindings.description:
        yield as_text(assessment.bindings.description)
    yield _section("Probabilities", _probabilities(answer))
    yield as_text(" ".join(filter(None, (assessment.verdict, assessment.agreement))))
    if assessment.cautions:
        yield _section("Cautions", assessment.cautions)
    yield _section("Inputs", _inputs(assessment))
    yield f"{as_text(assessment.source)}. As of {assessment.inputs.as_of.text}. Id {answer['id']}."


def _section(heading: str, lines: Iterable[str]) -> str:
    return f"**{heading}**\n\n" + "\n".join(f"- {as_text(line)}" for line in lines)


def _probabilities(answer: Recorded) -> Iterator[str]:
    for label, share in sorted(answer["probabilities"].items(), key=lambda pair: -pair[1]):
        is_rival = label in answer["prediction_set"] and label != answer["prediction"]
        yield f"{label}: {percent(share)}" + (", cannot be ruled out" if is_rival else "")


def _inputs(assessment: Assessment) -> Iterator[str]:
    for feature in assessment.schema.features:
        value, _, when, _ = assessment.inputs.readings[feature.name]
        words = [f"{value:g}" if isinstance(value, float) else str(value), feature.unit]
        shown = "missing" if value is None else " ".join(filter(None, words))
        yield f"{feature.name}: {shown}" + (f" ({when})" if when else "")

"""CDS Hooks cards: one for an answer, and one that says what an answer needs."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import tzinfo
from typing import Any

from concilium.diagnosis.answer import Recorded
from concilium.ehr.assessment import MODEL_SYSTEM, Assessment, percent
from concilium.ehr.bindings import Bindings
from concilium.ehr.feedback import card_id
from concilium.ehr.markdown import as_text
from concilium.ehr.record.reading import Reading
from concilium.ehr.record.times import Span, is_stale, plain_date

LONGEST_SUMMARY = 139
# For a result this recent, the hour matters too.
_RECENT_DAYS = 2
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
    """It warns of an abnormal answer, and of one that a newer result might overturn."""
    answer = assessment.answer
    warns = _is_alarming(assessment) or _is_outdated(answer)
    exact = {name: answer.get(name) for name in ("id", "model", "version", "probabilities")}
    return {
        "uuid": card_id(answer["id"]),
        "summary": _summary(assessment),
        "detail": "\n\n".join(_paragraphs(assessment)),
        "indicator": "warning" if warns else "info",
        "source": _source(assessment.source, answer["model"], assessment.title),
        **({"overrideReasons": _OVERRIDE_REASONS} if warns else {}),
        "extension": {"concilium.prediction": exact},
    }


def card_of_needs(model: str, bindings: Bindings, needs: Mapping[str, Reading]) -> dict[str, Any]:
    """In place of an answer. It has no `uuid`, since no prediction stands behind it."""
    title = bindings.title or model
    lines = [
        f"{name}: {' '.join(reading.remarks) or 'No result is on record.'}"
        for name, reading in needs.items()
    ]
    paragraphs = [as_text(bindings.description or ""), _section("Needed for an answer", lines)]
    return {
        "summary": _fitted(f"{title}: not assessed, needs ", ", ".join(needs), ""),
        "detail": "\n\n".join(filter(None, paragraphs)),
        "indicator": "warning" if any(each.passed_over for each in needs.values()) else "info",
        # A topic of its own, so that dismissing this card never silences an answer.
        "source": _source(f"Concilium model {model}", f"{model}.needs", title),
    }


def _source(label: str, topic: str, title: str) -> dict[str, Any]:
    """Epic remembers an override by the topic, so that stays the same across versions."""
    return {"label": label, "topic": {"system": MODEL_SYSTEM, "code": topic, "display": title}}


def _is_alarming(assessment: Assessment) -> bool:
    """An operating point decides if there is one. With no normal class, nothing is abnormal."""
    answer, normal = assessment.answer, assessment.schema.normal
    return answer.get("flag", bool(normal) and answer["prediction"] not in normal)


def _is_outdated(answer: Recorded) -> bool:
    return "newer_result_passed_over" in answer["review"]["codes"]


def _summary(assessment: Assessment) -> str:
    before, name, after = _headline(assessment)
    review = assessment.answer["review"]
    if review["needed"]:
        after += ", needs review"
    if assessment.inputs.notices or "out_of_range" in review["codes"]:
        after += ", check inputs"
    return _fitted(f"{assessment.title}: {before}", name, after)


def _headline(assessment: Assessment) -> tuple[str, str, str]:
    """A name, and the words around it. They never point the other way from the indicator."""
    answer = assessment.answer
    if _is_outdated(answer) and not _is_alarming(assessment):
        return "could not use a newer ", ", ".join(assessment.inputs.passed_over), ""
    flag, label, caught = answer.get("flag"), answer["prediction"], assessment.flagged_classes
    shares = answer["probabilities"]
    opening = "flagged, " if flag else ""
    if flag is None or flag == (label in caught):
        return opening, label, f" ({percent(shares[label], 0)})"
    risk = f"{percent(assessment.flagged_share, 0)} risk{', chiefly' * (len(caught) > 1)} of "
    return (opening or "not flagged at ") + risk, max(caught, key=shares.__getitem__), ""


def _fitted(before: str, name: str, after: str) -> str:
    """Only the name is ever cut, so that the figure and the cautions always show."""
    room = LONGEST_SUMMARY - len(before + after)
    return before + (name if len(name) <= room else name[: room - 1] + "…") + after


def _paragraphs(assessment: Assessment) -> Iterator[str]:
    answer, zone = assessment.answer, assessment.bindings.zone
    if assessment.bindings.description:
        yield as_text(assessment.bindings.description)
    # The inputs show what is missing or a bound, and a remark on many of them is made once.
    if cautions := assessment.cautions(but=("missing", "bounded", "record")) + _remarks(assessment):
        yield _section("Cautions", cautions)
    proviso = ", without the newer result" if _is_outdated(answer) else ""
    yield _section(f"Probabilities{proviso}", _probabilities(answer))
    yield as_text(" ".join(filter(None, (assessment.agreement, assessment.verdict))))
    if assessment.advice:
        yield _section("Next test", assessment.advice)
    as_of, readings = assessment.inputs.as_of, assessment.inputs.readings
    yield _section("Inputs", (_input(name, each, as_of, zone) for name, each in readings.items()))
    moment = plain_date(as_of, zone, with_time=True)
    yield f"{as_text(assessment.source)}. As of {moment}. Id {answer['id']}."


def _section(heading: str, lines: Iterable[str]) -> str:
    return f"**{heading}**\n\n" + "\n".join(f"- {as_text(line)}" for line in lines)


def _remarks(assessment: Assessment) -> list[str]:
    named: dict[str, list[str]] = {}
    for name, reading in assessment.inputs.readings.items():
        for remark in reading.remarks:
            named.setdefault(remark, []).append(name)
    for warning in assessment.answer["warnings"]:
        name = warning["feature"] or ""
        if warning["code"] == "missing" and assessment.inputs.readings[name].value is not None:
            named.setdefault("The model takes this result as not known.", []).append(name)
    on_inputs = [f"{', '.join(names)}: {remark}" for remark, names in named.items()]
    return on_inputs + assessment.inputs.remarks


def _probabilities(answer: Recorded) -> Iterator[str]:
    for label, share in sorted(answer["probabilities"].items(), key=lambda pair: -pair[1]):
        is_rival = label in answer["prediction_set"] and label != answer["prediction"]
        yield f"{label}: {percent(share)}" + (", cannot be ruled out" if is_rival else "")


def _input(name: str, reading: Reading, as_of: Span, zone: tzinfo) -> str:
    if reading.when is None:
        return f"{name}: {reading.shown}"
    is_recent = not is_stale(reading.when.start, as_of, _RECENT_DAYS)
    return f"{name}: {reading.shown} ({plain_date(reading.when, zone, is_recent)})"

"""Answering cases. No answer leaves here before its record is committed."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

import msgspec
from pydantic import ConfigDict, Field, StrictBool

from concilium.diagnosis.answer import Recorded
from concilium.diagnosis.scoring.votes import MemberWriter
from concilium.errors import InvalidInput
from concilium.services.access.actors import Actor
from concilium.services.access.patience import stop_if_abandoned
from concilium.services.answering.counters import answer_counter
from concilium.services.parsing import parse
from concilium.services.registry.artifacts import LoadedVersion
from concilium.services.shapes import Label, RequestBody
from concilium.storage.audit_writer import AuditWriter, Record
from concilium.storage.database import Database
from concilium.storage.rows.base import new_id
from concilium.tables.cases import Case
from concilium.tables.identity import normal_id, patient_of_case

# Small enough that a large batch never keeps single cases waiting for SQLite's one writer.
CASES_A_COMMIT = 128
_LABELS = itemgetter("model", "version", "needs_review")


class CaseRequest(RequestBody):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    features: dict[str, Any] = Field(
        description="Every feature of the model, by name; null where the value is not known. "
        "The dataset's context and patient columns may stand beside them.",
        examples=[{"age": 54, "sex": "female", "albumin": None}],
    )
    case_id: Label | None = Field(None, description="Your own reference.", examples=["order-1"])
    patient_id: Label | None = Field(None, description="Kept in the audit record only.")
    explain: StrictBool = Field(False, description="Add each feature's contribution.")
    suggest: StrictBool = Field(False, description="Add the tests worth ordering, of those null.")


Asking = tuple[LoadedVersion, Actor, object]
"""The arguments of `ask`."""


class Question(NamedTuple):
    loaded: LoadedVersion
    caller: Actor
    request: CaseRequest
    case: Case
    patient: str | None
    user: str | None = None
    """Whom a record system asks for, as it states it."""

    @property
    def is_slow(self) -> bool:
        """Slow enough to hold up the cases that would share its batch."""
        return self.request.explain or self.request.suggest


class Answered(NamedTuple):
    """An answer in its stored form, which is small enough to keep a whole batch of."""

    summary: Recorded
    without_members: bytes
    votes: bytes
    members: MemberWriter

    def to_json(self) -> bytes:
        return answer_json(self.without_members, self.members.render(self.votes))


def answer_json(without_members: bytes, members: bytes) -> bytes:
    return b"".join((without_members[:-1], b',"members":', members, b"}"))


def ask(loaded: LoadedVersion, caller: Actor, request: object) -> Question:
    """Check one request, given as JSON bytes or as a dictionary."""
    parsed = parse(CaseRequest, request)
    case = loaded.model.encoder.encode(parsed.features, may_be_empty=parsed.suggest)
    patient = patient_of_case(loaded.model.schema, parsed.patient_id, parsed.features)
    return Question(loaded, caller, parsed, case, patient)


class Predictions:
    def __init__(self, database: Database) -> None:
        self._writer = AuditWriter(database)

    def answer(self, questions: Sequence[Question]) -> list[Answered]:
        """Score the questions together and record them in one commit."""
        answers: list[Answered] = []
        for loaded, group in groupby(questions, attrgetter("loaded")):
            answers += _score(loaded, list(group))
        if answers:
            records = list(map(_record, questions, answers))
            self._writer.commit(records)
            for labels, count in Counter(map(_LABELS, records)).items():
                answer_counter(*labels).inc(count)
        return answers

    def answer_all(self, askings: Iterable[Asking]) -> list[Answered | InvalidInput]:
        """In order and in one commit; a request that is refused does not spoil the others."""
        checked = list(map(_asked, askings))
        answers = iter(self.answer([each for each in checked if isinstance(each, Question)]))
        return [next(answers) if isinstance(each, Question) else each for each in checked]

    def answer_each(
        self, loaded: LoadedVersion, caller: Actor, requests: Iterable[object]
    ) -> Iterator[Answered | InvalidInput]:
        """`answer_all` for any number, a few at a time, for as long as the client waits."""
        askings = ((loaded, caller, request) for request in requests)
        while results := self.answer_all(islice(askings, CASES_A_COMMIT)):
            yield from results
            stop_if_abandoned()


def _asked(asking: Asking) -> Question | InvalidInput:
    try:
        return ask(*asking)
    except InvalidInput as refusal:
        return refusal.with_traceback(None)


def _score(loaded: LoadedVersion, questions: list[Question]) -> Iterable[Answered]:
    model = loaded.model
    scored = model.answer([question.case for question in questions])
    for question, answer in zip(questions, scored, strict=True):
        summary: Recorded = {
            "id": new_id(),
            "model": loaded.name,
            "version": loaded.version,
            **answer.summary,  # type: ignore[typeddict-item]
        }
        if loaded.provenance:
            summary["provenance"] = list(loaded.provenance)
        if question.request.case_id is not None:
            summary["case_id"] = question.request.case_id
        if question.is_slow:
            stop_if_abandoned()
        if question.request.suggest:
            summary.update(model.suggest(question.case))  # type: ignore[typeddict-item]
        if question.request.explain:
            summary["explanation"] = model.explain(question.case)
        yield Answered(summary, msgspec.json.encode(summary), answer.votes, model.members)


def _record(question: Question, answered: Answered) -> Record:
    summary, request = answered.summary, question.request
    return {
        "id": summary["id"],
        "model": summary["model"],
        "version": summary["version"],
        "caller": str(question.caller),
        "user_id": question.user,
        "case_id": (request.case_id and normal_id(request.case_id)) or None,
        "patient_id": question.patient,
        "prediction": summary["prediction"],
        "needs_review": summary["review"]["needed"],
        "features": msgspec.json.encode(request.features),
        "answer": answered.without_members,
        "votes": answered.votes,
    }

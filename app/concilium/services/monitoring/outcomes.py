"""Confirmed diagnoses. A correction is a new row, so that what was believed before is kept."""

import hashlib
from datetime import datetime
from typing import Any, NamedTuple, Self

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field, model_validator
from sqlalchemy.orm import Session

from concilium.errors import ConciliumError, Conflict, InvalidInput, NotFound
from concilium.services.access.actors import Actor
from concilium.services.lookups import find_version
from concilium.services.parsing import parse
from concilium.services.shapes import Label, RequestBody, View
from concilium.storage.database import Database
from concilium.storage.rows.records import OutcomeRow, PredictionRow
from concilium.storage.rows.registry import VersionRow
from concilium.tables.columns.spelling import fold, listing
from concilium.tables.files.outcome_files import OutcomeLine, read_outcomes
from concilium.tables.schema import ReadOptions

OUTCOMES_A_COMMIT = 200

_ANSWERS = sa.select(
    PredictionRow.id, PredictionRow.version, PredictionRow.case_id, PredictionRow.patient_id
).where(PredictionRow.model == sa.bindparam("model"))
_BY_ID = _ANSWERS.where(PredictionRow.id == sa.bindparam("wanted"))
_BY_CASE = _ANSWERS.where(PredictionRow.case_id == sa.bindparam("wanted"))


class OutcomeRequest(RequestBody):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    prediction_id: Label | None = None
    case_id: Label | None = Field(None, description="Stands for that case's latest answer.")
    diagnosis: Label | None = Field(description="One of the classes; null withdraws an outcome.")

    @model_validator(mode="after")
    def _names_a_case(self) -> Self:
        if self.prediction_id is None and self.case_id is None:
            raise ValueError("give prediction_id or case_id")
        return self


class Outcome(View):
    prediction_id: str
    diagnosis: str | None
    current: bool
    created_at: datetime
    created_by: str


class OutcomeTally(BaseModel):
    recorded: int = Field(description="New outcomes and corrections.")
    unchanged: int
    blank: int = Field(description="Rows with no diagnosis, which were passed over.")


class _Confirmation(NamedTuple):
    case: str
    prediction_id: str
    diagnosis: str | None


def case_key(model: str, prediction_id: str, case_id: str | None) -> str:
    """What makes several answers one case. Hashed, since datasets keep it after an erasure."""
    identity = f"{model}/case/{case_id}" if case_id else f"{model}/prediction/{prediction_id}"
    return hashlib.sha256(identity.encode()).hexdigest()[:32]


def outcome_histories(session: Session, cases: list[str]) -> dict[str, list[Outcome]]:
    histories: dict[str, list[Outcome]] = {case: [] for case in cases}
    query = sa.select(OutcomeRow).where(OutcomeRow.case.in_(cases)).order_by(OutcomeRow.id)
    for row in session.scalars(query):
        histories[row.case].append(Outcome.model_validate(row))
    return histories


class Outcomes:
    def __init__(self, database: Database) -> None:
        self._database = database

    def attach(self, name: str, asked: OutcomeRequest, actor: Actor) -> list[Outcome]:
        """Returns the case's history, oldest first."""
        with self._database.writing() as session:
            confirmation = _Resolver(session, name).resolve(asked)
            _store(session, name, [confirmation], actor)
            return outcome_histories(session, [confirmation.case])[confirmation.case]

    def attach_file(
        self, name: str, content: bytes, read: ReadOptions, actor: Actor
    ) -> OutcomeTally:
        """Nothing is stored unless every row is sound. Sending a file twice does no harm."""
        with self._database.reading() as session:
            lines = read_outcomes(content, find_version(session, name).schema["target"], read)
            filled = [line for line in lines if line.diagnosis]
            confirmations = _Resolver(session, name).resolve_lines(filled)
        recorded = 0
        for start in range(0, len(confirmations), OUTCOMES_A_COMMIT):
            with self._database.writing() as session:
                chunk = confirmations[start : start + OUTCOMES_A_COMMIT]
                recorded += _store(session, name, chunk, actor)
        blank = len(lines) - len(filled)
        return OutcomeTally(recorded=recorded, unchanged=len(filled) - recorded, blank=blank)


class _Resolver:
    """Finds the answer and the class that an order names."""

    def __init__(self, session: Session, name: str) -> None:
        self._connection = session.connection()
        self._name = name
        versions = sa.select(VersionRow.version, VersionRow.schema["classes"]).filter_by(model=name)
        self._classes: dict[int, list[str]] = dict(session.execute(versions).all())

    def resolve(self, asked: OutcomeRequest) -> _Confirmation:
        answer = self._answer(asked)
        diagnosis = asked.diagnosis and self._class(asked.diagnosis, answer.version)
        return _Confirmation(case_key(self._name, answer.id, answer.case_id), answer.id, diagnosis)

    def resolve_lines(self, lines: list[OutcomeLine]) -> list[_Confirmation]:
        by_case: dict[str, _Confirmation] = {}
        for line in lines:
            fields = {field: getattr(line, field) for field in OutcomeRequest.model_fields}
            try:
                found = self.resolve(parse(OutcomeRequest, fields))
                if by_case.setdefault(found.case, found).diagnosis != found.diagnosis:
                    raise Conflict("An earlier row gives this case another diagnosis.")
            except ConciliumError as error:
                message = f"Row {line.row}: {error.message} Nothing was stored."
                raise InvalidInput(message, row=line.row, **error.where) from None
        return list(by_case.values())

    def _answer(self, asked: OutcomeRequest) -> Any:
        field, query = ("prediction_id", _BY_ID) if asked.prediction_id else ("case_id", _BY_CASE)
        wanted = {"model": self._name, "wanted": getattr(asked, field)}
        answers = self._connection.execute(query, wanted).all()
        if not answers:
            raise NotFound(f"No answer of '{self._name}' has that {field}.", field=field)
        if len({answer.patient_id for answer in answers} - {None}) > 1:
            raise Conflict("That case_id was used for several patients.", field=field)
        latest = max(answers, key=lambda answer: answer.id)
        if asked.case_id not in (None, latest.case_id):
            raise Conflict("That prediction_id belongs to another case_id.", field=field)
        return latest

    def _class(self, diagnosis: str, version: int) -> str:
        classes = self._classes[version]
        for label in classes:
            if fold(label) == fold(diagnosis):
                return label
        raise InvalidInput(f"diagnosis accepts one of {listing(classes)}.", field="diagnosis")


def _store(session: Session, name: str, confirmations: list[_Confirmation], actor: Actor) -> int:
    """Returns how many of them were news."""
    cases = OutcomeRow.case.in_([confirmation.case for confirmation in confirmations])
    rows = session.scalars(sa.select(OutcomeRow).where(cases, OutcomeRow.current))
    current = {row.case: row for row in rows}
    news = 0
    for confirmation in confirmations:
        if earlier := current.get(confirmation.case):
            if confirmation == (earlier.case, earlier.prediction_id, earlier.diagnosis):
                continue
            earlier.current = False
        session.add(OutcomeRow(model=name, created_by=str(actor), **confirmation._asdict()))
        news += 1
    return news

"""Confirmed diagnoses. A correction is a new row, so that what was believed before is kept."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple, Self

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field, model_validator
from sqlalchemy.orm import Session

from concilium.errors import ConciliumError, Conflict, Forbidden, InvalidInput, NotFound
from concilium.services.access.actors import Actor
from concilium.services.access.patience import stop_if_abandoned
from concilium.services.lookups import find_version
from concilium.services.parsing import parse
from concilium.services.records.cases import Cases, SoughtId, first_id, outcomes_of, rows_with
from concilium.services.shapes import Label, RequestBody, View
from concilium.storage.database import Database
from concilium.storage.rows.base import new_id
from concilium.storage.rows.records import OutcomeRow, PredictionRow
from concilium.storage.rows.registry import VersionRow
from concilium.tables.columns.spelling import fold, listing
from concilium.tables.files.outcome_files import OutcomeLine, read_outcomes
from concilium.tables.identity import OneCase
from concilium.tables.schema import Notice, ReadOptions, Schema

OUTCOMES_A_COMMIT = 200
MOST_IN_A_REPLY = 100


class OutcomeRequest(RequestBody):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    prediction_id: Label | None = None
    case_id: SoughtId | None = None
    patient_id: SoughtId | None = Field(None, description="Says whose, if a case_id was reused.")
    diagnosis: Label | None = Field(description="One of the classes; null withdraws an outcome.")
    replaces: Label | None = Field(
        None,
        description="The diagnosis that you take to stand now, or null for none. If it is given "
        "and another stands, nothing changes.",
    )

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
    unchanged: int = Field(description="Those that you had confirmed already.")
    blank: int = Field(description="Rows with no diagnosis, which were passed over.")
    warnings: list[Notice] | None = Field(None, description="About the file as a whole.")


class _Confirmation(NamedTuple):
    case: OneCase
    prediction_id: str
    diagnosis: str | None


class Outcomes:
    """No reply depends on which diagnosis another caller confirmed: a case id is easily guessed."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def attach(self, name: str, asked: OutcomeRequest, actor: Actor) -> list[Outcome]:
        """Returns the actor's own part of the case's history, oldest first."""
        with self._database.reading() as session:
            confirmation = _Resolver(session, name, actor, [asked]).resolve(asked)
        with self._database.writing() as session:
            [history] = outcomes_of(session, [confirmation.case]).values()
            _check_change(asked, history, actor)
            if not _still_recorded(session, [confirmation]):
                raise NotFound("That case has been erased.")
            _add(session, confirmation, history, actor)
            session.flush()
            own = [row for row in history if actor.is_recorded_as(row.created_by)]
            return list(map(Outcome.model_validate, own[-MOST_IN_A_REPLY:]))

    def attach_file(
        self, name: str, content: bytes, read: ReadOptions, actor: Actor
    ) -> OutcomeTally:
        """Nothing is stored unless every row is sound. Sending a file twice does no harm."""
        with self._database.reading() as session:
            schema = Schema.model_validate(find_version(session, name).schema)
        lines, warnings = read_outcomes(content, schema, read)
        filled = [line for line in lines if line.diagnosis]
        with self._database.reading() as session:
            confirmations = _Resolver(session, name, actor, filled).resolve_lines(filled)
        stop_if_abandoned()
        recorded = 0
        for start in range(0, len(confirmations), OUTCOMES_A_COMMIT):
            with self._database.writing() as session:
                some = _still_recorded(session, confirmations[start : start + OUTCOMES_A_COMMIT])
                histories = outcomes_of(session, [each.case for each in some])
                for each in some:
                    recorded += _add(session, each, histories[first_id(each.case)], actor)
        return OutcomeTally(
            recorded=recorded,
            unchanged=len(filled) - recorded,
            blank=len(lines) - len(filled),
            warnings=warnings or None,
        )


class _Resolver:
    """Finds the case and the class that each of some requests names."""

    def __init__(
        self,
        session: Session,
        name: str,
        actor: Actor,
        requests: Sequence[OutcomeRequest | OutcomeLine],
    ) -> None:
        self._name, self._actor = name, actor
        versions = sa.select(VersionRow.version, VersionRow.schema["classes"]).filter_by(model=name)
        self._classes: dict[int, list[str]] = dict(session.execute(versions).all())
        cases = Cases(session)
        found = cases.of_answers({each.prediction_id for each in requests if each.prediction_id})
        self._by_answer = {id_: case for id_, case in found.items() if cases.is_of(name, case)}
        self._under = cases.under(name, {each.case_id for each in requests if each.case_id})
        self._by_patient = defaultdict(list)
        for case_id, candidates in self._under.items():
            for case in candidates:
                self._by_patient[case_id, case.patient].append(case)
        self._chosen: dict[tuple[str, str | None], OneCase] = {}

    def resolve(self, asked: OutcomeRequest) -> _Confirmation:
        if asked.prediction_id:
            case = self._of_answer(asked)
        else:
            named = (str(asked.case_id), asked.patient_id)
            if named not in self._chosen:
                self._chosen[named] = self._of_case_id(*named)
            case = self._chosen[named]
        latest = case.answers[-1]
        diagnosis = asked.diagnosis and self._class(asked.diagnosis, latest.version)
        return _Confirmation(case, asked.prediction_id or latest.id, diagnosis)

    def resolve_lines(self, lines: list[OutcomeLine]) -> list[_Confirmation]:
        by_case: dict[str, _Confirmation] = {}
        for line in lines:
            fields = line._asdict()
            del fields["row"]
            try:
                found = self.resolve(parse(OutcomeRequest, fields))
                if by_case.setdefault(first_id(found.case), found).diagnosis != found.diagnosis:
                    raise Conflict("An earlier row gives this case another diagnosis.")
            except ConciliumError as error:
                message = f"Row {line.row}: {error.message} Nothing was stored."
                raise InvalidInput(message, row=line.row, **error.where) from None
        return list(by_case.values())

    def _of_answer(self, asked: OutcomeRequest) -> OneCase:
        case, field = self._by_answer.get(str(asked.prediction_id)), "prediction_id"
        if case is None:
            raise NotFound(f"No answer of '{self._name}' has that prediction_id.", field=field)
        if asked.case_id not in (None, case.answers[0].case_id):
            raise Conflict("That prediction_id belongs to another case_id.", field=field)
        if asked.patient_id and case.patient not in (None, asked.patient_id):
            raise Conflict("That prediction_id belongs to another patient.", field=field)
        return case

    def _of_case_id(self, case_id: str, patient: str | None) -> OneCase:
        found = self._under[case_id]
        if patient:
            found = self._by_patient[case_id, patient] or self._by_patient[case_id, None]
        if not found:
            whose = " for that patient" if patient else ""
            raise NotFound(f"No answer of '{self._name}' has that case_id{whose}.", field="case_id")
        found = [case for case in found if self._asked_about(case)] or found
        if len({(case.patient, case.answers[0].caller) for case in found}) > 1:
            raise Conflict(
                "That case_id was used for several patients, or by several callers. "
                "Give the prediction_id, or the patient_id too.",
                field="case_id",
            )
        return max(found, key=first_id)

    def _asked_about(self, case: OneCase) -> bool:
        return any(self._actor.is_recorded_as(answer.caller) for answer in case.answers)

    def _class(self, diagnosis: str, version: int) -> str:
        classes = self._classes[version]
        for label in classes:
            if fold(label) == fold(diagnosis):
                return label
        raise InvalidInput(f"diagnosis accepts one of {listing(classes)}.", field="diagnosis")


def _check_change(asked: OutcomeRequest, history: list[OutcomeRow], actor: Actor) -> None:
    standing = history[-1].diagnosis if history else None
    is_another_callers = standing is not None and not actor.is_recorded_as(history[-1].created_by)
    is_hidden = is_another_callers and not actor.may("read_records")
    if is_hidden and asked.diagnosis is None:
        raise Forbidden("Another caller confirmed this case. You cannot withdraw that.")
    if "replaces" in asked.model_fields_set and (is_hidden or asked.replaces != standing):
        raise Conflict("Someone has changed this case's diagnosis meanwhile.", field="replaces")


def _still_recorded(session: Session, confirmations: list[_Confirmation]) -> list[_Confirmation]:
    """An erasure may have come between finding the cases and this transaction."""
    ids = [each.prediction_id for each in confirmations]
    held = {
        row.id for row in rows_with(session, sa.select(PredictionRow.id), PredictionRow.id, ids)
    }
    return [each for each in confirmations if each.prediction_id in held]


def _add(session: Session, new: _Confirmation, history: list[OutcomeRow], actor: Actor) -> bool:
    """Puts it at the end of the history, unless it is no news."""
    last = history[-1] if history else None
    is_own = last and last.current and actor.is_recorded_as(last.created_by)
    if last and is_own and last.diagnosis == new.diagnosis:
        return False
    for earlier in history:
        earlier.current = False
    history.append(
        OutcomeRow(
            model=new.case.answers[0].model,
            case=last.case if last else new_id(),
            prediction_id=new.prediction_id,
            diagnosis=new.diagnosis,
            created_by=str(actor),
        )
    )
    session.add(history[-1])
    return True

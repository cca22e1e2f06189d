"""Reading the record of every answer."""

from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import AwareDatetime, Field
from pydantic_core import from_json, to_json
from sqlalchemy.orm import Session, defer

from concilium.diagnosis.answer import Answer
from concilium.diagnosis.scoring.votes import MemberWriter
from concilium.errors import NotFound
from concilium.services.access.actors import Actor
from concilium.services.answering.predictions import answer_json
from concilium.services.monitoring.outcomes import MOST_IN_A_REPLY, Outcome
from concilium.services.records.actions import record_action
from concilium.services.records.cases import Cases, SoughtId, first_id, outcomes_of, rows_with
from concilium.services.shapes import Label, Name, Paging, RequestBody, VersionNumber, View
from concilium.storage.database import Database
from concilium.storage.rows.base import first_id_at
from concilium.storage.rows.records import PredictionRow
from concilium.storage.rows.registry import VersionRow
from concilium.tables.files.export import write_csv

RECORDS_A_READ = 200
_NO_RECORD = "No prediction has that id."


class PredictionSummary(View):
    id: str
    at: datetime
    model: str
    version: int
    caller: str
    user_id: str | None = Field(description="Whom a record system says that it asked for.")
    case_id: str | None
    patient_id: str | None
    prediction: str
    needs_review: bool


class PredictionRecord(PredictionSummary):
    features: dict[str, Any]
    answer: Answer
    outcomes: list[Outcome] = Field(description="Those of its case, oldest first.")


class PredictionFilter(RequestBody):
    model: Name | None = None
    version: VersionNumber | None = None
    case_id: SoughtId | None = None
    patient_id: SoughtId | None = None
    prediction: Label | None = None
    needs_review: bool | None = None
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None

    def query(self, session: Session) -> sa.Select[PredictionRow]:
        """A patient's records are those of their cases, which are what an erasure deletes."""
        plain = {"model", "version", "prediction", "needs_review"}
        query = sa.select(PredictionRow).filter_by(
            **self.model_dump(include=plain, exclude_none=True)
        )
        if (ids := self._ids(session)) is not None:
            # Written out, since there may be more of them than a statement may have parameters.
            query = query.where(
                PredictionRow.id.in_(sa.bindparam("ids", ids, literal_execute=True))
            )
        if self.since:
            query = query.where(PredictionRow.id >= first_id_at(self.since))
        if self.until:
            query = query.where(PredictionRow.id < first_id_at(self.until))
        return query

    def _ids(self, session: Session) -> list[str] | None:
        if self.patient_id:
            cases = Cases(session).of_patients([self.patient_id])
            answers = [answer for case in cases for answer in case.answers]
            return [answer.id for answer in answers if self.case_id in (None, answer.case_id)]
        if self.case_id:
            query = sa.select(PredictionRow.id)
            return [
                row.id for row in rows_with(session, query, PredictionRow.case_id, [self.case_id])
            ]
        return None

    def kinds(self) -> list[str]:
        """Which filters are set. Their values stay out of the record of actions."""
        return [name for name in PredictionFilter.model_fields if getattr(self, name) is not None]


class PredictionSearch(PredictionFilter, Paging):
    pass


class PredictionExport(PredictionFilter):
    format: Literal["jsonl", "csv"] = Field("jsonl", description="CSV leaves out the votes.")


class Audit:
    """Nothing about a patient leaves here before the record of who saw it is committed."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, prediction_id: str, actor: Actor) -> PredictionRecord:
        """One whole record."""
        record = self._get(prediction_id)
        self._saw(actor, "audit.read", record.model, records=1, record=record.id)
        return record

    def own(self, prediction_id: str, actor: Actor) -> PredictionRecord:
        """An answer that this actor was given, again. It shows nothing new, and so no outcome."""
        record = self._get(prediction_id)
        if not actor.is_recorded_as(record.caller) or not actor.may_use(record.model):
            raise NotFound(_NO_RECORD)
        return record.model_copy(update={"outcomes": []})

    def search(self, search: PredictionSearch, actor: Actor) -> list[PredictionSummary]:
        """One page, newest first."""
        bulky = map(defer, (PredictionRow.features, PredictionRow.answer, PredictionRow.votes))
        with self._database.reading() as session:
            query = search.of(search.query(session).options(*bulky), PredictionRow.id)
            found = [PredictionSummary.model_validate(row) for row in session.scalars(query)]
        self._saw(actor, "audit.search", search.model, records=len(found), filters=search.kinds())
        return found

    def count(self, wanted: PredictionFilter) -> int:
        """How many records an export would hold."""
        with self._database.reading() as session:
            return _extent(session, wanted.query(session))[0]

    def export(self, export: PredictionExport, actor: Actor) -> Iterator[bytes]:
        """Newest first, in pieces, so that memory does not grow with the trail."""
        with self._database.reading() as session:
            query = export.query(session)
            count, newest = _extent(session, query)
        self._saw(actor, "audit.export", export.model, records=count, filters=export.kinds())
        pages = self._pages(query.where(PredictionRow.id <= (newest or "")))
        if export.format == "csv":
            return _as_csv(pages)
        return (b"".join(to_json(record) + b"\n" for record in page) for page in pages)

    def _get(self, prediction_id: str) -> PredictionRecord:
        with self._database.reading() as session:
            row = session.get(PredictionRow, prediction_id)
            if row is None:
                raise NotFound(_NO_RECORD)
            return _records(session, [row], {})[0]

    def _pages(self, query: sa.Select[PredictionRow]) -> Iterator[list[PredictionRecord]]:
        page, histories = Paging(limit=RECORDS_A_READ), dict[str, list[Outcome]]()
        while True:
            with self._database.reading() as session:
                rows = session.scalars(page.of(query, PredictionRow.id)).all()
                records = _records(session, rows, histories)
            if not records:
                return
            yield records
            page.before = records[-1].id

    def _saw(self, actor: Actor, action: str, model: str | None, **details: object) -> None:
        with self._database.writing() as session:
            record_action(session, actor, action, model or "audit trail", **details)


def _extent(session: Session, query: sa.Select[PredictionRow]) -> tuple[int, str | None]:
    """The number of records, and the newest one's id."""
    totals = query.with_only_columns(sa.func.count(), sa.func.max(PredictionRow.id))
    count, newest = session.execute(totals).one()
    return count, newest


def _records(
    session: Session, rows: Sequence[PredictionRow], histories: dict[str, list[Outcome]]
) -> list[PredictionRecord]:
    """`histories` carries the outcomes of a long case's other records from page to page."""

    @cache
    def members(model: str, number: int) -> MemberWriter:
        version = session.get_one(VersionRow, (model, number))
        return MemberWriter(version.member_ids, version.schema["classes"])

    cases = Cases(session)
    cases.of_answers({row.id for row in rows}.difference(histories))
    met = cases.met()
    outcomes = outcomes_of(session, met)
    for case in met:
        history = list(map(Outcome.model_validate, outcomes[first_id(case)][-MOST_IN_A_REPLY:]))
        histories.update((answer.id, history) for answer in case.answers)
    return [
        PredictionRecord(
            **dict(PredictionSummary.model_validate(row)),
            features=from_json(row.features),
            answer=from_json(
                answer_json(row.answer, members(row.model, row.version).render(row.votes))
            ),
            outcomes=histories.pop(row.id, []),
        )
        for row in rows
    ]


def _as_csv(pages: Iterator[list[PredictionRecord]]) -> Iterator[bytes]:
    for number, page in enumerate(pages):
        header, _, rows = write_csv(list(map(_flat, page))).partition(b"\r\n")
        # Excel needs the byte-order mark at the start, whichever page has the first accent.
        yield rows if number else BOM_UTF8 + header.removeprefix(BOM_UTF8) + b"\r\n" + rows


def _flat(record: PredictionRecord) -> dict[str, object]:
    plain = record.model_dump(
        mode="json", include=set(PredictionSummary.model_fields) - {"user_id"}
    )
    return plain | {
        "probabilities": to_json(record.answer["probabilities"]).decode(),
        "features": to_json(record.features).decode(),
        "outcome": record.outcomes[-1].diagnosis if record.outcomes else None,
        "user_id": record.user_id,
    }

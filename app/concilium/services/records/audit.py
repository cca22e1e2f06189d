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
from concilium.services.monitoring.outcomes import Outcome, case_key, outcome_histories
from concilium.services.records.actions import record_action
from concilium.services.shapes import Label, Name, Paging, RequestBody, VersionNumber, View
from concilium.storage.database import Database
from concilium.storage.rows.base import first_id_at
from concilium.storage.rows.records import PredictionRow
from concilium.storage.rows.registry import VersionRow
from concilium.tables.files.export import write_csv

RECORDS_A_READ = 200


class PredictionSummary(View):
    id: str
    at: datetime
    model: str
    version: int
    caller: str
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
    case_id: Label | None = None
    patient_id: Label | None = None
    prediction: Label | None = None
    needs_review: bool | None = None
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None

    def query(self) -> sa.Select[PredictionRow]:
        equal = self.model_dump(include=set(PredictionSummary.model_fields), exclude_none=True)
        query = sa.select(PredictionRow).filter_by(**equal)
        if self.since:
            query = query.where(PredictionRow.id >= first_id_at(self.since))
        if self.until:
            query = query.where(PredictionRow.id < first_id_at(self.until))
        return query


class PredictionSearch(PredictionFilter, Paging):
    pass


class PredictionExport(PredictionFilter):
    format: Literal["jsonl", "csv"] = Field("jsonl", description="CSV leaves out the votes.")


class Audit:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, prediction_id: str) -> PredictionRecord:
        with self._database.reading() as session:
            row = session.get(PredictionRow, prediction_id)
            if row is None:
                raise NotFound("No prediction has that id.")
            return _records(session, [row])[0]

    def search(self, search: PredictionSearch) -> list[PredictionSummary]:
        bulky = (PredictionRow.features, PredictionRow.answer, PredictionRow.votes)
        query = search.of(search.query().options(*map(defer, bulky)), PredictionRow.id)
        with self._database.reading() as session:
            return [PredictionSummary.model_validate(row) for row in session.scalars(query)]

    def export(self, export: PredictionExport, actor: Actor) -> Iterator[bytes]:
        """Newest first, in pieces, so that memory does not grow with the trail."""
        with self._database.writing() as session:
            record_action(session, actor, "audit.export", export.model or "audit trail")
        pages = self._pages(export)
        if export.format == "csv":
            return _as_csv(pages)
        return (b"".join(to_json(record) + b"\n" for record in page) for page in pages)

    def _pages(self, wanted: PredictionFilter) -> Iterator[list[PredictionRecord]]:
        page = Paging(limit=RECORDS_A_READ)
        while True:
            with self._database.reading() as session:
                rows = session.scalars(page.of(wanted.query(), PredictionRow.id)).all()
                records = _records(session, rows)
            if not records:
                return
            yield records
            page.before = records[-1].id


def _records(session: Session, rows: Sequence[PredictionRow]) -> list[PredictionRecord]:
    @cache
    def members(model: str, number: int) -> MemberWriter:
        version = session.get_one(VersionRow, (model, number))
        return MemberWriter(version.member_ids, version.schema["classes"])

    cases = [case_key(row.model, row.id, row.case_id) for row in rows]
    histories = outcome_histories(session, cases)
    return [
        PredictionRecord(
            **dict(PredictionSummary.model_validate(row)),
            features=from_json(row.features),
            answer=from_json(
                answer_json(row.answer, members(row.model, row.version).render(row.votes))
            ),
            outcomes=histories[case],
        )
        for row, case in zip(rows, cases, strict=True)
    ]


def _as_csv(pages: Iterator[list[PredictionRecord]]) -> Iterator[bytes]:
    for number, page in enumerate(pages):
        header, _, rows = write_csv(list(map(_flat, page))).partition(b"\r\n")
        # Excel needs the byte-order mark at the start, whichever page has the first accent.
        yield rows if number else BOM_UTF8 + header.removeprefix(BOM_UTF8) + b"\r\n" + rows


def _flat(record: PredictionRecord) -> dict[str, object]:
    return record.model_dump(mode="json", include=set(PredictionSummary.model_fields)) | {
        "probabilities": to_json(record.answer["probabilities"]).decode(),
        "features": to_json(record.features).decode(),
        "outcome": record.outcomes[-1].diagnosis if record.outcomes else None,
    }

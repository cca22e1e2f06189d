"""Reading the record of every answer."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa
from pydantic import AwareDatetime
from pydantic_core import from_json
from sqlalchemy.orm import defer

from concilium.diagnosis.votes import MemberWriter
from concilium.errors import NotFound
from concilium.services.names import Label, Name, VersionNumber, View
from concilium.services.pages import Page
from concilium.services.predictions import answer_json
from concilium.storage.database import Database
from concilium.storage.rows import PredictionRow, VersionRow, first_id_at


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
    answer: dict[str, Any]


class PredictionSearch(Page):
    model: Name | None = None
    version: VersionNumber | None = None
    case_id: Label | None = None
    patient_id: Label | None = None
    prediction: Label | None = None
    needs_review: bool | None = None
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None


class Audit:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, prediction_id: str) -> PredictionRecord:
        with self._database.reading() as session:
            row = session.get(PredictionRow, prediction_id)
            if row is None:
                raise NotFound("No prediction has that id.")
            version = session.get_one(VersionRow, (row.model, row.version))
            members = MemberWriter(version.member_ids, version.schema["classes"])
        return PredictionRecord(
            **dict(PredictionSummary.model_validate(row)),
            features=from_json(row.features),
            answer=from_json(answer_json(row.answer, members.render(row.votes))),
        )

    def search(self, search: PredictionSearch) -> list[PredictionSummary]:
        bulky = (PredictionRow.features, PredictionRow.answer, PredictionRow.votes)
        query = sa.select(PredictionRow).options(*map(defer, bulky))
        query = query.filter_by(**search.filters(*PredictionSummary.model_fields))
        if search.since:
            query = query.where(PredictionRow.id >= first_id_at(search.since))
        if search.until:
            query = query.where(PredictionRow.id < first_id_at(search.until))
        with self._database.reading() as session:
            rows = session.scalars(search.of(query, PredictionRow.id))
            return [PredictionSummary.model_validate(row) for row in rows]

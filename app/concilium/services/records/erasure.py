"""Forgetting: audit records by patient or by age, down to the database's files."""

from datetime import UTC, datetime, time, timedelta

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy.orm import aliased

from concilium.services.access.actors import Actor
from concilium.services.lookups import LIVE_DATASETS, LIVE_VERSIONS
from concilium.services.records.actions import record_action
from concilium.services.registry.datasets import Datasets
from concilium.services.shapes import Label, RequestBody
from concilium.storage.compaction import compact
from concilium.storage.database import Database
from concilium.storage.rows.base import first_id_at, now
from concilium.storage.rows.records import PredictionRow
from concilium.storage.rows.registry import DatasetRow

RECORDS_A_COMMIT = 500


class ErasureRequest(RequestBody):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    patient_ids: list[Label] = Field(min_length=1, max_length=1000)


class RetentionRequest(RequestBody):
    days: int = Field(ge=1, le=36_500, description="Whole days (UTC) to keep, besides today.")


class TrainedVersion(BaseModel):
    model: str
    version: int
    holds_rows: bool = Field(description="Its artifact has the rows, not just what they taught.")


class Holder(BaseModel):
    dataset: str
    version: int
    rows: int | None = Field(description="The patients' rows; null with no patient column.")
    versions: list[TrainedVersion]


class Forgotten(BaseModel):
    records: int = Field(description="Audit records deleted, with their outcomes and feedback.")


class Erased(Forgotten):
    still_held: list[Holder] = Field(description="Delete these to finish the erasure.")
    unsearchable: list[Holder] = Field(description="These cannot tell whose rows they hold.")


class Erasure:
    def __init__(self, database: Database, datasets: Datasets) -> None:
        self._database = database
        self._datasets = datasets

    def erase(self, asked: ErasureRequest, actor: Actor) -> Erased:
        theirs = aliased(PredictionRow)
        cases = sa.select(theirs.case_id).where(theirs.patient_id.in_(asked.patient_ids))
        # First, while the link is there: answers to their cases that came without the patient's id.
        records = self._delete(
            PredictionRow.patient_id.is_(None) & PredictionRow.case_id.in_(cases)
        )
        records += self._delete(PredictionRow.patient_id.in_(asked.patient_ids))
        self._finish(actor, "patient.erase", records=records, patients=len(asked.patient_ids))
        holders = self._holders(set(asked.patient_ids))
        return Erased(
            records=records,
            still_held=[holder for holder in holders if holder.rows],
            unsearchable=[holder for holder in holders if holder.rows is None],
        )

    def expire(self, asked: RetentionRequest, actor: Actor) -> Forgotten:
        """The cut is at midnight, so however often this runs, it has work once a day."""
        cut = datetime.combine(now(), time(), UTC) - timedelta(days=asked.days)
        if records := self._delete(PredictionRow.id < first_id_at(cut)):
            self._finish(actor, "audit.expire", records=records, days=asked.days)
        return Forgotten(records=records)

    def _delete(self, which: sa.ColumnElement[bool]) -> int:
        some = sa.select(PredictionRow.id).where(which).limit(RECORDS_A_COMMIT).correlate(None)
        deleted = 0
        while True:
            with self._database.appending() as connection:
                count = connection.execute(
                    sa.delete(PredictionRow).where(PredictionRow.id.in_(some))
                ).rowcount
            if not count:
                return deleted
            deleted += count

    def _finish(self, actor: Actor, action: str, **details: int) -> None:
        with self._database.writing() as session:
            record_action(session, actor, action, "audit trail", **details)
        compact(self._database)

    def _holders(self, patients: set[str]) -> list[Holder]:
        with self._database.reading() as session:
            datasets = session.scalars(LIVE_DATASETS.order_by(DatasetRow.id)).all()
            versions = session.scalars(LIVE_VERSIONS).all()
        return [
            Holder(
                dataset=dataset.name,
                version=dataset.version,
                rows=self._rows_of(patients, dataset),
                versions=[
                    TrainedVersion.model_validate(version, from_attributes=True)
                    for version in versions
                    if version.dataset_id == dataset.id
                ],
            )
            for dataset in datasets
        ]

    def _rows_of(self, patients: set[str], row: DatasetRow) -> int | None:
        dataset = self._datasets.load(row.name, row.version)
        found = 0 if dataset.patients is None else sum(map(patients.__contains__, dataset.patients))
        return found or (None if dataset.schema.patient is None else 0)

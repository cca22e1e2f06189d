"""Registered tables. A version never changes once it is stored."""

from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.orm import Session

from concilium.errors import Conflict
from concilium.services.access.actors import Actor
from concilium.services.lookups import LIVE_DATASETS, LIVE_VERSIONS, UNFINISHED, find_dataset
from concilium.services.records.actions import record_action
from concilium.services.registry.blobs import Blobs
from concilium.services.shapes import View, check_name
from concilium.storage.database import Database
from concilium.storage.rows.registry import DatasetRow, JobRow
from concilium.tables.checks.review import Review
from concilium.tables.dataset import Dataset
from concilium.tables.registration import Prepared, prepare_dataset
from concilium.tables.schema import DatasetOptions, Schema


class DatasetSummary(View):
    name: str
    version: int
    rows: int
    classes: dict[str, int]
    digest: str
    created_at: datetime
    created_by: str


class DatasetDetail(Review, Schema):
    name: str
    version: int | None
    rows: int
    classes: dict[str, int]  # type: ignore[assignment]
    digest: str
    created_at: datetime | None = None
    created_by: str | None = None


class Datasets:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._database = database
        self._blobs = blobs

    def preview(self, name: str, content: bytes, options: DatasetOptions) -> DatasetDetail:
        """What `register` would say, with nothing stored."""
        check_name(name)
        return _detail(_new_row(name, prepare_dataset(content, options)))

    def register(
        self, name: str, content: bytes, options: DatasetOptions, actor: Actor
    ) -> DatasetDetail:
        check_name(name)
        return self.store(name, prepare_dataset(content, options), actor, [])

    def store(
        self,
        name: str,
        prepared: Prepared,
        actor: Actor,
        cases: list[str],
        builds_on: int | None = None,
    ) -> DatasetDetail:
        """Store the dataset's next version.

        `cases` names the confirmed cases that its last rows are. `builds_on` is the version that
        it was made from, which must still be the newest.
        """
        row = _new_row(name, prepared)
        row.confirmed_cases = cases
        newest = sa.select(sa.func.max(DatasetRow.version)).filter_by(name=name)
        with (
            self._blobs.storing(prepared.dataset.to_bytes()) as row.blob_id,
            self._database.writing() as session,
        ):
            if builds_on and (latest := find_dataset(session, name).version) != builds_on:
                raise Conflict(
                    f"The newest version of '{name}' changed from {builds_on} to {latest} "
                    "meanwhile, so nothing was stored. Look at it, and try again."
                )
            row.version = (session.scalar(newest) or 0) + 1
            row.created_by = str(actor)
            session.add(row)
            record_action(session, actor, "dataset.register", name, version=row.version)
            session.flush()
            return _detail(row)

    def all(self) -> list[DatasetSummary]:
        with self._database.reading() as session:
            rows = session.scalars(LIVE_DATASETS.order_by(DatasetRow.name, DatasetRow.version))
            return [DatasetSummary.model_validate(row) for row in rows]

    def describe(self, name: str, version: int | None = None) -> DatasetDetail:
        with self._database.reading() as session:
            return _detail(find_dataset(session, name, version))

    def load(self, name: str, version: int | None = None) -> Dataset:
        with self._database.reading() as session:
            row = find_dataset(session, name, version)
        dataset = Dataset.from_bytes(self._blobs.read(str(row.blob_id)))
        if dataset.digest != row.digest:
            raise Conflict(f"The stored rows of dataset '{name}' do not match their digest.")
        return dataset

    def delete(self, name: str, version: int | None, actor: Actor) -> None:
        """With no version, every version, or none if any of them is still needed."""
        with self._database.writing() as session:
            rows = [find_dataset(session, name, version)]
            if version is None:
                rows = list(session.scalars(LIVE_DATASETS.filter_by(name=name)))
            blob_ids = [str(row.blob_id) for row in rows]
            for row in rows:
                _refuse_if_needed(session, row)
                row.blob_id, row.schema, row.review, row.confirmed_cases = None, {}, {}, []
                record_action(session, actor, "dataset.delete", name, version=row.version)
        for blob_id in blob_ids:
            self._blobs.release(blob_id)


def _refuse_if_needed(session: Session, dataset: DatasetRow) -> None:
    versions = session.scalars(LIVE_VERSIONS.filter_by(dataset_id=dataset.id))
    jobs = sa.select(JobRow.id).filter_by(dataset_id=dataset.id)
    users = [f"model '{row.model}' version {row.version}" for row in versions]
    users += [f"job {id_}" for id_ in session.scalars(jobs.where(JobRow.status.in_(UNFINISHED)))]
    if users:
        raise Conflict(
            f"Version {dataset.version} of '{dataset.name}' is needed by {', '.join(users)}."
        )


def _new_row(name: str, prepared: Prepared) -> DatasetRow:
    return DatasetRow(
        name=name,
        digest=prepared.dataset.digest,
        rows=len(prepared.dataset.y),
        classes=prepared.dataset.class_counts,
        schema=prepared.dataset.schema.model_dump(mode="json"),
        review=prepared.review.model_dump(mode="json"),
    )


def _detail(row: DatasetRow) -> DatasetDetail:
    summary = {field: getattr(row, field) for field in DatasetSummary.model_fields}
    return DatasetDetail.model_validate(row.schema | row.review | summary)

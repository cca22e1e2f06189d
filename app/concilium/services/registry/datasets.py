"""Registered tables. A version never changes once it is stored."""

from collections.abc import Iterator
from datetime import datetime

import sqlalchemy as sa
from pydantic import Field
from sqlalchemy.orm import Session, undefer

from concilium.errors import Conflict
from concilium.services.access.actors import Actor
from concilium.services.lookups import (
    LIVE_DATASETS,
    LIVE_VERSIONS,
    UNFINISHED_JOBS,
    datasets_seen,
    find_dataset,
    find_version,
    newest_dataset,
)
from concilium.services.records.actions import record_action
from concilium.services.registry.blobs import Blobs
from concilium.services.registry.expectations import require_version
from concilium.services.shapes import View, check_name
from concilium.storage.database import Database
from concilium.storage.rows.registry import DatasetRow
from concilium.tables.checks.review import Review
from concilium.tables.columns.alignment import why_unusable
from concilium.tables.columns.spelling import fold, match_names
from concilium.tables.dataset import Dataset
from concilium.tables.identity import names_every_patient, patients_of
from concilium.tables.registration import Prepared, prepare_dataset
from concilium.tables.schema import DatasetOptions, Notice, Schema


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
    patients: int | None = Field(None, description="Given if every row names its patient.")
    classes: dict[str, int]  # type: ignore[assignment]
    digest: str
    options: DatasetOptions | None = Field(None, description="As it was registered, if recorded.")
    needed_by: list[str] = Field([], description="The versions and jobs that bar its deletion.")
    created_at: datetime | None = None
    created_by: str | None = None


class Datasets:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._database = database
        self._blobs = blobs

    def preview(self, name: str, content: bytes, options: DatasetOptions) -> DatasetDetail:
        """What `register` would say, with nothing stored."""
        check_name(name)
        row = _new_row(name, prepare_dataset(content, options), options)
        with self._database.reading() as session:
            return _as_successor(row, newest_dataset(session, name))

    def register(
        self,
        name: str,
        content: bytes,
        options: DatasetOptions,
        actor: Actor,
        if_newest: int | None = None,
    ) -> DatasetDetail:
        """Store a file as the dataset's next version. `if_newest` is 0 for a new name."""
        check_name(name)
        prepared = prepare_dataset(content, options)
        return self._store(_new_row(name, prepared, options), prepared.dataset, actor, if_newest)

    def store(
        self,
        name: str,
        prepared: Prepared,
        actor: Actor,
        cases: list[str],
        builds_on: int | None = None,
    ) -> DatasetDetail:
        """Store rows that came from no file as the dataset's next version.

        `cases` names the confirmed cases that its last rows are. `builds_on` is the version that
        it was made from, which must still be the newest.
        """
        row = _new_row(
            name, prepared, self.describe(name, builds_on).options if builds_on else None
        )
        row.confirmed_cases = cases
        return self._store(row, prepared.dataset, actor, builds_on)

    def all(self) -> list[DatasetSummary]:
        with self._database.reading() as session:
            return [DatasetSummary.model_validate(row) for row in session.scalars(_IN_ORDER)]

    def suited_to(self, model: str, version: int) -> list[DatasetSummary]:
        """Those that can validate or recalibrate the version: its columns, and not its rows."""
        described = _IN_ORDER.options(undefer(DatasetRow.schema), undefer(DatasetRow.review))
        with self._database.reading() as session:
            row = find_version(session, model, version)
            schema = Schema.model_validate(row.schema)
            seen = {row.origin["dataset_digest"]}
            seen |= {dataset.digest for dataset in datasets_seen(session, row)}
            return [
                DatasetSummary.model_validate(dataset)
                for dataset in session.scalars(described)
                if dataset.digest not in seen and _suits(dataset, schema)
            ]

    def describe(self, name: str, version: int | None = None) -> DatasetDetail:
        """With no version, the newest."""
        with self._database.reading() as session:
            row = find_dataset(session, name, version)
            detail = _detail(row, needed_by=list(_users(session, row)))
        # The first release stored no count.
        if detail.patient and detail.options is None and detail.patients is None:
            return detail.model_copy(update={"patients": _patients(self.load(name, row.version))})
        return detail

    def load(self, name: str, version: int | None = None) -> Dataset:
        with self._database.reading() as session:
            row = find_dataset(session, name, version)
        dataset = Dataset.from_bytes(self._blobs.read(str(row.blob_id)))
        if dataset.digest != row.digest:
            raise Conflict(f"The stored rows of dataset '{name}' do not match their digest.")
        return dataset

    def delete(
        self, name: str, version: int | None, actor: Actor, if_newest: int | None = None
    ) -> None:
        """With no version, every version, or none if any of them is still needed."""
        with self._database.writing() as session:
            rows = [find_dataset(session, name, version)]
            _require_newest(name, newest_dataset(session, name), if_newest)
            if version is None:
                rows = list(session.scalars(LIVE_DATASETS.filter_by(name=name)))
            blob_ids = [str(row.blob_id) for row in rows]
            for row in rows:
                if users := ", ".join(_users(session, row)):
                    raise Conflict(f"Version {row.version} of '{name}' is needed by {users}.")
                row.blob_id = row.options = None
                row.schema, row.review, row.confirmed_cases = {}, {}, []
                record_action(session, actor, "dataset.delete", name, version=row.version)
        for blob_id in blob_ids:
            self._blobs.release(blob_id)

    def _store(
        self, row: DatasetRow, dataset: Dataset, actor: Actor, if_newest: int | None
    ) -> DatasetDetail:
        last_number = sa.select(sa.func.max(DatasetRow.version)).filter_by(name=row.name)
        with (
            self._blobs.storing(dataset.to_bytes()) as row.blob_id,
            self._database.writing() as session,
        ):
            newest = newest_dataset(session, row.name)
            _require_newest(row.name, newest, if_newest)
            row.version, row.created_by = (session.scalar(last_number) or 0) + 1, str(actor)
            session.add(row)
            record_action(session, actor, "dataset.register", row.name, version=row.version)
            session.flush()
            return _as_successor(row, newest)


_IN_ORDER = LIVE_DATASETS.order_by(DatasetRow.name, DatasetRow.version)


def _require_newest(name: str, newest: DatasetRow | None, expected: int | None) -> None:
    actual = newest.version if newest else None
    require_version(f"newest version of the dataset '{name}'", actual, if_newest=expected)


def _users(session: Session, dataset: DatasetRow) -> Iterator[str]:
    for version in session.scalars(LIVE_VERSIONS):
        if dataset.id in version.dataset_ids:
            yield f"model '{version.model}' version {version.version}"
    for job in session.scalars(UNFINISHED_JOBS.filter_by(dataset_id=dataset.id)):
        yield f"job {job.id}"


def _suits(dataset: DatasetRow, wanted: Schema) -> bool:
    # Of the unused columns, only these are stored.
    kept = [c["name"] for c in dataset.review["columns"] if c["reason"] in ("constant", "empty")]
    return not why_unusable(Schema(**dataset.schema | {"unused": kept}), wanted)


def _patients(dataset: Dataset) -> int | None:
    return len(patients_of(dataset)) if names_every_patient(dataset) else None


def _new_row(name: str, prepared: Prepared, options: DatasetOptions | None) -> DatasetRow:
    return DatasetRow(
        name=name,
        digest=prepared.dataset.digest,
        rows=len(prepared.dataset.y),
        patients=_patients(prepared.dataset),
        classes=prepared.dataset.class_counts,
        options=options.model_dump(mode="json", exclude_defaults=True) if options else None,
        schema=prepared.dataset.schema.model_dump(mode="json"),
        review=prepared.review.model_dump(mode="json"),
        confirmed_cases=[],
    )


def _detail(row: DatasetRow, **more: object) -> DatasetDetail:
    names = [*DatasetSummary.model_fields, "patients", "options"]
    own = {name: getattr(row, name) for name in names}
    return DatasetDetail.model_validate(row.schema | row.review | own | more)


def _as_successor(row: DatasetRow, newest: DatasetRow | None) -> DatasetDetail:
    """With a warning first if the table has little to do with the one whose name it takes."""
    if newest is None or not (
        difference := _unrelated(Schema(**newest.schema), Schema(**row.schema))
    ):
        return _detail(row)
    message = (
        f"This table looks unrelated to version {newest.version} of '{row.name}': {difference}. "
        "Retraining and confirmed cases use the newest version, so another name may be better."
    )
    warning = Notice(code="unrelated_table", message=message)
    return _detail(row, warnings=[warning, *row.review["warnings"]])


def _unrelated(old: Schema, new: Schema) -> str | None:
    features = [feature.name for feature in old.features]
    shared = match_names(features, [*(feature.name for feature in new.features), *new.unused])
    if 2 * len(shared) <= len(features):
        return f"it has {len(shared):,} of that table's {len(features):,} features"
    if set(map(fold, old.classes)).isdisjoint(map(fold, new.classes)):
        return "it has none of that table's classes"
    return None

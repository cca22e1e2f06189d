"""Finding the row that a caller named, or saying that there is none."""

import sqlalchemy as sa
from sqlalchemy.orm import Session

from concilium.errors import Conflict, NotFound
from concilium.storage.rows.registry import DatasetRow, JobRow, ModelRow, VersionRow

UNFINISHED = ("queued", "running")
UNFINISHED_JOBS = sa.select(JobRow).where(JobRow.status.in_(UNFINISHED))
LIVE_DATASETS = sa.select(DatasetRow).where(DatasetRow.blob_id.is_not(None))
LIVE_VERSIONS = sa.select(VersionRow).where(VersionRow.blob_id.is_not(None))


def newest_dataset(session: Session, name: str) -> DatasetRow | None:
    return session.scalar(
        LIVE_DATASETS.filter_by(name=name).order_by(DatasetRow.version.desc()).limit(1)
    )


def find_dataset(session: Session, name: str, version: int | None = None) -> DatasetRow:
    """With no version, the newest."""
    named = LIVE_DATASETS.filter_by(name=name, version=version)
    row = session.scalar(named) if version else newest_dataset(session, name)
    if row is None:
        which = f"version {version} of " if version else ""
        raise NotFound(f"There is no {which}dataset '{name}'.", field="dataset")
    return row


def find_model(session: Session, name: str) -> ModelRow:
    row = session.get(ModelRow, name)
    if row is None:
        raise NotFound(f"There is no model '{name}'.")
    return row


def find_version(session: Session, name: str, version: int | None = None) -> VersionRow:
    """With no version, the served one."""
    model = find_model(session, name)
    version = version or model.served_version
    if version is None:
        raise NotFound(f"Model '{name}' has no served version. Promote one first.")
    row = session.scalar(LIVE_VERSIONS.filter_by(model=name, version=version))
    if row is None:
        raise NotFound(f"Model '{name}' has no version {version}.", field="version")
    return row


def training_set(version: VersionRow) -> DatasetRow:
    if version.dataset is None:
        raise Conflict(
            f"Version {version.version} of '{version.model}' was imported: its dataset is not here."
        )
    return version.dataset


def datasets_seen(session: Session, version: VersionRow) -> list[DatasetRow]:
    """Its training set, if that is here, and then each that it was recalibrated on here."""
    return [session.get_one(DatasetRow, dataset_id) for dataset_id in version.dataset_ids]


def last_number(session: Session, name: str) -> int:
    """The highest that a version of this name ever had, or 0."""
    return session.scalar(sa.select(sa.func.max(VersionRow.version)).filter_by(model=name)) or 0


def find_job(session: Session, job_id: str) -> JobRow:
    row = session.get(JobRow, job_id)
    if row is None:
        raise NotFound("No job has that id.")
    return row

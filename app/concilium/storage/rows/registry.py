"""Datasets, models, versions and the jobs that make them. Patient values are in `blob_parts`."""

from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column, relationship

from concilium.storage.rows.base import Base, CreatedAt, Id, Json


class BlobPartRow(Base):
    __tablename__ = "blob_parts"

    blob_id: Mapped[str] = mapped_column(primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    content: Mapped[bytes]


class DatasetRow(Base):
    """A deleted dataset keeps an emptied row, so that its number is never used again."""

    __tablename__ = "datasets"
    __table_args__ = (sa.UniqueConstraint("name", "version"),)

    id: Mapped[Id]
    name: Mapped[str]
    version: Mapped[int]
    digest: Mapped[str]
    blob_id: Mapped[str | None]
    rows: Mapped[int]
    classes: Mapped[Json]
    schema: Mapped[Json] = mapped_column(deferred=True)
    review: Mapped[Json] = mapped_column(deferred=True)
    # The cases that its last rows came from, if outcomes were added to it.
    confirmed_cases: Mapped[list[str]] = mapped_column(deferred=True)
    created_at: Mapped[CreatedAt]
    created_by: Mapped[str]


class ModelRow(Base):
    __tablename__ = "models"

    name: Mapped[str] = mapped_column(primary_key=True)
    # The last is served; a rollback removes it.
    promotions: Mapped[list[int]]
    shadow_version: Mapped[int | None]
    card: Mapped[Json]

    @property
    def served_version(self) -> int | None:
        return self.promotions[-1] if self.promotions else None


class VersionRow(Base):
    """A deleted version loses its artifact and keeps its row, which audit records refer to."""

    __tablename__ = "versions"

    model: Mapped[str] = mapped_column(sa.ForeignKey("models.name"), primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    # An imported version has neither.
    job_id: Mapped[str | None] = mapped_column(sa.ForeignKey("jobs.id"), unique=True)
    dataset_id: Mapped[str | None] = mapped_column(sa.ForeignKey("datasets.id"))
    origin: Mapped[Json]
    blob_id: Mapped[str | None]
    digest: Mapped[str]
    recipe: Mapped[Json]
    libraries: Mapped[Json]
    holds_rows: Mapped[bool]
    metrics: Mapped[Json]
    schema: Mapped[Json] = mapped_column(deferred=True)
    member_ids: Mapped[list[str]] = mapped_column(deferred=True)
    report: Mapped[Json] = mapped_column(deferred=True)
    reference: Mapped[Json] = mapped_column(deferred=True)
    gate: Mapped[Json | None]
    created_at: Mapped[CreatedAt]
    created_by: Mapped[str]

    dataset: Mapped[DatasetRow | None] = relationship()

    @property
    def imported(self) -> bool:
        return self.dataset_id is None


class JobRow(Base):
    __tablename__ = "jobs"

    id: Mapped[Id]
    kind: Mapped[str]
    model: Mapped[str | None]
    dataset_id: Mapped[str] = mapped_column(sa.ForeignKey("datasets.id"))
    task: Mapped[Json]
    status: Mapped[str] = mapped_column(default="queued", index=True)
    progress: Mapped[float] = mapped_column(default=0.0)
    stage: Mapped[str | None]
    attempts: Mapped[int] = mapped_column(default=0)
    version: Mapped[int | None]
    error: Mapped[str | None]
    note: Mapped[str | None]
    result: Mapped[Json | None] = mapped_column(deferred=True)
    created_at: Mapped[CreatedAt]
    created_by: Mapped[str]
    finished_at: Mapped[datetime | None]

    dataset: Mapped[DatasetRow] = relationship()


class WorkerRow(Base):
    __tablename__ = "workers"

    id: Mapped[Id]
    # A count, not a time: hosts' clocks need not agree.
    beats: Mapped[int] = mapped_column(sa.BigInteger)

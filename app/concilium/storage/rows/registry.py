"""Datasets, models, versions and the jobs that make them. Patient values are in `blob_parts`."""

from datetime import datetime
from typing import Literal

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column, relationship

from concilium.storage.rows.base import Base, CreatedAt, Id, Json

Alteration = Literal["imported", "recalibrated", "restated"]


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
    patients: Mapped[int | None]
    classes: Mapped[Json]
    options: Mapped[Json | None] = mapped_column(deferred=True)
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
    served_since: Mapped[datetime | None]
    # When a person, and not a job, last chose what is served.
    chosen_at: Mapped[datetime | None]
    # Lower numbers, and earlier jobs, belong to a retired model that had this name.
    first_version: Mapped[int] = mapped_column(default=1, server_default="1")
    retired_at: Mapped[datetime | None]

    @property
    def served_version(self) -> int | None:
        return self.promotions[-1] if self.promotions else None

    @property
    def previous_version(self) -> int | None:
        """The one that a rollback would serve."""
        return self.promotions[-2] if len(self.promotions) > 1 else None


class VersionRow(Base):
    """A deleted version keeps an emptied row, with what its audit records need to be read."""

    __tablename__ = "versions"

    model: Mapped[str] = mapped_column(sa.ForeignKey("models.name"), primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    job_id: Mapped[str | None] = mapped_column(sa.ForeignKey("jobs.id"), unique=True)
    # The training set, unless it is at another site, and those that it was recalibrated on here.
    dataset_id: Mapped[str | None] = mapped_column(sa.ForeignKey("datasets.id"))
    calibration_ids: Mapped[list[str]] = mapped_column(default=list, server_default="[]")
    origin: Mapped[Json]
    blob_id: Mapped[str | None]
    # The blob of the predictions behind its report, which are for the last of `dataset_ids`.
    held_out_id: Mapped[str | None]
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
    approval: Mapped[Json | None]
    created_at: Mapped[CreatedAt]
    created_by: Mapped[str]

    dataset: Mapped[DatasetRow | None] = relationship()
    validation_rows: Mapped[list["ValidationRow"]] = relationship(
        cascade="all, delete-orphan", order_by="ValidationRow.id"
    )

    @property
    def imported(self) -> bool:
        return self.dataset_id is None

    @property
    def dataset_ids(self) -> list[str]:
        """Every dataset here that it has learned from, in that order."""
        return [*filter(None, [self.dataset_id]), *self.calibration_ids]

    @property
    def provenance(self) -> list[Alteration]:
        """In which ways it differs from a model as trained here, each named once."""
        kinds = {change["kind"] for change in self.origin["changes"]}
        # A stated prevalence may also come with the recipe, and a recalibration replaces it.
        restated: list[Alteration] = ["restated"] if self.recipe.get("prevalence") else []
        return [*sorted(kinds - {"restated"}), *restated]


class ValidationRow(Base):
    """A version's report on another dataset, made here or brought along by an import."""

    __tablename__ = "validations"
    __table_args__ = (
        sa.ForeignKeyConstraint(["model", "version"], ["versions.model", "versions.version"]),
    )

    id: Mapped[str] = mapped_column(primary_key=True)  # That of its job.
    model: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    dataset: Mapped[str]
    dataset_version: Mapped[int]
    dataset_digest: Mapped[str]
    report: Mapped[Json]
    created_at: Mapped[CreatedAt]
    created_by: Mapped[str]


class JobRow(Base):
    __tablename__ = "jobs"

    id: Mapped[Id]
    kind: Mapped[str]
    model: Mapped[str | None]
    # Restating an imported version needs none.
    dataset_id: Mapped[str | None] = mapped_column(sa.ForeignKey("datasets.id"))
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

    dataset: Mapped[DatasetRow | None] = relationship()

    @property
    def purpose(self) -> str:
        return str(self.task.get("purpose", self.kind))

    @property
    def recipes(self) -> list[Json]:
        return [self.task["recipe"]] if "recipe" in self.task else self.task.get("recipes", [])


class WorkerRow(Base):
    __tablename__ = "workers"

    id: Mapped[Id]
    # A count, not a time: hosts' clocks need not agree.
    beats: Mapped[int] = mapped_column(sa.BigInteger)

"""The database's tables, apart from those in `ehr_rows`.

Patient values are in `blob_parts`, in `predictions`, and in the rows that go with a prediction.
"""

import os
import time
from datetime import UTC, datetime
from typing import Annotated, Any

import sqlalchemy as sa
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

Json = dict[str, Any]


def new_id() -> str:
    """Unique, and ordered by time so that inserts and pages follow the primary key."""
    return f"{time.time_ns():016x}{os.urandom(6).hex()}"


def first_id_at(moment: datetime) -> str:
    return f"{max(0, round(moment.timestamp() * 1e6)) * 1000:016x}"


def now() -> datetime:
    return datetime.now(UTC)


class UtcTime(sa.TypeDecorator[datetime]):
    """SQLite forgets the zone and PostgreSQL answers in the server's; both come back as UTC."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


Id = Annotated[str, mapped_column(primary_key=True, default=new_id)]
CreatedAt = Annotated[datetime, mapped_column(default=now)]


class Base(DeclarativeBase):
    metadata = sa.MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map = {  # noqa: RUF012
        Json: sa.JSON(none_as_null=True),
        list[str]: sa.JSON(none_as_null=True),
        list[int]: sa.JSON(none_as_null=True),
        datetime: UtcTime,
    }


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


class KeyRow(Base):
    __tablename__ = "keys"

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    role: Mapped[str]
    models: Mapped[list[str] | None]
    secret_hash: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[CreatedAt]
    revoked_at: Mapped[datetime | None]


class SessionRow(Base):
    __tablename__ = "sessions"

    token_hash: Mapped[str] = mapped_column(primary_key=True)
    key_id: Mapped[str] = mapped_column(sa.ForeignKey("keys.id"))
    created_at: Mapped[CreatedAt]
    seen_at: Mapped[CreatedAt]


class FailedSignInRow(Base):
    __tablename__ = "failed_sign_ins"

    id: Mapped[Id]
    address: Mapped[str] = mapped_column(index=True)
    at: Mapped[CreatedAt]


class PredictionRow(Base):
    __tablename__ = "predictions"

    id: Mapped[Id]
    model: Mapped[str]
    version: Mapped[int]
    caller: Mapped[str]
    case_id: Mapped[str | None]
    patient_id: Mapped[str | None]
    prediction: Mapped[str]
    needs_review: Mapped[bool]
    features: Mapped[bytes]
    # The answer's JSON exactly as sent, less `members`, which is rendered from `votes`.
    answer: Mapped[bytes]
    votes: Mapped[bytes]

    @property
    def at(self) -> datetime:
        return datetime.fromtimestamp(int(self.id[:16], 16) // 1000 / 1e6, UTC)


# It holds all that monitoring counts, so that counting reads no record.
sa.Index(
    "ix_predictions_usage",
    PredictionRow.model,
    PredictionRow.id,
    PredictionRow.version,
    PredictionRow.prediction,
    PredictionRow.needs_review,
)
for _column in (PredictionRow.case_id, PredictionRow.patient_id):
    _given = _column.is_not(None)
    sa.Index(None, _column, sqlite_where=_given, postgresql_where=_given)


class OutcomeRow(Base):
    __tablename__ = "outcomes"

    id: Mapped[Id]
    model: Mapped[str]
    case: Mapped[str] = mapped_column(index=True)
    prediction_id: Mapped[str] = mapped_column(
        sa.ForeignKey("predictions.id", ondelete="CASCADE"), index=True
    )
    diagnosis: Mapped[str | None]
    current: Mapped[bool] = mapped_column(default=True)
    created_at: Mapped[CreatedAt]
    created_by: Mapped[str]


class ActionRow(Base):
    __tablename__ = "actions"

    id: Mapped[Id]
    at: Mapped[CreatedAt]
    actor: Mapped[str]
    action: Mapped[str]
    subject: Mapped[str]
    details: Mapped[Json]

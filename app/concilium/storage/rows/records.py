"""The audit trail. Patient values are in `predictions`, and in the rows that go with one."""

from datetime import UTC, datetime

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from concilium.storage.rows.base import Base, CreatedAt, Id, Json

INTAKE = "new_predictions"
"""On PostgreSQL, the view that records are inserted through: see `wiping.postgresql`."""


class PredictionRow(Base):
    __tablename__ = "predictions"

    id: Mapped[Id]
    model: Mapped[str]
    version: Mapped[int]
    caller: Mapped[str]
    # Whom a record system says that it asked for.
    user_id: Mapped[str | None]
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
    # Made up at a case's first outcome. A dataset remembers by it which row is the case's.
    case: Mapped[str]
    prediction_id: Mapped[str] = mapped_column(
        sa.ForeignKey("predictions.id", ondelete="CASCADE"), index=True
    )
    diagnosis: Mapped[str | None]
    current: Mapped[bool] = mapped_column(default=True)
    created_at: Mapped[CreatedAt]
    created_by: Mapped[str]


class ErasureRow(Base):
    """An erasure, or a purge by age. It never says whose."""

    __tablename__ = "erasures"

    id: Mapped[Id]
    at: Mapped[CreatedAt]
    by: Mapped[str]
    patients: Mapped[int]
    records: Mapped[int]
    # By dataset id, the places of those patients' rows; null if the dataset cannot tell.
    held: Mapped[Json]


class LeftoverRow(Base):
    """A table whose files may still hold something that was deleted."""

    __tablename__ = "leftovers"

    id: Mapped[Id]
    table_name: Mapped[str]
    obstacle: Mapped[str | None]


class ActionRow(Base):
    __tablename__ = "actions"

    id: Mapped[Id]
    at: Mapped[CreatedAt]
    actor: Mapped[str]
    action: Mapped[str]
    subject: Mapped[str]
    details: Mapped[Json]

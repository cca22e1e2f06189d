"""The tables of the link to the health record."""

from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from concilium.storage.rows.base import Base, Id, Json


class BindingsRow(Base):
    __tablename__ = "bindings"

    model: Mapped[str] = mapped_column(sa.ForeignKey("models.name"), primary_key=True)
    format: Mapped[int]
    document: Mapped[Json]


class FeedbackRow(Base):
    """A comment may describe the patient, so the row goes when its prediction is erased."""

    __tablename__ = "card_feedback"

    id: Mapped[Id]
    prediction_id: Mapped[str] = mapped_column(
        sa.ForeignKey("predictions.id", ondelete="CASCADE"), index=True
    )
    caller: Mapped[str]
    outcome: Mapped[str]
    at: Mapped[datetime]
    reason: Mapped[str | None]
    comment: Mapped[str | None]


class SeenTokenRow(Base):
    __tablename__ = "seen_tokens"

    # Of the token's issuer and id.
    digest: Mapped[str] = mapped_column(primary_key=True)
    expires_at: Mapped[datetime] = mapped_column(index=True)

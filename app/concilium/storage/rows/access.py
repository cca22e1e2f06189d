"""Keys, people and console sessions."""

from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from concilium.storage.rows.base import Base, CreatedAt, Id


class KeyRow(Base):
    __tablename__ = "keys"

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    role: Mapped[str]
    models: Mapped[list[str] | None]
    secret_hash: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[CreatedAt]
    revoked_at: Mapped[datetime | None]
    expires_at: Mapped[datetime | None]


class PersonRow(Base):
    """As the provider described them at their latest sign-in."""

    __tablename__ = "people"
    __table_args__ = (sa.UniqueConstraint("issuer", "subject"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    issuer: Mapped[str]
    subject: Mapped[str]
    name: Mapped[str]
    groups: Mapped[list[str]]
    signed_in_at: Mapped[datetime]


class SessionRow(Base):
    """A key's or a person's."""

    __tablename__ = "sessions"

    token_hash: Mapped[str] = mapped_column(primary_key=True)
    key_id: Mapped[str | None] = mapped_column(sa.ForeignKey("keys.id"))
    person_id: Mapped[str | None] = mapped_column(sa.ForeignKey("people.id"))
    created_at: Mapped[CreatedAt]
    seen_at: Mapped[CreatedAt]


class FailedSignInRow(Base):
    __tablename__ = "failed_sign_ins"

    id: Mapped[Id]
    address: Mapped[str] = mapped_column(index=True)
    at: Mapped[CreatedAt]

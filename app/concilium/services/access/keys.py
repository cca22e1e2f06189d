"""API keys: made once, shown once, stored as a hash."""

import hashlib
import secrets
from datetime import datetime
from typing import Self

import sqlalchemy as sa
from pydantic import Field, model_validator
from sqlalchemy.orm import Session

from concilium.errors import NotFound, Unauthenticated
from concilium.services.access.actors import Actor, Role
from concilium.services.records.actions import record_action
from concilium.services.shapes import Label, Name, RequestBody, View
from concilium.storage.database import Database
from concilium.storage.rows.access import KeyRow
from concilium.storage.rows.base import now


class KeyRequest(RequestBody):
    name: Label = Field(examples=["ward-3"])
    role: Role = Field(examples=["predict"])
    models: list[Name] | None = Field(
        None, min_length=1, max_length=1000, description="Limits a predict key to these models."
    )

    @model_validator(mode="after")
    def _only_predict_keys_are_limited(self) -> Self:
        # An admin could lift the limit by making another key, so it would be a false comfort.
        if self.models and self.role != "predict":
            raise ValueError("only a predict key can be limited to named models")
        return self


class Key(View):
    id: str
    name: str
    role: Role
    models: list[str] | None
    created_at: datetime
    revoked_at: datetime | None

    @property
    def actor(self) -> Actor:
        return Actor("key", self.id, self.name, self.role, self.models)


class NewKey(Key):
    key: str = Field(description="The secret. It is not stored and cannot be shown again.")


class Keys:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, asked: KeyRequest, actor: Actor) -> NewKey:
        secret = f"cnc_{secrets.token_hex(32)}"
        row = KeyRow(id=secrets.token_hex(6), secret_hash=hash_secret(secret), **asked.model_dump())
        with self._database.writing() as session:
            session.add(row)
            record_action(session, actor, "key.create", row.id, **asked.model_dump())
            session.flush()
            return NewKey(key=secret, **dict(Key.model_validate(row)))

    def all(self) -> list[Key]:
        with self._database.reading() as session:
            rows = session.scalars(sa.select(KeyRow).order_by(KeyRow.created_at))
            return [Key.model_validate(row) for row in rows]

    def revoke(self, key_id: str, actor: Actor) -> Key:
        with self._database.writing() as session:
            row = session.get(KeyRow, key_id)
            if row is None:
                raise NotFound("No key has that id. List the keys to see their ids.")
            if row.revoked_at is None:
                row.revoked_at = now()
                record_action(session, actor, "key.revoke", row.id, name=row.name)
            return Key.model_validate(row)

    def authenticate(self, secret: str) -> Actor:
        live = sa.select(KeyRow).filter_by(secret_hash=hash_secret(secret), revoked_at=None)
        with self._database.reading() as session:
            row = session.scalar(live)
            if row is None:
                raise Unauthenticated("The key is unknown or revoked.")
            return Key.model_validate(row).actor


def forget_model(session: Session, model: str, actor: Actor) -> None:
    """Take a retired model off the keys limited to it, so that none opens the name's next holder.

    A key that is left with no model is revoked. Part of the caller's transaction.
    """
    limited = sa.select(KeyRow).where(KeyRow.models.is_not(None), KeyRow.revoked_at.is_(None))
    for row in session.scalars(limited).all():
        if model not in (row.models or ()):
            continue
        if others := [name for name in row.models or () if name != model]:
            row.models = others
            record_action(session, actor, "key.limit", row.id, models=others, retired=model)
        else:
            row.revoked_at = now()
            record_action(session, actor, "key.revoke", row.id, name=row.name, retired=model)


def hash_secret(secret: str) -> str:
    """For keys and tokens of 256 random bits, where a fast hash leaves nothing to guess."""
    return hashlib.sha256(secret.encode()).hexdigest()

"""API keys: made once, shown once, stored as a hash."""

import hashlib
import secrets
from datetime import datetime, timedelta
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

LAST_ADMIN_KEY = (
    "No other admin key works. Unless an admin can sign in through a provider, only "
    "`concilium keys create`, on the server, can make the next."
)


class Grant(RequestBody):
    """What a key, or a group of people, is given."""

    role: Role = Field(examples=["predict"])
    models: list[Name] | None = Field(
        None, min_length=1, max_length=1000, description="Limits the predict role to these models."
    )

    @model_validator(mode="after")
    def _only_predict_is_limited(self) -> Self:
        # The other roles reach datasets, jobs or records of every model: it would be false comfort.
        if self.models and self.role != "predict":
            raise ValueError("only the predict role can be limited to named models")
        return self


class KeyRequest(Grant):
    name: Label = Field(examples=["ward-3"])
    expires_in_days: float | None = Field(
        None, gt=0, le=36_500, description="By default, it works until it is revoked."
    )


class Key(View):
    id: str
    name: str
    role: Role
    models: list[str] | None
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None

    @property
    def is_live(self) -> bool:
        return self.revoked_at is None and (self.expires_at is None or self.expires_at > now())

    def is_last_admin(self, keys: list["Key"]) -> bool:
        """Whether it is the only one of `keys` with which access can still be managed."""
        return [key.id for key in keys if key.role == "admin" and key.is_live] == [self.id]

    @property
    def actor(self) -> Actor:
        return Actor("key", self.id, self.name, self.role, self.models)


class NewKey(Key):
    key: str = Field(description="The secret. It is not stored and cannot be shown again.")


class RevokedKey(Key):
    warning: str | None = Field(description="Given if this was the last admin key that worked.")


class Keys:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, asked: KeyRequest, actor: Actor) -> NewKey:
        secret = f"cnc_{secrets.token_hex(32)}"
        given, days = asked.model_dump(exclude={"expires_in_days"}), asked.expires_in_days
        row = KeyRow(id=secrets.token_hex(6), secret_hash=hash_secret(secret), **given)
        if days:
            row.expires_at = now() + timedelta(days=days)
            given["expires_at"] = row.expires_at.isoformat()
        with self._database.writing() as session:
            session.add(row)
            record_action(session, actor, "key.create", row.id, **given)
            session.flush()
            return NewKey(key=secret, **dict(Key.model_validate(row)))

    def all(self) -> list[Key]:
        with self._database.reading() as session:
            return _all(session)

    def revoke(self, key_id: str, actor: Actor) -> RevokedKey:
        with self._database.writing() as session:
            row = session.get(KeyRow, key_id)
            if row is None:
                raise NotFound("No key has that id. List the keys to see their ids.")
            was_last = Key.model_validate(row).is_last_admin(_all(session))
            if row.revoked_at is None:
                row.revoked_at = now()
                record_action(session, actor, "key.revoke", row.id, name=row.name)
            warning = LAST_ADMIN_KEY if was_last else None
            return RevokedKey(warning=warning, **dict(Key.model_validate(row)))

    def authenticate(self, secret: str) -> Actor:
        with self._database.reading() as session:
            row = session.scalar(sa.select(KeyRow).filter_by(secret_hash=hash_secret(secret)))
            if row is None or row.revoked_at:
                raise Unauthenticated("The key is unknown or revoked.")
            key = Key.model_validate(row)
        if not key.is_live:
            raise Unauthenticated(f"The key expired at {key.expires_at:%Y-%m-%d %H:%M} UTC.")
        return key.actor


def _all(session: Session) -> list[Key]:
    rows = session.scalars(sa.select(KeyRow).order_by(KeyRow.created_at))
    return [Key.model_validate(row) for row in rows]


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

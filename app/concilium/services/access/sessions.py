"""Console sessions. They live in the database, so every process sees one end at once."""

import secrets
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session

from concilium.errors import TooManyAttempts, Unauthenticated
from concilium.services.access.actors import Actor
from concilium.services.access.keys import Key, Keys, hash_secret
from concilium.services.access.people import People
from concilium.services.records.actions import record_action
from concilium.storage.database import Database
from concilium.storage.rows.access import FailedSignInRow, KeyRow, PersonRow, SessionRow
from concilium.storage.rows.base import now

IDLE = timedelta(minutes=30)
LIFETIME = timedelta(hours=12)
MOST_FAILURES = 10
FAILURES_COUNT_FOR = timedelta(minutes=5)
# Activity is noted no more often than this, so that reading a page seldom writes.
_NOTED_EVERY = timedelta(minutes=1)


class Sessions:
    def __init__(self, database: Database, keys: Keys, people: People) -> None:
        self._database = database
        self._keys = keys
        self._people = people

    def sign_in(self, secret: str, address: str) -> str:
        """`start`, for the holder of a key."""
        return self.start(self._authenticate(secret, address))

    def start(self, actor: Actor) -> str:
        """The new session's token. Only its hash is kept."""
        actor.require("read_models")
        token = secrets.token_urlsafe(32)
        whose = {"person_id" if actor.kind == "person" else "key_id": actor.id}
        with self._database.writing() as session:
            session.execute(sa.delete(SessionRow).where(~_unexpired()))
            session.add(SessionRow(token_hash=hash_secret(token), **whose))
            record_action(session, actor, "session.start", actor.id, roles=actor.roles)
        return token

    def resume(self, token: str, active: bool = True) -> Actor:
        """Whose session it is. A request that no person made is not `active`, and adds no time."""
        this = SessionRow.token_hash == hash_secret(token)
        with self._database.reading() as session:
            row = session.scalar(sa.select(SessionRow).where(this, _unexpired()))
            if row is None or (actor := self._holder(session, row)) is None:
                raise Unauthenticated("Your session has ended. Sign in again.")
        if active and row.seen_at < now() - _NOTED_EVERY:
            with self._database.appending() as connection:
                connection.execute(sa.update(SessionRow).where(this).values(seen_at=now()))
        return actor

    def sign_out(self, token: str) -> None:
        with self._database.appending() as connection:
            connection.execute(sa.delete(SessionRow).filter_by(token_hash=hash_secret(token)))

    def _holder(self, session: Session, row: SessionRow) -> Actor | None:
        """None if they have lost their access since they signed in."""
        if row.person_id:
            return self._people.actor_of(session.get_one(PersonRow, row.person_id))
        key = Key.model_validate(session.get_one(KeyRow, row.key_id))
        return key.actor if key.is_live else None

    def _authenticate(self, secret: str, address: str) -> Actor:
        recent = FailedSignInRow.at > now() - FAILURES_COUNT_FOR
        failures = sa.select(sa.func.count()).where(FailedSignInRow.address == address, recent)
        with self._database.reading() as session:
            if session.execute(failures).scalar_one() >= MOST_FAILURES:
                minutes = FAILURES_COUNT_FOR.seconds // 60
                raise TooManyAttempts(f"Too many failed sign-ins. Try again in {minutes} minutes.")
        try:
            return self._keys.authenticate(secret)
        except Unauthenticated:
            with self._database.writing() as session:
                session.execute(sa.delete(FailedSignInRow).where(~recent))
                session.add(FailedSignInRow(address=address))
            raise


def _unexpired() -> sa.ColumnElement[bool]:
    return (SessionRow.seen_at > now() - IDLE) & (SessionRow.created_at > now() - LIFETIME)

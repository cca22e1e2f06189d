"""Staff who sign in through the provider. Their groups there decide what they may do here."""

import secrets
import time
from datetime import UTC, datetime
from pathlib import Path

import sqlalchemy as sa

from concilium.errors import Forbidden, NotFound, Unauthenticated
from concilium.services.access.actors import PERMISSIONS, Actor, Role
from concilium.services.access.keys import Grant
from concilium.services.access.provider import (
    ATTEMPT_SECONDS,
    Attempt,
    Identity,
    Provider,
    read_registration,
)
from concilium.services.access.tokens import is_first_use
from concilium.services.records.actions import record_action
from concilium.services.shapes import View
from concilium.storage.database import Database
from concilium.storage.rows.access import PersonRow, SessionRow
from concilium.storage.rows.base import now

LONGEST_NAME = 200


class Person(View):
    id: str
    name: str
    issuer: str
    subject: str
    groups: list[str]
    roles: list[Role]
    models: list[str] | None
    signed_in_at: datetime


class People:
    def __init__(self, database: Database, oidc_file: Path | None) -> None:
        self._database = database
        registration = read_registration(oidc_file)
        self._provider = Provider(registration) if registration else None

    @property
    def can_sign_in(self) -> bool:
        """Whether the site has a provider."""
        return self._provider is not None

    @property
    def provider(self) -> Provider:
        if self._provider is None:
            raise NotFound("This site has no sign-in provider. Sign in with a key.")
        return self._provider

    def authenticate(self, attempt: Attempt, code: str) -> Actor:
        """Finish a sign-in, once. The person's groups are noted even if they now give no access."""
        expiry = attempt.began + ATTEMPT_SECONDS
        if time.time() > expiry:
            raise Unauthenticated("The sign-in took too long. Try again.")
        identity = self.provider.identify(attempt, code)
        issuer = self.provider.registration.issuer
        if not is_first_use(self._database, issuer, attempt, datetime.fromtimestamp(expiry, UTC)):
            raise Unauthenticated("That sign-in has been used. Try again.")
        if actor := self._note(issuer, identity):
            return actor
        raise Forbidden("None of your groups has access to Concilium. Ask your IT department.")

    def actor_of(self, row: PersonRow) -> Actor | None:
        """By today's settings, and the groups of the latest sign-in. None if they give nothing."""
        grants = self._grants(row)
        roles = [role for role in PERMISSIONS if any(grant.role == role for grant in grants)]
        if not roles:
            return None
        limits = [grant.models for grant in grants if grant.role == "predict"]
        is_limited = bool(limits) and all(limits)
        models = sorted({name for limit in limits for name in limit or ()}) if is_limited else None
        return Actor("person", row.id, row.name, roles[0], models, tuple(roles[1:]))

    def all(self) -> list[Person]:
        """Everyone who has come through the provider, the latest first."""
        with self._database.reading() as session:
            rows = session.scalars(sa.select(PersonRow).order_by(PersonRow.signed_in_at.desc()))
            return list(map(self._described, rows))

    def sign_out(self, person_id: str, actor: Actor) -> None:
        """End a person's sessions, so that the provider must vouch for them again."""
        with self._database.writing() as session:
            row = session.get(PersonRow, person_id)
            if row is None:
                raise NotFound("No person has that id. List the people to see their ids.")
            session.execute(sa.delete(SessionRow).filter_by(person_id=row.id))
            record_action(session, actor, "session.end", row.id, name=row.name)

    def _note(self, issuer: str, identity: Identity) -> Actor | None:
        known = self.provider.registration.groups
        who = {"issuer": issuer, "subject": identity.subject}
        with self._database.writing() as session:
            row = session.scalar(sa.select(PersonRow).filter_by(**who))
            row = row or PersonRow(id=secrets.token_hex(6), **who)
            row.name = "".join(filter(str.isprintable, identity.name[:LONGEST_NAME]))
            row.groups = sorted(known.keys() & identity.groups)
            row.signed_in_at = now()
            session.add(row)
            if (actor := self.actor_of(row)) is None:
                record_action(session, f"{row.name} ({row.id})", "session.refuse", row.id)
            return actor

    def _grants(self, row: PersonRow) -> list[Grant]:
        site = self._provider and self._provider.registration
        if not site or site.issuer != row.issuer:
            return []
        return [site.groups[group] for group in row.groups if group in site.groups]

    def _described(self, row: PersonRow) -> Person:
        actor = self.actor_of(row)
        access = {"roles": actor.roles if actor else (), "models": actor and actor.models}
        return Person.model_validate(vars(row) | access)

"""A second person's approval of a version, which a site may require before it answers."""

from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints

from concilium.errors import Conflict, Forbidden
from concilium.services.access.actors import Actor
from concilium.services.lookups import find_version
from concilium.services.records.actions import record_action
from concilium.services.shapes import RequestBody
from concilium.settings import Settings
from concilium.storage.database import Database
from concilium.storage.rows.base import now
from concilium.storage.rows.registry import ModelRow, VersionRow


class ApprovalRequest(RequestBody):
    reason: Annotated[
        str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)
    ] = Field(examples=["Validated on this year's patients; see the minutes of 3 March."])


class Approval(BaseModel):
    by: str
    at: datetime
    reason: str


class Approvals:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._required = settings.require_approval
        # An admin can make any number of keys, so where people sign in, a key is no second person.
        self._people_only = settings.oidc_file is not None

    def awaited(self, model: ModelRow, row: VersionRow) -> bool:
        """What was served before the site asked for approvals stays so, and can be gone back to."""
        return self._required and row.approval is None and row.version not in model.promotions

    def require(self, model: ModelRow, row: VersionRow) -> None:
        if self.awaited(model, row):
            raise Conflict(awaiting(row))

    def objection(self, name: str, version: int, actor: Actor) -> str | None:
        """Why `approve` would be refused."""
        with self._database.reading() as session:
            refusal = self._refusal(find_version(session, name, version), actor)
        return refusal.message if refusal else None

    def approve(self, name: str, version: int, asked: ApprovalRequest, actor: Actor) -> Approval:
        """Allow the version to be served. It still takes a promotion."""
        approval = Approval(by=str(actor), at=now(), reason=asked.reason)
        with self._database.writing() as session:
            row = find_version(session, name, version)
            if refusal := self._refusal(row, actor):
                raise refusal
            row.approval = approval.model_dump(mode="json")
            record_action(
                session, actor, "version.approve", name, version=version, reason=asked.reason
            )
        return approval

    def _refusal(self, row: VersionRow, actor: Actor) -> Conflict | Forbidden | None:
        if row.approval:
            return Conflict(f"Version {row.version} was already approved by {row.approval['by']}.")
        if actor.is_recorded_as(row.created_by):
            return Forbidden(f"You made version {row.version}, so someone else must approve it.")
        if self._people_only and actor.kind != "person":
            return Forbidden("At this site a person approves, signed in to the console.")
        return None


def awaiting(row: VersionRow) -> str:
    return f"Version {row.version} of '{row.model}' awaits approval by a second person."

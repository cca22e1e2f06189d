"""The record of who changed what, and who saw patients' records."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa
from pydantic import Field
from sqlalchemy.orm import Session

from concilium.services.access.actors import Actor
from concilium.services.shapes import Label, Paging, View
from concilium.storage.database import Database
from concilium.storage.rows.records import ActionRow


class Action(View):
    id: str
    at: datetime
    actor: str
    action: str
    subject: str
    details: dict[str, Any]


class ActionSearch(Paging):
    action: Label | None = Field(None, examples=["audit.export"])
    subject: Label | None = Field(None, description="A model's or a dataset's name.")


def record_action(
    session: Session, actor: Actor | str, action: str, subject: str, **details: Any
) -> None:
    """Part of the caller's transaction, so that no change is made without its record.

    A job acts under the name that was recorded when it was asked for.
    """
    session.add(ActionRow(actor=str(actor), action=action, subject=subject, details=details))


class Actions:
    def __init__(self, database: Database) -> None:
        self._database = database

    def search(self, page: Paging) -> list[Action]:
        """Newest first. An `ActionSearch` also filters."""
        equal = page.model_dump(include={"action", "subject"}, exclude_none=True)
        with self._database.reading() as session:
            rows = session.scalars(page.of(sa.select(ActionRow).filter_by(**equal), ActionRow.id))
            return [Action.model_validate(row) for row in rows]

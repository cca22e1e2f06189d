"""What clinicians did with the cards that they were shown."""

from datetime import datetime

import sqlalchemy as sa
from pydantic import BaseModel, Field

from concilium.ehr.feedback import Reaction
from concilium.services.access.actors import Actor
from concilium.services.lookups import find_model
from concilium.services.shapes import Paging, View
from concilium.storage.database import Database
from concilium.storage.rows.ehr import FeedbackRow
from concilium.storage.rows.records import PredictionRow

_CONTENT = ("prediction_id", "outcome", "at", "reason", "comment")


class CardFeedback(View):
    id: str
    prediction_id: str
    caller: str
    outcome: str
    at: datetime
    reason: str | None
    comment: str | None


class Receipt(BaseModel):
    recorded: int
    unknown: int = Field(description="Items whose card is not this model's, or has been erased.")


class Feedback:
    def __init__(self, database: Database) -> None:
        self._database = database

    def record(self, model: str, reactions: list[Reaction], caller: Actor) -> Receipt:
        """An item that is sent again is stored once. An unknown card does not spoil the others."""
        named = PredictionRow.id.in_({reaction.prediction_id for reaction in reactions} - {None})
        with self._database.writing() as session:
            find_model(session, model)
            ours = set(
                session.scalars(sa.select(PredictionRow.id).filter_by(model=model).where(named))
            )
            known = [reaction for reaction in reactions if reaction.prediction_id in ours]
            earlier = sa.select(FeedbackRow).where(FeedbackRow.prediction_id.in_(ours))
            stored = set(map(_content, session.scalars(earlier)))
            session.add_all(
                FeedbackRow(caller=str(caller), **dict(zip(_CONTENT, content, strict=True)))
                for content in dict.fromkeys(map(_content, known))
                if content not in stored
            )
        return Receipt(recorded=len(known), unknown=len(reactions) - len(known))

    def search(self, model: str, page: Paging) -> list[CardFeedback]:
        query = sa.select(FeedbackRow).join(PredictionRow).where(PredictionRow.model == model)
        with self._database.reading() as session:
            find_model(session, model)
            rows = session.scalars(page.of(query, FeedbackRow.id))
            return [CardFeedback.model_validate(row) for row in rows]


def _content(item: Reaction | FeedbackRow) -> tuple[object, ...]:
    return tuple(getattr(item, name) for name in _CONTENT)

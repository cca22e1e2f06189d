"""The queries behind monitoring: one version's audit records since some day."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, time, timedelta
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from concilium.evaluation.monitoring.drift import WINDOWS
from concilium.evaluation.monitoring.state import ClassVolume, Day
from concilium.storage.rows.base import first_id_at, now
from concilium.storage.rows.records import OutcomeRow, PredictionRow

MOST_RECENT = 2 * max(WINDOWS)  # With room for patients who were asked about again.
MOST_CONFIRMED = 10_000

_RECORD = sa.select(
    PredictionRow.id,
    PredictionRow.case_id,
    PredictionRow.patient_id,
    PredictionRow.features,
    PredictionRow.answer,
).order_by(PredictionRow.id.desc())
_IS_CONFIRMED = (OutcomeRow.current, OutcomeRow.diagnosis.is_not(None))
_DAY = timedelta(days=1)


class Usage:
    def __init__(self, session: Session, model: str, version: int, days: int) -> None:
        self._session = session
        self._starts = [datetime.combine(now(), time(), UTC) - _DAY * ago for ago in range(days)]
        self.since = self._starts[-1]
        self._version = (PredictionRow.model == model, PredictionRow.version == version)
        self._period = (*self._version, PredictionRow.id >= first_id_at(self.since))

    def volume(self, classes: list[str]) -> tuple[list[Day], list[ClassVolume]]:
        days, predicted = [], Counter[str]()
        for start in reversed(self._starts):
            answers, needing_review = self._count(start)
            predicted += answers
            days.append(
                Day(day=start.date(), answers=answers.total(), needing_review=needing_review)
            )
        confirmed = self._confirmed_by_prediction()
        return days, [
            ClassVolume(
                name=name,
                predicted=predicted[name],
                confirmed=confirmed[name],
                confirmed_share=confirmed[name] / predicted[name] if predicted[name] else None,
            )
            for name in classes
        ]

    def recent(self) -> Sequence[Any]:
        return self._session.execute(_RECORD.where(*self._period).limit(MOST_RECENT)).all()

    def confirmed(self) -> Sequence[Any]:
        # By way of the outcomes, which are few where the answers are many.
        confirmed = sa.select(OutcomeRow.prediction_id).where(*_IS_CONFIRMED)
        query = _RECORD.add_columns(OutcomeRow.case, OutcomeRow.diagnosis).join(OutcomeRow)
        query = query.where(PredictionRow.id.in_(confirmed), *_IS_CONFIRMED, *self._period)
        return self._session.execute(query.limit(MOST_CONFIRMED)).all()

    def _count(self, start: datetime) -> tuple[Counter[str], int]:
        """That day's answers by predicted class, and how many of them needed review."""
        query = sa.select(
            PredictionRow.prediction,
            sa.func.count(),
            sa.func.count().filter(PredictionRow.needs_review),
        ).where(
            *self._version, PredictionRow.id.between(first_id_at(start), first_id_at(start + _DAY))
        )
        rows = self._session.execute(query.group_by(PredictionRow.prediction)).all()
        return Counter({name: count for name, count, _ in rows}), sum(row[2] for row in rows)

    def _confirmed_by_prediction(self) -> Counter[str]:
        query = sa.select(PredictionRow.prediction, sa.func.count()).join(OutcomeRow)
        query = query.where(*_IS_CONFIRMED, *self._period).group_by(PredictionRow.prediction)
        return Counter(dict(self._session.execute(query).all()))

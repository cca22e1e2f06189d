"""The queries behind monitoring: one version's audit records since some day."""

from collections import Counter, defaultdict
from datetime import UTC, datetime, time, timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session

from concilium.evaluation.monitoring.drift import WINDOWS
from concilium.evaluation.monitoring.state import Day
from concilium.services.monitoring.recorded_cases import ConfirmedCase, Watched, confirmed_cases
from concilium.services.records.cases import first_id, rows_with
from concilium.storage.rows.base import first_id_at, now
from concilium.storage.rows.records import PredictionRow
from concilium.tables import identity
from concilium.tables.identity import Asked

MOST_RECENT = 2 * max(WINDOWS)  # With room for patients who were asked about again.

_RECORD = sa.select(PredictionRow.id, PredictionRow.features, PredictionRow.answer)
_ASKED = [getattr(PredictionRow, field) for field in Asked._fields[1:-1]]
_DAY = timedelta(days=1)


class Usage:
    def __init__(self, session: Session, model: str, version: int, days: int) -> None:
        self._session = session
        self._starts = [datetime.combine(now(), time(), UTC) - _DAY * ago for ago in range(days)]
        self.since = self._starts[-1]
        self._version = (PredictionRow.model == model, PredictionRow.version == version)
        self._model, self._number, self._first = model, version, first_id_at(self.since)

    def volume(self) -> tuple[list[Day], Counter[str]]:
        """The answers of each day, and those of the whole period by predicted class."""
        days, predicted = [], Counter[str]()
        for start in reversed(self._starts):
            answers, needing_review = self._count(start)
            predicted += answers
            days.append(
                Day(day=start.date(), answers=answers.total(), needing_review=needing_review)
            )
        return days, predicted

    def recent(self) -> list[Watched]:
        """The latest of each patient, newest first. One who is asked about all day is no trend."""
        query = _RECORD.add_columns(*_ASKED).where(*self._version, PredictionRow.id >= self._first)
        rows = self._session.execute(query.order_by(PredictionRow.id.desc()).limit(MOST_RECENT))
        records, under = {}, defaultdict(list)
        for id_, features, answer, *asked in rows:
            records[id_] = Watched(id_, features, answer)
            each = Asked._make([id_, *asked, features])
            under[each.case_id or id_].append(each)
        latest = {}
        cases = [case for answers in under.values() for case in identity.cases(answers)]
        for case in sorted(cases, key=lambda case: case.answers[-1].id):
            latest[case.patient or first_id(case)] = case.answers[-1].id
        return [records[id_] for id_ in sorted(latest.values(), reverse=True)]

    def confirmed(self) -> list[tuple[Watched, ConfirmedCase]]:
        """This version's latest answer to each confirmed case, newest first."""
        latest = {}
        for each in confirmed_cases(self._session, self._model, self._first):
            ours = [answer.id for answer in each.case.answers if answer.version == self._number]
            if each.diagnosis is not None and ours and ours[-1] >= self._first:
                latest[ours[-1]] = each
        rows = sorted(rows_with(self._session, _RECORD, PredictionRow.id, latest), reverse=True)
        return [(Watched._make(row), latest[row.id]) for row in rows]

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

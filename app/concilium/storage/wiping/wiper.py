"""Deleting records, and wiping after any deletion until it has been verified."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial

import sqlalchemy as sa
import structlog

from concilium.errors import Unavailable
from concilium.storage.database import Database
from concilium.storage.rows.base import Base, first_id_at, now
from concilium.storage.rows.records import LeftoverRow, PredictionRow
from concilium.storage.wiping import postgresql, sqlite
from concilium.storage.wiping.leftovers import Blocked, giving_way, note_leftovers

RECORDS_A_COMMIT = 100
# Deletions closer together than this are taken for one, such as a purge that is still running.
_LULL = timedelta(seconds=2)
# Most obstacles are other requests, which are gone in a moment.
_PAUSES = (0, 0.05, 0.2)
_LEFTOVERS_A_COMMIT = 5000

log = structlog.get_logger()


def delete_records(database: Database, ids: Sequence[str]) -> int:
    """With the rows that refer to them. Give `RECORDS_A_COMMIT` at most. Returns how many went."""
    trail = PredictionRow.metadata.tables[PredictionRow.__tablename__]
    holder = sa.literal(trail.name) if database.is_sqlite else sa.text("tableoid::regclass::text")
    # PostgreSQL cannot cascade from the trail's shelves.
    references = [
        key.parent
        for table in Base.metadata.sorted_tables
        for key in table.foreign_keys
        if key.references(trail)
    ]
    with giving_way(), database.writing() as session:
        for column in references:
            if (
                session.connection()
                .execute(sa.delete(column.table).where(column.in_(ids)))
                .rowcount
            ):
                note_leftovers(session, column.table.name)
        holders = session.scalars(
            sa.delete(trail).where(trail.c.id.in_(ids)).returning(holder)
        ).all()
        note_leftovers(session, *set(holders))
        return len(holders)


class Wiper:
    """Any process may run one. What is left to do is in the database, so none has to finish."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._running = threading.Lock()

    def wipe(self, seconds: float) -> None:
        """Wipe all that can be. After that many seconds, it goes on in the background."""
        self._beside(self._wipe_all, seconds)

    def tend(self) -> None:
        """For a worker to call every few seconds. It returns at once."""
        self._beside(self._tend, 0)

    def _beside(self, work: Callable[[], None], seconds: float) -> None:
        def run() -> None:
            try:
                with suppress(Unavailable):
                    work()
            finally:
                self._running.release()

        deadline = time.monotonic() + seconds
        if self._running.acquire(timeout=seconds):
            thread = threading.Thread(target=run, name="wiper", daemon=True)
            thread.start()
            thread.join(max(0, deadline - time.monotonic()))

    def _tend(self) -> None:
        if not self._database.is_sqlite:
            with suppress(Blocked):
                postgresql.open_shelf_if_full(self._database)
        leftovers = self._leftovers()
        if leftovers and leftovers[-1].id < first_id_at(now() - _LULL):
            self._wipe_all()

    def _wipe_all(self) -> None:
        if self._database.is_sqlite:
            with sqlite.alone(self._database):
                if leftovers := self._leftovers():
                    self._attempt(partial(sqlite.wipe, self._database), leftovers)
            return
        leftovers = self._leftovers()
        for table in dict.fromkeys(each.table_name for each in leftovers):
            its = [each for each in leftovers if each.table_name == table]
            self._attempt(partial(postgresql.wipe, self._database, table, its[-1].id), its)

    def _attempt(self, wipe: Callable[[], None], leftovers: Sequence[LeftoverRow]) -> None:
        ids = [each.id for each in leftovers]
        obstacle = _obstacle_to(wipe)
        if obstacle is None:
            change: sa.Delete | sa.Update = sa.delete(LeftoverRow)
        elif any(each.obstacle != obstacle for each in leftovers):
            log.warning("wiping is held up", obstacle=obstacle)
            change = sa.update(LeftoverRow).values(obstacle=obstacle)
        else:
            return
        for start in range(0, len(ids), _LEFTOVERS_A_COMMIT):
            with self._database.appending() as connection:
                some = ids[start : start + _LEFTOVERS_A_COMMIT]
                connection.execute(change.where(LeftoverRow.id.in_(some)))

    def _leftovers(self) -> Sequence[LeftoverRow]:
        with self._database.reading() as session:
            return session.scalars(sa.select(LeftoverRow).order_by(LeftoverRow.id)).all()


def _obstacle_to(wipe: Callable[[], None]) -> str | None:
    for pause in _PAUSES:
        time.sleep(pause)
        try:
            wipe()
            return None
        except Blocked as blocked:
            obstacle = str(blocked)
    return obstacle

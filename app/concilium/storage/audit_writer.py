"""Committing audit records. SQLAlchemy's work on a statement would cost more than the commit."""

import sqlite3
import threading
from collections.abc import Sequence
from functools import cache
from itertools import chain
from typing import Any

import sqlalchemy as sa

from concilium.storage.database import WAIT_SECONDS, Database, outage_as_unavailable
from concilium.storage.rows.records import INTAKE, PredictionRow

Record = dict[str, object]
"""A `PredictionRow`'s columns. Records that are written together list them in the same order."""


class AuditWriter:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._turn = threading.Lock()
        self._sqlite: Any = None
        sa.event.listen(database.engine, "engine_disposed", self._close)

    def commit(self, records: Sequence[Record]) -> None:
        columns = tuple(records[0])
        if self._database.is_sqlite:
            # In one statement, since each gives up the interpreter's lock and waits to regain it.
            values = tuple(chain.from_iterable(map(dict.values, records)))
            statement = _insert(PredictionRow.__tablename__, columns, "?", len(records))
            with outage_as_unavailable(sqlite3.OperationalError, TimeoutError):
                self._execute_on_sqlite(statement, values)
        else:
            each = [tuple(record.values()) for record in records]
            with self._database.autocommitting() as connection:
                connection.exec_driver_sql(_insert(INTAKE, columns, "%s", 1), each)

    def _execute_on_sqlite(self, statement: str, values: tuple[object, ...]) -> None:
        """One connection is kept, and commits each statement by itself."""
        if not self._turn.acquire(timeout=WAIT_SECONDS):
            raise TimeoutError("the audit trail is busy")
        try:
            if self._sqlite is None:
                pooled = self._database.engine.raw_connection()
                self._sqlite = pooled.driver_connection
                pooled.detach()
                self._sqlite.isolation_level = None
            self._sqlite.execute(statement, values)
            self._database.checkpoint_if_due()
        except sqlite3.Error:
            self._close()  # So that no fault outlasts its cause.
            raise
        finally:
            self._turn.release()

    def _close(self, *_: object) -> None:
        if self._sqlite is not None:
            self._sqlite.close()
            self._sqlite = None


@cache
def _insert(table: str, columns: tuple[str, ...], mark: str, n_records: int) -> str:
    rows = [f"({', '.join([mark] * len(columns))})"] * n_records
    return f"INSERT INTO {table} ({', '.join(columns)}) VALUES {', '.join(rows)}"

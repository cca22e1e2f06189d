"""Rewriting the database's files, so that what was deleted is no longer in them.

Deleting is not enough. PostgreSQL only marks a row as dead, and SQLite, even with `secure_delete`,
leaves copies behind where it has moved rows between pages. Writers wait while this runs.
"""

import sqlalchemy as sa

from concilium.errors import Unavailable
from concilium.storage.database import Database
from concilium.storage.rows.base import Base


def compact(database: Database) -> None:
    with database.reading() as session:
        connection = session.connection(execution_options={"isolation_level": "AUTOCOMMIT"})
        if database.is_sqlite:
            _compact_sqlite(connection)
        else:
            # ANALYZE replaces the planner's statistics, which quote common values.
            tables = ", ".join(Base.metadata.tables)
            connection.execute(sa.text(f"VACUUM (FULL, ANALYZE) {tables}"))


def _compact_sqlite(connection: sa.Connection) -> None:
    connection.execute(sa.text("VACUUM"))
    is_blocked = connection.scalar(sa.text("PRAGMA wal_checkpoint(TRUNCATE)"))
    if is_blocked:
        raise Unavailable(
            "The records are deleted, but a reader kept the log from being wiped. Repeat."
        )

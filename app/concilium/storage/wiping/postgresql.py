"""Wiping PostgreSQL's files, which keep a deleted row until its table is written anew.

So the trail is kept on shelves: tables that inherit from `predictions`, and are read through it.
Answers go to the newest shelf, through a view. A shelf is wiped by moving its records to the
newest, a few at a time, and dropping it, so no answer ever waits for it. Other tables are
rewritten whole. No column with patients' values has statistics, which would quote them.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
import sqlalchemy as sa
from sqlalchemy.orm import Session

from concilium.storage.database import Database
from concilium.storage.rows.records import INTAKE, PredictionRow
from concilium.storage.wiping.leftovers import Blocked, giving_way

RECORDS_A_MOVE = 1000
# A shelf is full at this size, or at that share of the trail, since every query visits each.
SHELF_BYTES, SHELF_SHARE = 32 * 2**20, 1 / 32

_TRAIL = PredictionRow.__tablename__
_PRIVATE = ("user_id", "case_id", "patient_id", "features", "answer", "votes")
_NOT_OWNER = "This role does not own the table {}. Run a worker as its owner."
_OLD_SNAPSHOT = (
    "A transaction that began before the deletion is still open on the database's server, or a "
    "replica holds its rows back."
)

_SHELVES = sa.text(f"""
    SELECT relname, coalesce(pg_table_size(oid), 0) FROM pg_class JOIN pg_inherits ON inhrelid = oid
    WHERE inhparent = '{_TRAIL}'::regclass ORDER BY relname
""")
_STATE = sa.text("""
    SELECT relfilenode AS file,
        pg_has_role(relowner, 'USAGE') OR relname = 'pg_statistic' AND pg_has_role(
            (SELECT datdba FROM pg_database WHERE datname = current_database()), 'USAGE'
        ) AS is_ours,
        age(relfrozenxid) >= deletion.age AS may_keep_rows,
        deletion.age <= greatest(
            age(pg_snapshot_xmin(pg_current_snapshot())::xid),
            (SELECT max(age(xmin)) FROM pg_replication_slots),
            (SELECT max(age(backend_xmin)) FROM pg_stat_activity
                WHERE coalesce(datname, current_database()) = current_database()
                AND backend_type IS DISTINCT FROM 'autovacuum worker')
        ) AS is_held_back
    FROM pg_class, (
        SELECT min(age(xmin)) AS age FROM leftovers WHERE table_name = :table AND id <= :last
    ) AS deletion
    WHERE oid = to_regclass(CAST(:table AS text))
""")


def prefer_indexes(session: Session) -> None:
    """With no statistics, the planner would read whole shelves to find a few ids."""
    if session.get_bind().dialect.name == "postgresql":
        off = (sa.func.set_config(name, "off", True) for name in ("enable_seqscan", "jit"))
        session.execute(sa.select(*off))


def open_shelf_if_full(database: Database) -> None:
    """Keeps the work of one erasure small."""
    with database.reading() as session:
        sizes = [size for _, size in session.execute(_SHELVES)]
    if sizes[-1] > max(SHELF_BYTES, SHELF_SHARE * sum(sizes)):
        with _briefly(database) as session:
            if len(session.execute(_SHELVES).all()) == len(sizes):  # Or another process just has.
                _open_shelf(session)


def wipe(database: Database, table: str, last_leftover: str) -> None:
    """Afterwards the table's files hold nothing that was deleted up to that leftover."""
    if table.startswith(f"{_TRAIL}_"):
        _clear(database, table)
    else:
        _rewrite(database, table, last_leftover)


def _clear(database: Database, shelf: str) -> None:
    with _briefly(database) as session:
        if session.execute(_SHELVES).all()[-1].relname == shelf:
            _open_shelf(session)
    move = sa.text(f"""
        WITH some_ids AS (SELECT id FROM ONLY {shelf} WHERE id > :last ORDER BY id LIMIT :most),
        moved AS (DELETE FROM ONLY {shelf} WHERE id = ANY (ARRAY(TABLE some_ids)) RETURNING *),
        shelved AS (INSERT INTO {INTAKE} TABLE moved)
        SELECT max(id) FROM some_ids
    """)
    last = ""
    while last is not None:
        open_shelf_if_full(database)
        # Under the lock that deleting takes, which would otherwise miss a record in transit.
        with giving_way(), _briefly(database) as session:
            if session.scalar(sa.select(sa.func.to_regclass(shelf))) is None:
                return
            last = session.scalar(move, {"last": last, "most": RECORDS_A_MOVE})
            if last is None:
                session.execute(sa.text(f"DROP TABLE {shelf}"))


def _open_shelf(session: Session) -> None:
    newest = session.execute(_SHELVES).all()[-1].relname
    shelf = f"{_TRAIL}_{int(newest.partition('_')[2]) + 1:09}"
    # Inserts are made with the rights of the view's owner.
    owner = session.scalar(
        sa.text(f"SELECT relowner::regrole::text FROM pg_class WHERE oid = '{INTAKE}'::regclass")
    )
    unsampled = ", ".join(f"ALTER {column} SET STATISTICS 0" for column in _PRIVATE)
    for statement in (
        f"CREATE TABLE {shelf} (LIKE {_TRAIL} INCLUDING ALL)",
        f"ALTER TABLE {shelf} INHERIT {_TRAIL}, {unsampled}, OWNER TO {owner}",
        f"CREATE OR REPLACE VIEW {INTAKE} AS TABLE {shelf}",
    ):
        session.connection().exec_driver_sql(statement.replace("%", "%%"))


def _rewrite(database: Database, table: str, last_leftover: str) -> None:
    """VACUUM reports success even where it skips a table, or copies the deleted rows too."""
    with database.autocommitting(seconds=None) as connection:
        asked = {"table": table, "last": last_leftover}
        before = connection.execute(_STATE, asked).one()
        if not before.is_ours:
            raise Blocked(_NOT_OWNER.format(table))
        if before.is_held_back:
            raise Blocked(_OLD_SNAPSHOT)
        connection.execute(sa.text(f"VACUUM (FULL, SKIP_LOCKED) {table}"))
        after = connection.execute(_STATE, asked).one()
    if after.file == before.file:
        raise Blocked(f"Another session, such as a backup, is using the table {table}.")
    if after.may_keep_rows:
        raise Blocked(_OLD_SNAPSHOT)


@contextmanager
def _briefly(database: Database) -> Iterator[Session]:
    """A transaction that gives up rather than wait for a lock, since others queue behind it."""
    with database.writing() as session:
        session.execute(sa.text("SET LOCAL lock_timeout = '100ms'"))
        try:
            yield session
        except sa.exc.DBAPIError as error:
            if isinstance(error.orig, psycopg.errors.InsufficientPrivilege):
                raise Blocked(_NOT_OWNER.format(_TRAIL)) from None
            if isinstance(error.orig, psycopg.errors.LockNotAvailable):
                raise Blocked("Another session, such as a backup, is using the trail.") from None
            raise

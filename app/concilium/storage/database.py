"""Connections and transactions that behave alike on SQLite and PostgreSQL.

Nothing here keeps state in a PostgreSQL session, so PgBouncer may pool it by transaction.
"""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import psycopg
import sqlalchemy as sa
import structlog
from sqlalchemy.orm import Session

from concilium.errors import InvalidInput, Unavailable
from concilium.settings import Settings

WAIT_SECONDS = 5
"""For a connection, for SQLite's writer, and for a statement that an answer waits on."""
STATEMENT_SECONDS = 30
"""For any other statement on PostgreSQL. It outlasts a frozen holder of the lock."""
FROZEN_SECONDS = 15
"""PostgreSQL ends a writer that is silent for this long, and so frees its locks."""
LOG_BYTES = 4 * 2**20
"""SQLite's write-ahead log is moved into the database once it is longer than this."""

_WRITE_LOCK = 0x636F6E01
_OUTAGES = (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError)
# We were taken for frozen; or a failover has left us on a standby.
_REFUSALS = (psycopg.errors.IdleInTransactionSessionTimeout, psycopg.errors.ReadOnlySqlTransaction)
# Keepalives find a host that has gone, even under a statement that has no deadline.
_LIBPQ_DEFAULTS = {
    "application_name": "concilium",
    "connect_timeout": WAIT_SECONDS,
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "keepalives_count": 3,
}
_CHECKPOINT_PAUSE_SECONDS = 0.02

log = structlog.get_logger()


class Outage(Unavailable):
    """The database is away, so work that needs it waits instead of failing."""


class Database:
    """`seconds` is how long each statement may take on PostgreSQL. None is no limit."""

    def __init__(self, settings: Settings) -> None:
        self.url = database_url(settings)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.engine = _sqlite_engine(self.url) if self.is_sqlite else _postgresql_engine(self.url)
        self._engine_with = cache(self.engine.execution_options)
        self._next_checkpoint = 0.0

    @contextmanager
    def reading(self, seconds: float | None = STATEMENT_SECONDS) -> Iterator[Session]:
        """A session that changes nothing."""
        with outage_as_unavailable(), Session(self._engine_with(seconds=seconds)) as session:
            yield session

    @contextmanager
    def writing(self, seconds: float | None = STATEMENT_SECONDS) -> Iterator[Session]:
        """A transaction that runs alone, so that what it read still holds when it commits.

        These are rare and short, so one lock for all of them costs nothing and rules out races.
        """
        with outage_as_unavailable(), Session(self.for_writes(seconds)) as session, session.begin():
            if self.is_sqlite:
                session.execute(sa.text("BEGIN IMMEDIATE"))
            else:
                session.execute(sa.select(sa.func.pg_advisory_xact_lock(_WRITE_LOCK)))
            yield session
        self.checkpoint_if_due()

    @contextmanager
    def appending(self, seconds: float | None = STATEMENT_SECONDS) -> Iterator[sa.Connection]:
        """A transaction, outside that lock, for writes that depend on nothing read before them."""
        with outage_as_unavailable(), self.for_writes(seconds).begin() as connection:
            yield connection
        self.checkpoint_if_due()

    @contextmanager
    def autocommitting(self, seconds: float | None = WAIT_SECONDS) -> Iterator[sa.Connection]:
        """Each statement commits by itself: the fewest round trips, and what VACUUM needs."""
        engine = self._engine_with(seconds=seconds, isolation_level="AUTOCOMMIT")
        with outage_as_unavailable(), engine.connect() as connection:
            yield connection
        self.checkpoint_if_due()

    def for_writes(self, seconds: float | None = STATEMENT_SECONDS) -> sa.Engine:
        """The engine whose transactions cannot outlast a process that freezes inside one."""
        return self._engine_with(seconds=seconds, writes=True)

    def checkpoint_if_due(self) -> None:
        """Call after a commit on SQLite, in place of its own checkpoints.

        Up to 3.51.2, a checkpoint that starts as another connection resets the log can lose
        commits (the WAL-reset bug). Ours holds the writers' lock, so nothing can reset the log.
        """
        if not self.is_sqlite or time.monotonic() < self._next_checkpoint:
            return
        path = str(self.url.database)
        # The commit stands either way, and the next one tries again.
        with suppress(FileNotFoundError, sqlite3.OperationalError):
            if Path(f"{path}-wal").stat().st_size > LOG_BYTES:
                with closing(sqlite3.connect(path, timeout=0)) as guard:
                    guard.execute("BEGIN IMMEDIATE")
                    with closing(sqlite3.connect(path, timeout=0)) as mover:
                        mover.execute("PRAGMA wal_checkpoint(PASSIVE)")
        self._next_checkpoint = time.monotonic() + _CHECKPOINT_PAUSE_SECONDS


@contextmanager
def outage_as_unavailable(*also: type[Exception]) -> Iterator[None]:
    """Raise `Outage` in place of the drivers' errors that mean one."""
    try:
        yield
    except Exception as error:
        cause = getattr(error, "orig", error)
        if not (isinstance(error, (*_OUTAGES, *also)) or isinstance(cause, _REFUSALS)):
            raise
        # A driver's operational errors describe the server or the disk, never a row.
        log.error("database unavailable", cause=str(cause).partition("\n")[0])
        raise Outage("The database cannot be reached or written. Try again.") from None


def database_url(settings: Settings) -> sa.URL:
    """Where the database is, with its password."""
    if settings.database_url_file:
        url = _parse_url(settings.database_url_file.read_text().strip())
    elif settings.database_url:
        url = _parse_url(settings.database_url.get_secret_value())
    else:
        return sa.URL.create("sqlite", database=str(settings.home.resolve() / "concilium.db"))
    if settings.database_password_file:
        return url.set(password=settings.database_password_file.read_text().strip())
    return url


def _parse_url(text: str) -> sa.URL:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgres", "postgresql"):
        raise InvalidInput(
            "CONCILIUM_DATABASE_URL must look like postgresql://user:password@host/database. "
            "Leave it unset for SQLite."
        )
    return url.set(drivername="postgresql+psycopg")


class _ImpatientConnection(psycopg.Connection[Any]):
    """Gives up on a silent server. No setting of the server's or of TCP's does that: the kernel
    of a frozen server, or a proxy before it, goes on acknowledging what it is sent."""

    seconds: float | None = WAIT_SECONDS

    def wait(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super().wait(*arguments, **{"timeout": self.seconds, **options})
        except psycopg.errors._WaitTimeout:
            with suppress(psycopg.Error):
                self.cancel_safe(timeout=1)  # Or a server that is only slow keeps working.
            self.close()
            raise psycopg.OperationalError(f"no reply within {self.seconds} s") from None


def _postgresql_engine(url: sa.URL) -> sa.Engine:
    engine = sa.create_engine(
        url, hide_parameters=True, pool_pre_ping=True, pool_timeout=WAIT_SECONDS
    )

    @sa.event.listens_for(engine, "do_connect")
    def connect(_dialect: Any, _record: Any, arguments: Any, from_url: Any) -> Any:
        options = _LIBPQ_DEFAULTS | from_url
        return _ImpatientConnection.connect(*arguments, **options, prepare_threshold=None)

    @sa.event.listens_for(engine, "begin")
    def set_limits(connection: sa.Connection) -> None:
        options = connection.get_execution_options()
        driver: Any = connection.connection.driver_connection
        driver.seconds = options.get("seconds", STATEMENT_SECONDS)
        if options.get("writes") and not driver.autocommit:
            limit = f"SET LOCAL idle_in_transaction_session_timeout = '{FROZEN_SECONDS}s'"
            connection.exec_driver_sql(limit)

    @sa.event.listens_for(engine, "checkin")
    def limit_the_next_ping(driver: _ImpatientConnection | None, _record: Any) -> None:
        if driver is not None:
            driver.seconds = WAIT_SECONDS

    return engine


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    path = Path(str(url.database))
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)  # SQLite gives its journal files the same mode.
    engine = sa.create_engine(url, hide_parameters=True, connect_args={"timeout": WAIT_SECONDS})

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _record: Any) -> None:
        for pragma in (
            "synchronous = FULL",
            "foreign_keys = ON",
            "secure_delete = ON",
            "wal_autocheckpoint = 0",
            # Cut back when it starts afresh, so that its size tells when a checkpoint is due.
            f"journal_size_limit = {LOG_BYTES}",
        ):
            connection.execute(f"PRAGMA {pragma}")

    return engine

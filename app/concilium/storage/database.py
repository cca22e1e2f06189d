"""Connections and transactions that behave alike on SQLite and PostgreSQL."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
import structlog
from sqlalchemy.orm import Session

from concilium.errors import InvalidInput, Unavailable
from concilium.settings import Settings

WAIT_SECONDS = 5
_WRITE_LOCK = 0x636F6E01
_OUTAGES = (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError)

log = structlog.get_logger()


class Database:
    def __init__(self, settings: Settings) -> None:
        self.url = _database_url(settings)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.engine = _sqlite_engine(self.url) if self.is_sqlite else _postgresql_engine(self.url)

    @contextmanager
    def reading(self) -> Iterator[Session]:
        with outage_as_unavailable(), Session(self.engine) as session:
            yield session

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """A transaction that runs alone, so that what it read still holds when it commits.

        These are rare and short, so one lock for all of them costs nothing and rules out races.
        """
        with self.reading() as session, session.begin():
            if self.is_sqlite:
                session.execute(sa.text("BEGIN IMMEDIATE"))
            else:
                session.execute(sa.select(sa.func.pg_advisory_xact_lock(_WRITE_LOCK)))
            yield session

    @contextmanager
    def appending(self) -> Iterator[sa.Connection]:
        """A transaction for one statement that depends on nothing read before it."""
        with outage_as_unavailable(), self.engine.begin() as connection:
            yield connection


@contextmanager
def outage_as_unavailable(*also: type[Exception]) -> Iterator[None]:
    outages: tuple[type[Exception], ...] = (*_OUTAGES, *also)
    try:
        yield
    except outages as error:
        # A driver's operational errors describe the server or the disk, never a row.
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        log.error("database unavailable", cause=cause)
        raise Unavailable("The database cannot be reached or written. Try again.") from None


def _database_url(settings: Settings) -> sa.URL:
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


def _postgresql_engine(url: sa.URL) -> sa.Engine:
    return sa.create_engine(
        url,
        hide_parameters=True,
        pool_pre_ping=True,
        pool_timeout=WAIT_SECONDS,
        connect_args={"connect_timeout": WAIT_SECONDS, "options": "-c lock_timeout=10s"},
    )


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    path = Path(str(url.database))
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)  # SQLite gives its journal files the same mode.
    engine = sa.create_engine(url, hide_parameters=True, connect_args={"timeout": WAIT_SECONDS})

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _record: Any) -> None:
        for pragma in ("synchronous = FULL", "foreign_keys = ON", "secure_delete = ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine

"""Bringing the database's schema up to date, one process at a time."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from filelock import FileLock

from concilium.errors import Conflict
from concilium.storage.database import Database
from concilium.storage.queue import migrate_queue

_MIGRATION_LOCK = 0x636F6E02


def migrate(database: Database) -> None:
    """Safe to call from every process as it starts."""
    alone = _alone_on_sqlite if database.is_sqlite else _alone_on_postgresql
    with alone(database):
        with database.writing(seconds=None) as session:
            config = alembic_config(session.connection())
            _refuse_newer_schema(config, session.connection())
            command.upgrade(config, "head")
        migrate_queue(database)


def alembic_config(connection: sa.Connection) -> Config:
    # A wheel carries the folder inside the package; a checkout has it at the top.
    package = Path(__file__).parents[1]
    packaged = package / "migrations"
    folder = packaged if packaged.is_dir() else package.parents[1] / "migrations"
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def _refuse_newer_schema(config: Config, connection: sa.Connection) -> None:
    current = MigrationContext.configure(connection).get_current_revision()
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    if current is not None and current not in known:
        raise Conflict(f"A newer Concilium wrote this database (schema {current}). Upgrade first.")


@contextmanager
def _alone_on_sqlite(database: Database) -> Iterator[None]:
    with FileLock(f"{database.url.database}.lock"):
        with database.autocommitting() as connection:
            # An audit record of 2 KB would leave half of a default page empty.
            connection.execute(sa.text("PRAGMA page_size = 8192"))
            connection.execute(sa.text("PRAGMA journal_mode = WAL"))
        yield


@contextmanager
def _alone_on_postgresql(database: Database) -> Iterator[None]:
    # The queue's migrations build indexes concurrently, which waits for every open snapshot.
    # So the lock is polled for, by a statement without parameters, which leaves none open.
    take = sa.text(f"SELECT pg_try_advisory_xact_lock({_MIGRATION_LOCK})")
    done = threading.Event()

    def show_life(connection: sa.Connection) -> None:
        while not done.wait(1):
            connection.execute(take)

    with database.appending() as connection, ThreadPoolExecutor(1) as beside:
        while not connection.scalar(take):
            time.sleep(0.1)
        beside.submit(show_life, connection)  # Or a long migration would pass for a frozen one.
        try:
            yield
        finally:
            done.set()

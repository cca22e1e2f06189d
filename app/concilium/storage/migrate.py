"""Bringing the database's schema up to date, one process at a time."""

from collections.abc import Iterator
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
    with _alone(database):
        with database.writing() as session:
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
def _alone(database: Database) -> Iterator[None]:
    if database.is_sqlite:
        with FileLock(f"{database.url.database}.lock"):
            with database.reading() as session:
                # An audit record of 2 KB would leave half of a default page empty.
                session.execute(sa.text("PRAGMA page_size = 8192"))
                session.execute(sa.text("PRAGMA journal_mode = WAL"))
            yield
        return
    # Polled outside any transaction: the queue's migrations build indexes concurrently, which
    # waits for every open transaction, also one that is itself waiting for this lock.
    with database.reading() as session:
        connection = session.connection(execution_options={"isolation_level": "AUTOCOMMIT"})
        while not connection.scalar(sa.select(sa.func.pg_try_advisory_lock(_MIGRATION_LOCK))):
            connection.execute(sa.select(sa.func.pg_sleep(0.1)))
        try:
            yield
        finally:
            connection.execute(sa.select(sa.func.pg_advisory_unlock(_MIGRATION_LOCK)))

"""The database as hospitals run it: pooled, tuned through its URL, and now and then silent."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa

from concilium.settings import Settings
from concilium.storage import database as module
from concilium.storage.database import Database, Outage
from concilium.storage.migrate import migrate
from tests.support.clinic import eventually
from tests.support.postgres import PGBOUNCER

on_postgresql = pytest.mark.parametrize("backend", ["postgresql"])
on_sqlite = pytest.mark.parametrize("backend", ["sqlite"])


@pytest.fixture
def database(services):
    with services.database.appending() as connection:
        connection.execute(sa.text("CREATE TABLE notes (body TEXT)"))
    return services.database


@pytest.fixture
def connect():
    opened = []

    def open_database(url):
        opened.append(Database(Settings(database_url=url)))
        return opened[-1]

    yield open_database
    for each in opened:
        each.engine.dispose()


def ask(database, statement, **options):
    with database.reading(**options) as session:
        return session.scalar(sa.text(statement))


def note(writer, body):
    writer.execute(sa.text("INSERT INTO notes VALUES (:body)"), {"body": body})


@on_postgresql
def test_a_frozen_writer_loses_the_lock_and_its_changes(database, monkeypatch):
    monkeypatch.setattr(module, "FROZEN_SECONDS", 1)

    def freeze_while_another_writes():
        with database.writing() as frozen:
            note(frozen, "frozen")
            with database.writing() as other:
                note(other, "other")

    with pytest.raises(Outage):
        freeze_while_another_writes()

    assert ask(database, "SELECT string_agg(body, ',') FROM notes") == "other"


@on_postgresql
def test_a_connection_that_falls_silent_is_replaced(database, postgres, monkeypatch):
    monkeypatch.setattr(module, "WAIT_SECONDS", 0.3)
    database.engine.dispose()
    silent = ask(database, "SELECT pg_backend_pid()")
    with postgres.frozen([silent]):
        assert ask(database, "SELECT pg_backend_pid()") != silent


@on_postgresql
def test_a_statement_past_its_deadline_is_an_outage_and_is_cancelled(database):
    with pytest.raises(Outage):
        ask(database, "SELECT pg_sleep(600)", seconds=0.2)

    sleepers = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    eventually(lambda: ask(database, sleepers) == 0, seconds=10)
    assert ask(database, "SELECT 1 FROM pg_sleep(0.3)", seconds=None) == 1


def test_a_urls_own_options_hold_on_postgresql(postgres, connect):
    options = "?application_name=ward&options=-c%20default_transaction_read_only%3Don"
    standby = connect(postgres.url(postgres.create_database()) + options)

    assert ask(standby, "SHOW application_name") == "ward"
    with pytest.raises(Outage):
        migrate(standby)


@pytest.mark.skipif(not PGBOUNCER, reason="PgBouncer is not installed")
def test_postgresql_migrates_through_pgbouncer_and_keeps_nothing_in_a_session(postgres, connect):
    with postgres.pooled(postgres.create_database()) as url, ThreadPoolExecutor() as starting:
        databases = [connect(url) for _ in range(3)]
        list(starting.map(migrate, databases))

        for _ in range(12):  # The driver would prepare a statement on its sixth use.
            with databases[0].writing() as session:
                assert session.scalar(sa.text("SELECT count(*) FROM pg_prepared_statements")) == 0
        assert ask(databases[0], "SHOW idle_in_transaction_session_timeout") == "0"
        assert ask(databases[0], "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") == 0


@on_sqlite
def test_sqlites_log_stays_short_and_is_moved_only_while_no_one_can_write(database, tmp_path):
    file, log = tmp_path / "concilium.db", tmp_path / "concilium.db-wal"
    before = file.stat().st_size
    with database.engine.begin() as connection:
        note(connection, "x" * 3 * module.LOG_BYTES)  # Past SQLite's own threshold.
    time.sleep(0.05)

    with closing(sqlite3.connect(file)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        database.checkpoint_if_due()
        assert file.stat().st_size == before
    time.sleep(0.05)
    database.checkpoint_if_due()
    with database.appending() as connection:
        note(connection, "next")

    assert file.stat().st_size > 3 * module.LOG_BYTES
    assert log.stat().st_size == module.LOG_BYTES

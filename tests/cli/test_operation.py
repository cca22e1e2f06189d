import os
import shutil
import socket
import stat
import subprocess
from pathlib import Path

import pytest
import sqlalchemy as sa

from concilium.settings import Settings
from concilium.storage.database import Database
from concilium.storage.migrate import migrate
from tests.support.clinic import ok
from tests.support.postgres import find_programs


def test_migrate_makes_a_database_and_may_be_repeated(cli, monkeypatch):
    monkeypatch.setenv("CONCILIUM_HOME", "new")
    assert cli.ok("migrate") == cli.ok("migrate") == "The database is up to date.\n"
    assert Path("new/concilium.db").stat().st_size


def test_health_fails_while_nothing_listens(cli):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        assert "Not ready" in cli.fails("health", "--port", reserved.getsockname()[1])


@pytest.mark.parametrize("backend", ["sqlite", "postgresql"])
def test_a_backup_is_private_and_restores(cli, served, services, backend, monkeypatch, request):
    answer, url = ok(served.predict()), None
    if backend == "postgresql":
        source = services.database.url.set(password="p w", query={"options": "-c work_mem=5MB"})
        monkeypatch.setenv("CONCILIUM_DATABASE_URL", source.render_as_string(hide_password=False))
        monkeypatch.setenv("PATH", str(find_programs()), prepend=os.pathsep)

    assert "Saved copy" in cli.ok("backup", "copy")

    assert stat.S_IMODE(Path("copy").stat().st_mode) == 0o600
    Path("elsewhere").mkdir()
    if backend == "sqlite":
        shutil.copy("copy", "elsewhere/concilium.db")
    else:
        postgres = request.getfixturevalue("postgres")
        url = postgres.url(postgres.create_database())
        subprocess.run(["pg_restore", "--no-owner", f"--dbname={url}", "copy"], check=True)
    restored = Database(Settings(home="elsewhere", database_url=url))
    migrate(restored)
    with restored.reading() as session:
        assert session.scalars(sa.text("SELECT id FROM predictions")).all() == [answer["id"]]
    restored.engine.dispose()


def test_a_backup_that_cannot_be_made_says_why_and_leaves_no_file(cli, monkeypatch, tmp_path):
    before = set(tmp_path.rglob("*"))

    assert "never replaces" in cli.fails("backup", "concilium.db")
    assert "no folder" in cli.fails("backup", "nowhere/copy")
    monkeypatch.setenv("CONCILIUM_HOME", "mistyped")
    assert "no database at" in cli.fails("backup", "copy")
    monkeypatch.setenv("CONCILIUM_DATABASE_URL", "postgresql://a:hunter2@/b?host=" + str(tmp_path))
    failure = cli.fails("backup", "copy")
    assert "pg_dump" in failure
    assert "hunter2" not in failure
    assert set(tmp_path.rglob("*")) == before

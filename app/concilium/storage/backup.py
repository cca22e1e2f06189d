"""A consistent copy of the database. It is never migrated first, so it can precede an upgrade."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import sqlalchemy as sa
from psycopg.conninfo import make_conninfo

from concilium.errors import Conflict, NotFound, Unavailable
from concilium.private_files import drafting
from concilium.settings import Settings
from concilium.storage.database import WAIT_SECONDS, database_url


def back_up(settings: Settings, file: Path) -> None:
    """The file appears only once it is whole and on disk, and only its owner may read it."""
    if file.exists():
        raise Conflict(f"{file} exists. A backup never replaces a file.")
    if not file.parent.is_dir():
        raise NotFound(f"There is no folder {file.parent}.")
    url = database_url(settings)
    copy = _copy_sqlite if url.get_backend_name() == "sqlite" else _dump_postgresql
    with drafting(file) as draft:
        copy(url, draft)
        with draft.open("rb") as written:
            os.fsync(written.fileno())


def _copy_sqlite(url: sa.URL, draft: Path) -> None:
    source = Path(str(url.database))
    if not (source.exists() and source.stat().st_size):
        raise NotFound(f"There is no database at {source}. Check CONCILIUM_HOME.")
    try:
        with closing(sqlite3.connect(source, timeout=WAIT_SECONDS)) as connection:
            # Unlike a copy of the pages, this carries over nothing that was deleted.
            connection.execute("VACUUM INTO ?", [str(draft.resolve())])
    except sqlite3.Error as error:
        raise Unavailable(f"The backup failed: {error}.") from None


def _dump_postgresql(url: sa.URL, draft: Path) -> None:
    program = shutil.which("pg_dump")
    if program is None:
        raise NotFound("This needs pg_dump on the PATH, at the server's version or a later one.")
    _, options = url.get_dialect()().create_connect_args(url)
    # Any user of this machine can read a command's arguments.
    secret = {"PGPASSWORD": options.pop("password")} if "password" in options else {}
    source = make_conninfo(**{"connect_timeout": WAIT_SECONDS, **options})
    command = [program, "--format=custom", "--no-password", f"--file={draft}", f"--dbname={source}"]
    dump = subprocess.run(command, env=os.environ | secret, capture_output=True, text=True)
    if dump.returncode:
        raise Unavailable(f"The backup failed: {' '.join(dump.stderr.split())}")

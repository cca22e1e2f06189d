"""Wiping SQLite's files in place, a few megabytes at a time.

`secure_delete` zeroes a deleted row, but not the copies that stay in the unused middle of a page
when rows move between pages. Those middles are zeroed here, in ordinary transactions on the table
`sqlite_dbpage`. Python's SQLite lacks that table, so SQLite's own shell runs the statement.
"""

import os
import subprocess
import time

from filelock import FileLock

from concilium.storage.database import WAIT_SECONDS, Database
from concilium.storage.wiping.leftovers import Blocked, giving_way

PAGES_A_COMMIT = 1000
# Other pages begin with a page number, whose first byte is 0 or 1 in a file of fewer pages.
_MOST_PAGES = 2**25
# Writers wait while the log is being emptied, and that in turn waits for readers.
_LOG_WAIT_SECONDS, _LOG_TRIES = 0.05, 20


def _number(offset: int) -> str:
    """SQL for the two bytes at that offset of a page."""
    every_byte = bytes(range(256)).hex()
    high, low = (f"(instr(x'{every_byte}', substr(data, {offset + at}, 1)) - 1)" for at in (1, 2))
    return f"(256 * {high} + {low})"


# https://sqlite.org/fileformat2.html#b_tree_pages: a header of 12 bytes (types 2 and 5) or 8 (10
# and 13), two bytes for each cell, the unused middle, and the cells. Page 1 holds only the schema.
_STALE_PAGES = f"""
    SELECT pgno, data, {_number(5)} AS cells,
        iif(substr(data, 1, 1) < x'0a', 12, 8) + 2 * {_number(3)} AS middle
    FROM {{numbers}} CROSS JOIN sqlite_dbpage ON pgno = value
    WHERE substr(data, 1, 1) IN (x'02', x'05', x'0a', x'0d') AND cells > middle
        AND substr(data, middle + 1, cells - middle) != zeroblob(cells - middle)
"""
# The search needs no lock, since a clean page can only gain copies of rows that are still there.
# An INSERT replaces the page; an UPDATE would be planned as a scan of every page.
_ZERO_MIDDLES = f"""
    PRAGMA temp_store = MEMORY;
    CREATE TEMP TABLE found AS SELECT pgno AS value
    FROM ({_STALE_PAGES.format(numbers="generate_series({first}, {last})")});
    BEGIN IMMEDIATE;
    INSERT INTO sqlite_dbpage (pgno, data)
    SELECT pgno,
        CAST(substr(data, 1, middle) || zeroblob(cells - middle) || substr(data, cells + 1) AS BLOB)
    FROM ({_STALE_PAGES.format(numbers="found")});
    COMMIT
"""


def alone(database: Database) -> FileLock:
    """Two at once would leave answers no turn to write."""
    return FileLock(f"{database.url.database}.wiping.lock", mode=0o600)


def wipe(database: Database) -> None:
    """Afterwards the files hold nothing that was deleted before the call."""
    with database.autocommitting() as connection:
        pages = connection.exec_driver_sql("PRAGMA page_count").scalar_one()
    if pages >= _MOST_PAGES:
        raise Blocked("The database is too large to wipe. Move it to PostgreSQL.")
    for first in range(2, pages + 1, PAGES_A_COMMIT):
        last = min(first + PAGES_A_COMMIT - 1, pages)
        with giving_way():
            _in_shell(database, _ZERO_MIDDLES.format(first=first, last=last), WAIT_SECONDS)
            database.checkpoint_if_due()
    _empty_log(database)


def _empty_log(database: Database) -> None:
    """The log holds earlier states of pages, and only a checkpoint overwrites the database's.

    The shell's SQLite is free of the WAL-reset bug, which this kind of checkpoint can meet.
    """
    for _ in range(_LOG_TRIES):
        busy = _in_shell(database, "PRAGMA wal_checkpoint(TRUNCATE)", _LOG_WAIT_SECONDS)[0]
        if busy == "0":
            return
        time.sleep(2 * _LOG_WAIT_SECONDS)
    raise Blocked("A long reader, such as a backup, still uses the database as it was before.")


def _in_shell(database: Database, statements: str, wait_seconds: float) -> list[str]:
    """Returns the fields of the last line that the shell prints."""
    # Imported here: it loads a second SQLite, which must never open our file in this process.
    from apsw import sqlite_extra

    script = [
        ".dbconfig defensive off",
        f".timeout {round(wait_seconds * 1000)}",
        f"PRAGMA wal_autocheckpoint = 0; PRAGMA synchronous = FULL; {statements};",
    ]
    try:
        shell = sqlite_extra.path("sqlite3_shell")
        command = [shell, "-bail", "-list", "-init", os.devnull, str(database.url.database)]
        printed = subprocess.run(
            command,
            input="\n".join(script),
            text=True,
            capture_output=True,
            check=True,
            timeout=2 * WAIT_SECONDS,
        )
    except (sqlite_extra.NotAvailable, OSError):
        raise Blocked("SQLite's shell, which comes with the package apsw, cannot be run.") from None
    except subprocess.TimeoutExpired:
        raise Blocked("The disk or the machine is too busy.") from None
    except subprocess.CalledProcessError as error:
        cause = error.stderr.strip().partition("\n")[0]
        raise Blocked(f"The database cannot be written ({cause}).") from None
    return printed.stdout.splitlines()[-1].split("|")

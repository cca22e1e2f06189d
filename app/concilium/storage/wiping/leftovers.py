"""The list of tables that still hold deleted bytes, and what both ways of wiping share."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa
from sqlalchemy.orm import Session

from concilium.storage.rows.records import LeftoverRow

REGISTRY_TABLES = ("blob_parts", "datasets", "versions")
"""Where a deleted dataset or version leaves patients' values."""


class Blocked(Exception):
    """Wiping cannot go on for now. The message says what it waits for."""


def note_leftovers(transaction: Session | sa.Connection, *tables: str) -> None:
    """Call in the transaction that deletes, so that no crash can lose the duty to wipe."""
    for table in tables:
        transaction.execute(sa.insert(LeftoverRow).values(table_name=table))


@contextmanager
def giving_way() -> Iterator[None]:
    """Rest for as long as the step took. SQLite's waiting writers only poll, and would starve."""
    start = time.monotonic()
    yield
    time.sleep(min(time.monotonic() - start, 0.1))

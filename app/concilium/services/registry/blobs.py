"""Large contents, kept in small parts so that storing one never holds up an audit commit.

A blob is invisible until a dataset or version row names it, and that row is written last.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

import sqlalchemy as sa

from concilium.errors import Unavailable
from concilium.storage.database import Database
from concilium.storage.rows.base import first_id_at, new_id, now
from concilium.storage.rows.registry import BlobPartRow, DatasetRow, VersionRow
from concilium.storage.wiping.leftovers import REGISTRY_TABLES, note_leftovers

PART_BYTES = 512 * 1024
# Longer than any write takes, and than hosts' clocks differ.
ABANDONED_AFTER = timedelta(hours=1)
_NAMERS = (DatasetRow.blob_id, VersionRow.blob_id, VersionRow.held_out_id)


class Blobs:
    def __init__(self, database: Database) -> None:
        self._database = database

    @contextmanager
    def storing(self, content: bytes) -> Iterator[str]:
        """Write the content and yield its id. It is kept only if a row names it by the end."""
        blob_id = new_id()
        try:
            for position, start in enumerate(range(0, len(content), PART_BYTES)):
                part = content[start : start + PART_BYTES]
                with self._database.appending() as connection:
                    connection.execute(sa.insert(BlobPartRow).values((blob_id, position, part)))
            yield blob_id
        finally:
            self.release(blob_id)

    def read(self, blob_id: str) -> bytes:
        parts = sa.select(BlobPartRow.content).filter_by(blob_id=blob_id)
        with self._database.reading() as session:
            return b"".join(session.scalars(parts.order_by(BlobPartRow.position)))

    def release(self, blob_id: str) -> None:
        """Delete the blob unless a row names it. After an outage, `sweep` finishes the work."""
        with suppress(Unavailable):
            self._delete_unnamed(BlobPartRow.blob_id == blob_id)

    def sweep(self) -> None:
        """Delete what a killed process wrote and never published."""
        self._delete_unnamed(BlobPartRow.blob_id < first_id_at(now() - ABANDONED_AFTER))

    def _delete_unnamed(self, among: sa.ColumnElement[bool]) -> None:
        named = [sa.exists().where(column == BlobPartRow.blob_id) for column in _NAMERS]
        unnamed = sa.select(BlobPartRow.blob_id, BlobPartRow.position).where(among, ~sa.or_(*named))
        with self._database.reading() as session:
            parts = session.execute(unnamed).mappings().all()
        for part in parts:
            with self._database.appending() as connection:
                connection.execute(sa.delete(BlobPartRow).filter_by(**part))
                note_leftovers(connection, *REGISTRY_TABLES)

"""Workers' heartbeats, by which the living find the dead."""

import sqlalchemy as sa

from concilium.storage.database import Database
from concilium.storage.rows import WorkerRow


class Workers:
    def __init__(self, database: Database) -> None:
        self._database = database

    def beat(self, worker_id: str, beats: int) -> dict[str, int]:
        """Record this worker's count, and return the others'."""
        others = sa.select(WorkerRow).where(WorkerRow.id != worker_id)
        with self._database.writing() as session:
            session.merge(WorkerRow(id=worker_id, beats=beats))
            return {row.id: row.beats for row in session.scalars(others)}

    def forget(self, worker_ids: list[str]) -> None:
        with self._database.writing() as session:
            session.execute(sa.delete(WorkerRow).where(WorkerRow.id.in_(worker_ids)))

    def count(self) -> int:
        with self._database.reading() as session:
            return session.scalar(sa.select(sa.func.count(WorkerRow.id))) or 0

"""Workers' hold on jobs: each attempt's state, and the heartbeats by which the dead are found.

Once a job has finished, nothing here changes it.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa
from sqlalchemy.orm import Session

from concilium.errors import Conflict
from concilium.services.lookups import UNFINISHED, find_job
from concilium.storage.database import Database
from concilium.storage.queue import JobQueue
from concilium.storage.rows.base import now
from concilium.storage.rows.registry import JobRow, WorkerRow

MOST_ATTEMPTS = 3


class Attempts:
    def __init__(self, database: Database, queue: JobQueue) -> None:
        self._database = database
        self._queue = queue

    def start(self, job_id: str) -> bool:
        """Whether there is still work to do."""
        with self._database.writing() as session:
            row = find_job(session, job_id)
            if row.status not in UNFINISHED:
                return False
            if row.attempts >= MOST_ATTEMPTS:
                row.status, row.finished_at = "failed", now()
                row.error = (
                    f"The process that ran this job died {MOST_ATTEMPTS} times. "
                    "The usual cause is too little memory: try fewer members or a larger worker."
                )
                return False
            row.status, row.progress, row.attempts = "running", 0.0, row.attempts + 1
            return True

    def advance(self, job_id: str, progress: float, stage: str) -> None:
        self._update(job_id, progress=progress, stage=stage)

    def fail(self, job_id: str, error: str) -> None:
        self._update(job_id, status="failed", error=error, finished_at=now())

    def hand_back(self, job_id: str) -> None:
        """Queue the job again. The attempt does not count, since the job was not at fault."""
        with self._database.writing() as session:
            row = find_job(session, job_id)
            if row.status == "running":
                row.status, row.progress, row.attempts = "queued", 0.0, row.attempts - 1
            if row.status == "queued":
                self._queue.enqueue(session, job_id)

    @contextmanager
    def succeeding(self, job_id: str) -> Iterator[tuple[Session, JobRow]]:
        """The transaction that publishes a job's result: once, even if two workers ran it."""
        with self._database.writing() as session:
            row = find_job(session, job_id)
            if row.status not in UNFINISHED:
                raise Conflict(f"The job has already {row.status}.")
            yield session, row
            row.status, row.progress, row.stage, row.finished_at = "succeeded", 1.0, None, now()

    def _update(self, job_id: str, **values: object) -> None:
        unfinished = sa.update(JobRow).where(JobRow.id == job_id, JobRow.status.in_(UNFINISHED))
        with self._database.appending() as connection:
            connection.execute(unfinished.values(**values))


class Workers:
    def __init__(self, database: Database) -> None:
        self._database = database

    def beat(self, worker_id: str, beats: int) -> dict[str, int]:
        """Record this worker's count, and return the others'."""
        own = sa.update(WorkerRow).where(WorkerRow.id == worker_id).values(beats=beats)
        others = sa.select(WorkerRow.id, WorkerRow.beats).where(WorkerRow.id != worker_id)
        # Outside the writers' lock, or one slow writer would silence every worker.
        with self._database.appending() as connection:
            if not connection.execute(own).rowcount:
                connection.execute(sa.insert(WorkerRow).values(id=worker_id, beats=beats))
            return dict(connection.execute(others).all())

    def forget(self, worker_ids: list[str]) -> None:
        with self._database.appending() as connection:
            connection.execute(sa.delete(WorkerRow).where(WorkerRow.id.in_(worker_ids)))

    def count(self) -> int:
        with self._database.reading() as session:
            return session.scalar(sa.select(sa.func.count(WorkerRow.id))) or 0

    def beats(self) -> int:
        """Of all workers together. It stands still when none is alive."""
        with self._database.reading() as session:
            return session.scalar(sa.select(sa.func.sum(WorkerRow.beats))) or 0

"""The durable job queue. Nothing else imports DBOS, and only job ids pass through it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer
from dbos._migration import ensure_dbos_schema, run_dbos_migrations, should_migrate
from sqlalchemy.orm import Session

from concilium.storage.database import Database, outage_as_unavailable

_APPLICATION = "concilium"
_SCHEMA = "dbos"
_QUEUE = "jobs"
_WORKFLOW = "run_job"
# The default is a hash of the code, which would strand queued jobs on every upgrade.
_VERSION = "1"


class JobQueue:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._client = DBOSClient(
            system_database_engine=database.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=_APPLICATION,
            lazy=True,
        )

    def enqueue(self, session: Session, job_id: str) -> None:
        """Queue the job as part of the caller's transaction."""
        self._client.enqueue_in_transaction(
            session,
            {"queue_name": _QUEUE, "workflow_name": _WORKFLOW, "app_version": _VERSION},
            job_id,
        )

    @contextmanager
    def consuming(self, worker_id: str, run: Callable[[str], None]) -> Iterator[None]:
        """Call `run` with one job id at a time, on a background thread."""
        DBOS(
            config={
                "name": _APPLICATION,
                "system_database_engine": self._database.for_writes(),
                "use_listen_notify": False,  # LISTEN needs a session of its own.
                "application_version": _VERSION,
                "executor_id": worker_id,
                "serializer": DBOSPortableJSONSerializer(),
                "run_migrations": False,
                "log_level": "WARNING",
            }
        )

        # As a step, because only a step may queue work through the client.
        @DBOS.step()
        def step(job_id: str) -> None:
            run(job_id)

        @DBOS.workflow(name=_WORKFLOW)
        def run_job(job_id: str) -> None:
            step(job_id)

        DBOS.launch()
        DBOS.register_queue(_QUEUE, worker_concurrency=1, polling_interval_sec=0.2)
        try:
            yield
        finally:
            DBOS.destroy(workflow_completion_timeout_sec=10)

    def recover(self, worker_ids: list[str]) -> None:
        """Queue again whatever these workers were running. Only a consumer may call this."""
        DBOS.recover_workflows(worker_ids)


def migrate_queue(database: Database) -> None:
    """The caller keeps other processes out meanwhile."""
    if database.is_sqlite:
        DBOS.migrate(database.url.render_as_string())
        return
    # `DBOS.migrate` would leave a session's lock and prepared statements behind in PgBouncer.
    engine = database.for_writes(seconds=None)
    with outage_as_unavailable():
        if should_migrate(engine, _SCHEMA, use_listen_notify=True):
            ensure_dbos_schema(engine, _SCHEMA)
            run_dbos_migrations(engine, _SCHEMA, use_listen_notify=True)

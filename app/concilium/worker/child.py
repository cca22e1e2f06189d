"""The process that does one job's work."""

import os
import signal
import sys

import structlog

from concilium.errors import ConciliumError, Unavailable
from concilium.logs import configure_logs
from concilium.processes import exit_with_parent
from concilium.services.container import Services
from concilium.settings import Settings

log = structlog.get_logger()


def run_job(settings: Settings, job_id: str) -> None:
    exit_with_parent()
    configure_logs(settings.log_level)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C the worker hands the job back.
    os.nice(10)  # Answers come first.
    try:
        execute(Services(settings), job_id)
    except Unavailable:
        sys.exit(os.EX_TEMPFAIL)


def execute(services: Services, job_id: str) -> None:
    """Leave the job succeeded or failed, unless the database is away."""
    # Imported here so that the worker itself, which only watches, stays small.
    from concilium.services.execution import Execution

    try:
        Execution(services, job_id).run()
    except ConciliumError as error:
        if type(error) is Unavailable:
            raise
        services.attempts.fail(job_id, error.message)
    except MemoryError:
        services.attempts.fail(job_id, "The worker ran out of memory. Try fewer members.")
    except Exception as error:
        # A library's own text may quote patient values, so only the type is kept.
        log.exception("job failed", job=job_id)
        services.attempts.fail(
            job_id, f"An unexpected {type(error).__name__} ended the job. See the worker's log."
        )

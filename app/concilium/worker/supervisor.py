"""Running a job in a child process, since only a process can be stopped in the middle of a fit."""

import multiprocessing
import multiprocessing.forkserver
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.process import BaseProcess

import structlog

from concilium.logs import configure_logs
from concilium.processes import exit_with_parent
from concilium.services.container import Services
from concilium.settings import Settings
from concilium.storage.database import Outage

WATCH_SECONDS = 0.25
OUTAGE_PAUSE_SECONDS = 2

log = structlog.get_logger()


class Supervisor:
    def __init__(self, services: Services, stopping: threading.Event) -> None:
        self.holds_no_job = True
        self._services = services
        self._stopping = stopping
        # Children fork from a server that has imported the fitting libraries, and start at once.
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(["concilium.services.jobs.execution", __name__])
        multiprocessing.forkserver.ensure_running()

    def run(self, job_id: str) -> None:
        """Return once the job has finished or is back in the queue."""
        self.holds_no_job = False
        while not self.holds_no_job:
            try:
                self._see_through(job_id)
                self.holds_no_job = True
            except Outage:
                time.sleep(OUTAGE_PAUSE_SECONDS)

    def _see_through(self, job_id: str) -> None:
        attempts = self._services.attempts
        while not self._stopping.is_set() and attempts.start(job_id):
            log.info("job started", job=job_id)
            if self._run_child(job_id) == os.EX_TEMPFAIL:
                time.sleep(OUTAGE_PAUSE_SECONDS)
                break
        attempts.hand_back(job_id)
        log.info("job released", job=job_id, status=self._services.jobs.get(job_id).status)

    def _run_child(self, job_id: str) -> int | None:
        child = self._context.Process(target=_work_as_child, args=(self._services.settings, job_id))
        try:
            child.start()
        except (OSError, EOFError):  # No memory to fork: an attempt that died at once.
            log.exception("job's process not started", job=job_id)
            return None
        try:
            self._watch(child, job_id)
        finally:
            child.kill()
            child.join()
        return child.exitcode

    def _watch(self, child: BaseProcess, job_id: str) -> None:
        limit = self._services.settings.job_seconds
        deadline = time.monotonic() + limit
        while child.is_alive() and not self._stopping.is_set():
            with suppress(Outage):
                if time.monotonic() > deadline:
                    self._services.attempts.fail(
                        job_id,
                        f"The job passed its time limit of {limit:g} s. "
                        "Use fewer members, or raise CONCILIUM_JOB_SECONDS on the worker.",
                    )
                if self._services.jobs.get(job_id).status in ("cancelled", "failed"):
                    return
            child.join(WATCH_SECONDS)


def _work_as_child(settings: Settings, job_id: str) -> None:
    # Imported here so that the worker itself, which only watches, stays small.
    from concilium.services.jobs.execution import execute

    exit_with_parent()
    configure_logs(settings.log_level)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C the worker hands the job back.
    os.nice(10)  # Answers come first.
    try:
        execute(Services(settings), job_id)
    except Outage:
        sys.exit(os.EX_TEMPFAIL)

"""A worker: takes one job at a time from the queue, and takes over from workers that died."""

import signal
import threading
from contextlib import suppress

import structlog

from concilium.errors import Unavailable
from concilium.logs import configure_logs
from concilium.processes import exit_with_parent
from concilium.services.container import Services
from concilium.settings import Settings
from concilium.worker.heartbeat import Heartbeat
from concilium.worker.supervisor import Supervisor

log = structlog.get_logger()


def run_worker(settings: Settings) -> None:
    """Work until SIGTERM or SIGINT, then hand an unfinished job back to the queue."""
    exit_with_parent()
    configure_logs(settings.log_level)
    stopping = threading.Event()
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signal_number, lambda *_: stopping.set())

    services = Services(settings)
    heartbeat = Heartbeat(services)
    # Known to the others before it can hold a job, or its death would go unnoticed.
    heartbeat.beat()
    supervisor = Supervisor(services, stopping)
    with (
        services.artifacts.tidying(),
        services.queue.consuming(heartbeat.worker_id, supervisor.run),
    ):
        log.info("worker started", worker=heartbeat.worker_id)
        while not stopping.wait(heartbeat.interval):
            with suppress(Unavailable):
                heartbeat.tend()
    if supervisor.holds_no_job:
        with suppress(Unavailable):
            services.workers.forget([heartbeat.worker_id])
    log.info("worker stopped", worker=heartbeat.worker_id)

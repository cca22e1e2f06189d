"""Starting and stopping the API processes and the worker beside them."""

import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import structlog
import uvicorn
from uvicorn.supervisors import Multiprocess

from concilium.logs import configure_logs
from concilium.server.demo import prepare_demo
from concilium.services.access.provider import read_registration
from concilium.services.access.tokens import read_trust
from concilium.settings import Settings
from concilium.storage.database import Database
from concilium.storage.migrate import migrate
from concilium.worker.main import run_worker

GRACE_SECONDS = 20
RESTART_PAUSE_SECONDS = 2

log = structlog.get_logger()


def serve(
    settings: Settings, host: str, port: int, processes: int, worker: bool, demo: bool
) -> None:
    """Migrate, then answer until a signal says to stop."""
    # A bad file is one clear error, before anything starts.
    read_trust(settings.cds_issuers_file)
    read_registration(settings.oidc_file)
    configure_logs(settings.log_level)
    # Uvicorn raises the signal again once it has drained; exiting this way also stops the worker.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    config = _config(settings, host, port, processes)
    with ExitStack() as stack:
        # Bound first, so that a port in use is reported before any slow work.
        listener = stack.enter_context(config.bind_socket())
        migrate(Database(settings))
        address = _address(config, listener)
        welcome = prepare_demo(settings, address) if demo else None
        if worker:
            stack.enter_context(_worker_beside(settings))
        listener.listen(config.backlog)
        log.info("listening", address=address, processes=processes)
        if welcome:
            print(welcome, flush=True)
        if processes == 1:
            uvicorn.Server(config).run([listener])
        else:
            # Where the processes keep their metrics, so that any of them can report the sum.
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="concilium-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
            Multiprocess(config, [listener]).run()


def _config(settings: Settings, host: str, port: int, processes: int) -> uvicorn.Config:
    return uvicorn.Config(
        "concilium.server.application:from_environment",
        factory=True,
        host=host,
        port=port,
        workers=processes,
        ssl_certfile=settings.tls_certificate,
        ssl_keyfile=settings.tls_key,
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=GRACE_SECONDS,
        timeout_worker_healthcheck=60,
    )


def _address(config: uvicorn.Config, listener: socket.socket) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(config.host, config.host)
    host = f"[{host}]" if ":" in host else host
    return f"{'https' if config.is_ssl else 'http'}://{host}:{listener.getsockname()[1]}"


@contextmanager
def _worker_beside(settings: Settings) -> Iterator[None]:
    """Keep one worker process running, and stop it gracefully at the end."""
    stopping = threading.Event()

    def keep_running() -> None:
        while not stopping.is_set():
            process = multiprocessing.get_context("spawn").Process(
                target=run_worker, args=(settings,)
            )
            process.start()
            while process.is_alive() and not stopping.is_set():
                process.join(0.2)
            process.terminate()
            process.join()
            stopping.wait(RESTART_PAUSE_SECONDS)

    keeper = threading.Thread(target=keep_running)
    keeper.start()
    try:
        yield
    finally:
        stopping.set()
        keeper.join()

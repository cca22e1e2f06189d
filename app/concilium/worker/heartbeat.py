"""Showing that this worker lives, and tidying up after those that do not."""

import threading
import time
from contextlib import suppress

import structlog

from concilium.errors import Unavailable
from concilium.services.access.actors import Actor
from concilium.services.container import Services
from concilium.services.records.erasure import RetentionRequest
from concilium.storage.rows.base import new_id

# Silence is counted in our own successful beats, so a database outage buries nobody.
BEATS_OF_SILENCE = 10
SWEEP_EVERY_SECONDS = 3600
_RETENTION = Actor("service", "", "retention", "admin")

log = structlog.get_logger()


class Heartbeat:
    def __init__(self, services: Services) -> None:
        self.worker_id = new_id()
        self.interval = services.settings.worker_silence_seconds / BEATS_OF_SILENCE
        self._services = services
        self._beats = 0
        self._next_sweep = 0.0
        # For each other worker and its latest count, our own count when we first saw it.
        self._first_seen: dict[tuple[str, int], int] = {}

    def beat(self) -> None:
        others = self._services.workers.beat(self.worker_id, self._beats + 1)
        self._beats += 1
        self._first_seen = {
            other: self._first_seen.get(other, self._beats) for other in others.items()
        }

    def tend(self) -> None:
        self.beat()
        if silent := self._silent_workers():
            log.warning("taking over from silent workers", workers=silent)
            self._services.queue.recover(silent)
            self._services.workers.forget(silent)
        self._services.erasure.wiper.tend()
        if time.monotonic() >= self._next_sweep:
            self._next_sweep = time.monotonic() + SWEEP_EVERY_SECONDS
            # On a thread of its own: a long purge must not make this worker look dead.
            threading.Thread(target=self._sweep, daemon=True).start()

    def _sweep(self) -> None:
        with suppress(Unavailable):
            self._services.blobs.sweep()
            if days := self._services.settings.retention_days:
                self._services.erasure.expire(RetentionRequest(days=days), _RETENTION)

    def _silent_workers(self) -> list[str]:
        return [
            worker_id
            for (worker_id, _), since in self._first_seen.items()
            if self._beats - since >= BEATS_OF_SILENCE
        ]

"""Prometheus metrics. Labels hold routes and model names, never anything about a patient."""

import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import get_args

from cachetools import TTLCache, cached
from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from concilium.api.monitoring_gauges import gauges
from concilium.errors import ConciliumError, Unavailable
from concilium.services.answering.counters import REGISTRY
from concilium.services.container import Services
from concilium.services.jobs.submission import Status

_REQUESTS = Histogram(
    "concilium_request_seconds",
    "Time taken to answer a request.",
    ["method", "route", "status"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30),
    registry=REGISTRY,
)

# Finding a series by its labels costs more than updating it.
request_series = cache(_REQUESTS.labels)


def exposition(services: Services) -> bytes:
    registry = CollectorRegistry()
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(REGISTRY)
    registry.register(_StoredState(services))
    return generate_latest(registry)


class _StoredState(Collector):
    """Read from the database, so that every process and host reports the same."""

    def __init__(self, services: Services) -> None:
        self._services = services

    def collect(self) -> Iterator[Metric]:
        with suppress(Unavailable):
            yield self._jobs()
            yield self._served()
            yield from _monitoring(self._services)
            yield from self._upkeep()

    def _jobs(self) -> Metric:
        jobs = GaugeMetricFamily("concilium_jobs", "Jobs by status.", labels=["status"])
        counts = self._services.jobs.counts()
        for status in get_args(Status):
            jobs.add_metric([status], counts.get(status, 0))
        return jobs

    def _upkeep(self) -> Iterator[Metric]:
        workers, erasure = self._services.workers, self._services.erasure
        for name, meaning, value in (
            ("workers", "Workers that have signed on.", workers.count()),
            ("worker_beats", "Their heartbeats. It stands still if none lives.", workers.beats()),
            ("unwiped_erasures", "Erasures and purges not yet wiped.", erasure.unwiped()),
        ):
            yield GaugeMetricFamily(f"concilium_{name}", meaning, value)

    def _served(self) -> Metric:
        served = GaugeMetricFamily("concilium_served_version", "0 if none.", labels=["model"])
        for model in self._services.versions.models():
            served.add_metric([model.name], model.version or 0)
        return served


@cached(TTLCache(maxsize=1, ttl=60), condition=threading.Condition())
def _monitoring(services: Services) -> list[Metric]:
    """Kept for a minute, since it reads thousands of records."""
    states = []
    for model in services.versions.models():
        with suppress(ConciliumError):  # Not served, or damaged.
            states.append(services.monitor.watch(model.name))
    return gauges(states)

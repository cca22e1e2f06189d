"""The two look-ups that every prediction needs, remembered for a moment.

Each process asks the database again within `FRESH_SECONDS`. That is all it takes for a promotion
or a revocation to reach every process. Concurrent requests share one look-up.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from starlette.concurrency import run_in_threadpool

from concilium.services.access.actors import Actor
from concilium.services.container import Services
from concilium.services.registry.artifacts import LoadedVersion

FRESH_SECONDS = 0.5
Found = TypeVar("Found")


class Recent:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._known: dict[tuple[object, ...], asyncio.Task[Any]] = {}
        self._until = 0.0

    def key(self, secret: str) -> Awaitable[Actor]:
        return self._look_up(self._services.keys.authenticate, secret)

    def version(self, name: str, version: int | None) -> Awaitable[LoadedVersion]:
        return self._look_up(self._services.artifacts.load, name, version)

    def forget(self) -> None:
        self._known, self._until = {}, time.monotonic() + FRESH_SECONDS

    def _look_up(self, find: Callable[..., Found], *what: object) -> Awaitable[Found]:
        if time.monotonic() > self._until:
            self.forget()
        if (task := self._known.get(what)) is None:
            task = self._known[what] = asyncio.create_task(run_in_threadpool(find, *what))
        # One caller's cancellation must not reach the others.
        return task if task.done() else asyncio.shield(task)

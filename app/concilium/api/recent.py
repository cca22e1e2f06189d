"""The two look-ups that every prediction needs, remembered for a moment.

Each process asks the database again within `FRESH_SECONDS`. That is all it takes for a promotion
or a revocation to reach every process. Concurrent requests share one look-up.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from concilium.services.access.actors import Actor
from concilium.services.container import Services
from concilium.services.registry.artifacts import LoadedVersion

FRESH_SECONDS = 0.5
Found = TypeVar("Found")


class Recent:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._known: dict[tuple[object, ...], asyncio.Future[Any]] = {}
        # Threads of their own: no route keeps a look-up waiting, and no loading model a key's.
        self._for_keys = ThreadPoolExecutor(4, "keys")
        self._for_versions = ThreadPoolExecutor(8, "versions")
        self._until = 0.0

    def key(self, secret: str) -> Awaitable[Actor]:
        return self._look_up(self._for_keys, self._services.keys.authenticate, secret)

    def version(self, name: str, version: int | None) -> Awaitable[LoadedVersion]:
        return self._look_up(self._for_versions, self._services.artifacts.load, name, version)

    def forget(self) -> None:
        self._known, self._until = {}, time.monotonic() + FRESH_SECONDS

    def _look_up(
        self, threads: ThreadPoolExecutor, find: Callable[..., Found], *what: object
    ) -> Awaitable[Found]:
        if time.monotonic() > self._until:
            self.forget()
        if (task := self._known.get(what)) is None:
            task = self._known[what] = asyncio.wrap_future(threads.submit(find, *what))
        # One caller's cancellation must not reach the others.
        return task if task.done() else asyncio.shield(task)

"""The two look-ups that every prediction needs, remembered for a moment.

Each process asks the database again within `FRESH_SECONDS`. That is all it takes for a promotion
or a revocation to reach every process. Concurrent requests share one look-up.
"""

from async_lru import alru_cache
from starlette.concurrency import run_in_threadpool

from concilium.services.artifacts import LoadedVersion
from concilium.services.container import Services
from concilium.services.keys import Key

FRESH_SECONDS = 0.25


class Recent:
    def __init__(self, services: Services) -> None:
        self._services = services
        self.key = alru_cache(maxsize=1024, ttl=FRESH_SECONDS)(self._key)
        self.version = alru_cache(maxsize=64, ttl=FRESH_SECONDS)(self._version)

    def forget(self) -> None:
        self.key.cache_clear()
        self.version.cache_clear()

    async def _key(self, secret: str) -> Key:
        return await run_in_threadpool(self._services.keys.authenticate, secret)

    async def _version(self, name: str, version: int | None) -> LoadedVersion:
        return await run_in_threadpool(self._services.artifacts.load, name, version)

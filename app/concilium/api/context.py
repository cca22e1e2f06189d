"""What a route is handed: this process's services, and the caller whom the gateway accepted."""

from contextlib import suppress
from typing import Annotated

from fastapi import Depends, Path, Query, Request

from concilium.api.batcher import Batcher
from concilium.api.recent import Recent
from concilium.diagnosis.scoring.warm_up import compile_kernels
from concilium.errors import ConciliumError
from concilium.services.access.actors import Actor
from concilium.services.container import Services
from concilium.services.shapes import LAST_VERSION


class Context:
    def __init__(self, services: Services) -> None:
        self.services = services
        self.recent = Recent(services)
        self.batcher = Batcher(services.predictions)
        self.is_warm = False

    def warm_up(self) -> None:
        """Do now what would otherwise slow the first answers."""
        compile_kernels()
        with suppress(ConciliumError):
            for model in self.services.versions.models():
                # One damaged or unserved model must not keep the others from being served.
                with suppress(ConciliumError):
                    self.services.artifacts.load(model.name)
        self.is_warm = True


def context_of(request: Request) -> Context:
    context: Context = request.scope["concilium"]
    return context


async def _services(request: Request) -> Services:
    return context_of(request).services


async def _caller(request: Request) -> Actor:
    actor: Actor = request.auth
    return actor


Use = Annotated[Services, Depends(_services)]
Caller = Annotated[Actor, Depends(_caller)]
Number = Annotated[int, Path(ge=1, le=LAST_VERSION)]
Pin = Annotated[
    int | None, Query(ge=1, le=LAST_VERSION, description="By default, the served version.")
]

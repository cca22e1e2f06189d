"""The API as an ASGI application."""

import pkgutil
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib import import_module
from importlib.metadata import version
from typing import NoReturn, cast

from fastapi import APIRouter, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from concilium.api import openapi, routes
from concilium.api.context import Context

# Every module of `routes`. Predictions come first, since routes are tried in order.
_MODULES = sorted(
    (module.name for module in pkgutil.iter_modules(routes.__path__)),
    key=lambda name: name != "predictions",
)
_ROUTERS: list[APIRouter] = [import_module(f"{routes.__name__}.{name}").router for name in _MODULES]
ROUTES = [cast(APIRoute, route) for router in _ROUTERS for route in router.routes]


def create_api(context: Context) -> FastAPI:
    """The routes. They rely on a `Gateway` around them for keys, limits and errors."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        threading.Thread(target=context.warm_up, name="warm-up", daemon=True).start()
        with context.services.artifacts.tidying():
            yield

    api = FastAPIOffline(
        title="Concilium",
        version=version("concilium"),
        summary="A council of classifiers for clinical decision support.",
        redoc_url=None,
        # Swagger UI would otherwise send the description's address to a public validator.
        swagger_ui_parameters={"validatorUrl": None},
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers=dict.fromkeys(
            (Exception, HTTPException, RequestValidationError), _raise
        ),
        lifespan=lifespan,
    )
    for router in _ROUTERS:
        api.include_router(router)
    describe = api.openapi
    api.openapi = cache(lambda: openapi.completed(describe()))  # type: ignore[method-assign]
    return api


async def _raise(_: Request, error: Exception) -> NoReturn:
    """Leave the answer to the gateway, which writes every error in one way."""
    raise error

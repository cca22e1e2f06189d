"""The API as an ASGI application."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib.metadata import version
from typing import NoReturn

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from concilium.api import openapi
from concilium.api.context import Context
from concilium.api.routes import (
    audit,
    bindings,
    cds_hooks,
    datasets,
    evidence,
    fhir,
    jobs,
    keys,
    models,
    monitoring,
    operation,
    predictions,
    transfer,
    versions,
)

_ROUTES = (
    *(predictions, fhir, cds_hooks, models, datasets, versions, transfer, bindings),
    *(evidence, monitoring, jobs, keys, audit, operation),
)


def create_api(context: Context) -> FastAPI:
    """The routes. They rely on a `Gateway` around them for keys, limits and errors."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        threading.Thread(target=context.warm_up, daemon=True).start()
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
    for module in _ROUTES:
        api.include_router(module.router)
    describe = api.openapi
    api.openapi = cache(lambda: openapi.completed(describe()))  # type: ignore[method-assign]
    return api


async def _raise(_: Request, error: Exception) -> NoReturn:
    """Leave the answer to the gateway, which writes every error in one way."""
    raise error

"""The ASGI application of one API process."""

import gc
import sys

from starlette.types import ASGIApp

from concilium.api.app import create_api
from concilium.api.context import Context
from concilium.api.gateway import Gateway
from concilium.console.app import create_console, front_door
from concilium.console.rendering import ROOT
from concilium.logs import configure_logs
from concilium.processes import exit_with_parent
from concilium.services.container import Services
from concilium.settings import read_settings


def create_application(services: Services) -> ASGIApp:
    context = Context(services)
    api = create_api(context)
    for path in ("/", ROOT):
        api.add_route(path, front_door, include_in_schema=False)
    api.mount(ROOT, create_console(services))
    return Gateway(api, context)


def from_environment() -> ASGIApp:
    """Called by uvicorn, once in each process."""
    exit_with_parent()
    settings = read_settings()
    configure_logs(settings.log_level)
    application = create_application(Services(settings))
    # An answer takes the interpreter's lock some dozens of times, and beside a busy thread it
    # would wait the default 5 ms for each.
    sys.setswitchinterval(0.0002)
    gc.freeze()  # Or each full collection walks all that was imported, for 80 ms.
    gc.set_threshold(10_000)
    return application

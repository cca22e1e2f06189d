"""The ASGI application of one API process."""

from starlette.types import ASGIApp

from concilium.api.app import create_api
from concilium.api.context import Context
from concilium.api.gateway import Gateway
from concilium.logs import configure_logs
from concilium.processes import exit_with_parent
from concilium.services.container import Services
from concilium.settings import read_settings


def create_application(services: Services) -> ASGIApp:
    context = Context(services)
    return Gateway(create_api(context), context)


def from_environment() -> ASGIApp:
    """Called by uvicorn, once in each process."""
    exit_with_parent()
    settings = read_settings()
    configure_logs(settings.log_level)
    return create_application(Services(settings))

"""The console as an ASGI application, to be mounted at `ROOT`."""

from importlib import resources

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from concilium.console.pages import (
    access,
    audit,
    bindings,
    cases,
    datasets,
    erasures,
    files,
    jobs,
    keys,
    models,
    monitoring,
    retraining,
    training,
    versions,
)
from concilium.console.rendering import go_to
from concilium.console.routing import Pages
from concilium.console.visit import Visit
from concilium.reports.document import stylesheet
from concilium.services.container import Services

_PARTS = (
    *(access, keys, models, versions, cases, files, datasets),
    *(training, monitoring, retraining, jobs, audit, erasures, bindings),
)
PAGES = Pages(page for part in _PARTS for page in part.pages)


def create_console(services: Services) -> Starlette:
    """Every page, and the few files that they share."""
    routes = [Route(page.path, page.respond, methods=[page.method]) for page in PAGES]
    routes += [
        _asset("console.css", "text/css", before=stylesheet()),
        _asset("console.js", "text/javascript"),
        _asset("icon.svg", "image/svg+xml"),
    ]
    console = Starlette(
        routes=routes, exception_handlers={HTTPException: _no_such_page, Exception: _failure}
    )
    console.state.services, console.state.pages = services, PAGES
    return console


async def front_door(_: Request) -> Response:
    """Leads from the server's root to the console."""
    return go_to("/")


def _asset(name: str, media_type: str, before: str = "") -> Route:
    content = before + resources.files(__package__).joinpath("static", name).read_text("utf-8")

    async def send(_: Request) -> Response:
        return Response(content, media_type=media_type)

    return Route(f"/static/{name}", send)


async def _no_such_page(request: Request, _: Exception) -> Response:
    return Visit(request, request.app.state.services).refusal(404, "There is no such page.")


async def _failure(request: Request, _: Exception) -> Response:
    """The error goes on to the gateway, which logs it."""
    message = "An unexpected error, which the server has logged. Go back, and check what was done."
    return Visit(request, request.app.state.services).refusal(500, message)

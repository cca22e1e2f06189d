"""A version in use, and another in its shadow."""

from pydantic import Field
from starlette.responses import Response

from concilium.console.rendering import go_to
from concilium.console.routing import Pages
from concilium.console.visit import Visit
from concilium.services.monitoring.monitor import DAYS
from concilium.services.parsing import parse
from concilium.services.shapes import RequestBody, VersionNumber

pages = Pages()
_PERIODS = (7, 30, DAYS, 365)


class _Shadow(RequestBody):
    shadow: VersionNumber | None = None


class _Watch(RequestBody):
    version: VersionNumber | None = None
    days: int = Field(DAYS, ge=1, le=max(_PERIODS))


@pages.get("/models/{model}/monitoring")
def show_monitoring(visit: Visit, model: str) -> Response:
    wanted = parse(_Watch, dict(visit.request.query_params))
    state = visit.use.monitor.watch(model, wanted.version, wanted.days)
    return visit.page(
        "monitoring.html",
        state=state,
        version=visit.use.versions.get(model, state.version),
        versions=visit.use.versions.all(model),
        periods=sorted({*_PERIODS, wanted.days}),
    )


@pages.post("/models/{model}/shadow", retry=show_monitoring)
def choose_shadow(visit: Visit, model: str) -> Response:
    version = parse(_Shadow, visit.form.given("shadow")).shadow
    visit.use.versions.shadow(model, version, visit.actor)
    return go_to(f"/models/{model}/monitoring#in-shadow")

"""A version in use, and another in its shadow."""

from pydantic import Field
from starlette.responses import Response

from concilium.console.rendering import go_to
from concilium.console.routing import Pages
from concilium.console.visit import Visit
from concilium.errors import ConciliumError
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


@pages.get("/models/{model}/monitoring", needs="read_work")
def show_monitoring(visit: Visit, model: str) -> Response:
    """By default of the served version."""
    wanted = parse(_Watch, visit.query("version", "days"))
    state = visit.use.monitor.watch(model, wanted.version, wanted.days)
    return visit.page(
        "monitoring/state.html",
        state=state,
        model=visit.use.versions.state(model),
        version=visit.use.versions.get(model, state.version),
        versions=visit.use.versions.all(model),
        periods=sorted({*_PERIODS, wanted.days}),
    )


@pages.post(
    "/models/{model}/shadow",
    needs="build",
    retry=show_monitoring,
    unsaved="The shadow was not changed.",
)
def choose_shadow(visit: Visit, model: str) -> Response:
    """An empty choice ends the shadow."""
    version = parse(_Shadow, visit.form.given("shadow")).shadow
    visit.use.versions.shadow(model, version, visit.actor, visit.form.expected())
    return go_to(f"/models/{model}/monitoring#in-shadow")


@pages.get("/models/{model}/alarms", needs="read_work", active=False)
def show_alarms(visit: Visit, model: str) -> Response:
    """For the list of models to fetch, since a busy model's take up to a second to work out."""
    return visit.page("monitoring/alarm_badge.html", name=model, found=alarms_of(visit, model))


def alarms_of(visit: Visit, model: str) -> list[str]:
    """Of the served version. One that cannot be watched is an alarm too."""
    try:
        return visit.use.monitor.alarms(model)
    except ConciliumError as error:
        return [error.message]

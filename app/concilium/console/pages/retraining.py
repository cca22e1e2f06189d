"""Adding confirmed cases to a model's dataset, and training on it again."""

import hashlib

from starlette.responses import Response

from concilium.console.pages.monitoring import alarms_of
from concilium.console.rendering import go_to
from concilium.console.routing import Pages
from concilium.console.visit import Visit
from concilium.errors import Conflict
from concilium.services.jobs.tasks import RetrainRequest
from concilium.services.monitoring.confirmed_cases import Waiting
from concilium.services.parsing import parse

pages = Pages()


@pages.get("/models/{model}/retrain", needs="build")
def retrain_form(visit: Visit, model: str) -> Response:
    """What is waiting to be learned, and any alarm."""
    use = visit.use
    served = use.versions.get(model, use.versions.describe(model).version)
    rows: dict[str, object] = {"newest": None}
    if not served.imported:
        waiting = _waiting(visit, model)
        newest = use.datasets.describe(served.dataset)
        rows = {"newest": newest, "waiting": waiting, "shown": _digest(waiting)}
    return visit.page("models/retrain.html", served=served, alarms=alarms_of(visit, model), **rows)


@pages.post(
    "/models/{model}/confirmed-cases",
    needs="build",
    retry=retrain_form,
    unsaved="No case was added.",
)
def add_confirmed_cases(visit: Visit, model: str) -> Response:
    """As the dataset's next version, if they are the ones that the page counted."""
    if visit.form.text("recount"):
        return retrain_form(visit, model)
    if _digest(_waiting(visit, model)) != visit.form.text("shown"):
        raise Conflict("The cases are not those that were counted. Look over the new figures.")
    visit.use.confirmed_cases.add_to_dataset(model, visit.actor, visit.form.all("without"))
    return go_to(f"/models/{model}/retrain")


@pages.post(
    "/models/{model}/retrain", needs="build", retry=retrain_form, unsaved="No job was started."
)
def retrain(visit: Visit, model: str) -> Response:
    """The served version's recipe, on the rows that the page showed."""
    form, use = visit.form, visit.use
    served = use.versions.get(model, use.versions.describe(model).version)
    if served.imported or use.datasets.describe(served.dataset).digest != form.text("rows"):
        raise Conflict("The rows to learn from have changed since this page was opened.")
    asked = parse(RetrainRequest, form.given("promote"))
    return go_to(f"/jobs/{use.jobs.retrain(model, asked, visit.actor, form.expected()).id}")


def _waiting(visit: Visit, model: str) -> Waiting:
    without = visit.form.all("without") if visit.form.text("shown") else None
    return visit.use.confirmed_cases.waiting(model, without)


def _digest(waiting: Waiting) -> str:
    return hashlib.sha256(waiting.model_dump_json().encode()).hexdigest()

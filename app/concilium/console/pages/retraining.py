"""Adding confirmed cases to a model's dataset, and training on it again."""

from starlette.responses import Response

from concilium.console.rendering import go_to
from concilium.console.routing import Pages
from concilium.console.visit import Visit
from concilium.services.jobs.tasks import RetrainRequest
from concilium.services.parsing import parse

pages = Pages()


@pages.get("/models/{model}/retrain")
def retrain_form(visit: Visit, model: str) -> Response:
    versions = visit.use.versions
    served = versions.get(model, versions.describe(model).version)
    newest = None if served.imported else visit.use.datasets.describe(served.dataset)
    return visit.page("retrain.html", served=served, newest=newest)


@pages.post("/models/{model}/confirmed-cases", retry=retrain_form)
def add_confirmed_cases(visit: Visit, model: str) -> Response:
    visit.use.confirmed_cases.add_to_dataset(model, visit.actor)
    return go_to(f"/models/{model}/retrain")


@pages.post("/models/{model}/retrain", retry=retrain_form)
def retrain(visit: Visit, model: str) -> Response:
    order = parse(RetrainRequest, visit.form.given("promote"))
    return go_to(f"/jobs/{visit.use.jobs.retrain(model, order, visit.actor).id}")

"""Asking for a job: training, a comparison of methods, or a validation."""

from starlette.responses import Response

from concilium.console.recipes import methods, read_recipe
from concilium.console.rendering import go_to
from concilium.console.routing import Pages
from concilium.console.visit import Visit
from concilium.errors import InvalidInput
from concilium.services.jobs.tasks import ComparisonRequest, DatasetChoice, TrainRequest
from concilium.services.parsing import parse

pages = Pages()


@pages.get("/datasets/{dataset}/versions/{version}/train")
def train_form(visit: Visit, dataset: str, version: int) -> Response:
    return visit.page(
        "train.html",
        dataset=visit.use.datasets.describe(dataset, version),
        methods=methods(),
        models=visit.use.versions.models(),
    )


@pages.post("/datasets/{dataset}/versions/{version}/train", retry=train_form)
def train(visit: Visit, dataset: str, version: int) -> Response:
    form, classes = visit.form, list(visit.use.datasets.describe(dataset, version).classes)
    order = {"dataset": dataset, "dataset_version": version, **form.given("promote")}
    order |= read_recipe(form, classes)
    job = visit.use.jobs.train(form.text("name"), parse(TrainRequest, order), visit.actor)
    return go_to(f"/jobs/{job.id}")


@pages.get("/datasets/{dataset}/versions/{version}/compare")
def compare_form(visit: Visit, dataset: str, version: int) -> Response:
    described = visit.use.datasets.describe(dataset, version)
    return visit.page("compare.html", dataset=described, methods=methods())


@pages.post("/datasets/{dataset}/versions/{version}/compare", retry=compare_form)
def compare(visit: Visit, dataset: str, version: int) -> Response:
    chosen = dict.fromkeys([visit.form.text("reference"), *visit.form.all("methods")])
    if len(chosen) < 2:
        raise InvalidInput("Tick at least one method besides the reference.")
    recipes = [{"method": method} for method in chosen]
    order = {"dataset": dataset, "dataset_version": version, "recipes": recipes}
    job = visit.use.jobs.compare(parse(ComparisonRequest, order), visit.actor)
    return go_to(f"/jobs/{job.id}")


@pages.get("/models/{model}/versions/{version}/validate")
def validate_form(visit: Visit, model: str, version: int) -> Response:
    found = visit.use.versions.get(model, version)
    others = [each for each in visit.use.datasets.all() if each.digest != found.dataset_digest]
    return visit.page("validate.html", version=found, datasets=others)


@pages.post("/models/{model}/versions/{version}/validate", retry=validate_form)
def validate(visit: Visit, model: str, version: int) -> Response:
    name, _, number = visit.form.text("dataset").partition("/")
    choice = parse(DatasetChoice, {"dataset": name, "dataset_version": number})
    job = visit.use.jobs.validate(model, version, choice, visit.actor)
    return go_to(f"/jobs/{job.id}")

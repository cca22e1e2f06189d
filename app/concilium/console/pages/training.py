"""Asking for a job on a dataset: training, or a comparison of recipes."""

from starlette.responses import Response

from concilium.console.forms.recipes import methods, read_fitting, read_recipe, read_testing
from concilium.console.rendering import go_to
from concilium.console.routing import Pages
from concilium.console.visit import Visit
from concilium.diagnosis.recipe import designs_for
from concilium.services.jobs.tasks import ComparisonRequest, TrainRequest
from concilium.services.parsing import parse
from concilium.services.registry.expectations import Expected
from concilium.services.shapes import check_name

pages = Pages()
_DATASET = "/datasets/{dataset}/versions/{version}"
_NO_JOB = "No job was started, and your choices were not saved."


@pages.get(f"{_DATASET}/train", needs="build")
def train_form(visit: Visit, dataset: str, version: int) -> Response:
    """Every field of a recipe."""
    models = visit.use.versions.models()
    return visit.page("datasets/train.html", models=models, **_choices(visit, dataset, version))


@pages.post(f"{_DATASET}/train", needs="build", retry=train_form, unsaved=_NO_JOB)
def train(visit: Visit, dataset: str, version: int) -> Response:
    """Checked here as well as by the service, so that every fault is told at once."""
    form, schema = visit.form, visit.use.datasets.describe(dataset, version)
    with form.noting():
        check_name(name := form.text("name"))
    asked = {"dataset": dataset, "dataset_version": version, **form.given("promote")}
    with form.noting():
        request = parse(TrainRequest, asked | read_recipe(form, list(schema.classes)))
        request.recipe.check_new(schema)
    form.check()
    served = form.text(f"served.{name}", "0") if request.promote else None
    job = visit.use.jobs.train(name, request, visit.actor, parse(Expected, {"if_served": served}))
    return go_to(f"/jobs/{job.id}")


@pages.get(f"{_DATASET}/compare", needs="build")
def compare_form(visit: Visit, dataset: str, version: int) -> Response:
    """A reference, methods on their defaults, and recipes with choices of their own."""
    recipes = max(1, len(visit.form.all("recipe"))) + bool(visit.form.text("add"))
    return visit.page("datasets/compare.html", recipes=recipes, **_choices(visit, dataset, version))


@pages.post(f"{_DATASET}/compare", needs="build", retry=compare_form, unsaved=_NO_JOB)
def compare(visit: Visit, dataset: str, version: int) -> Response:
    """The fields of a recipe are named as a request's faults name them: `recipes.0.method`."""
    form = visit.form
    if form.text("add"):
        return compare_form(visit, dataset, version)
    recipes = [read_fitting(form, f"recipes.{at}.") for at in range(len(form.all("recipe")))]
    plain = [{"method": method, "params": {}} for method in form.all("methods")]
    recipes = [recipe for recipe in recipes if recipe["method"]]
    recipes += [recipe for recipe in plain if recipe not in recipes]
    if len(recipes) < 2:
        form.fault("methods", "Tick at least one method besides the reference, or add a recipe.")
        form.check()
    asked = {"recipes": [recipe | read_testing(form) for recipe in recipes]}
    with form.noting():
        request = parse(ComparisonRequest, asked | {"dataset": dataset, "dataset_version": version})
    form.check()
    return go_to(f"/jobs/{visit.use.jobs.compare(request, visit.actor).id}")


def _choices(visit: Visit, dataset: str, version: int) -> dict[str, object]:
    described = visit.use.datasets.describe(dataset, version)
    return {"dataset": described, "methods": methods(), "designs": designs_for(described)}

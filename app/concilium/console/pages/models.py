"""Models, their cards, and which version is served.

Each form that changes a model names the state that its page showed, and is refused in any other.
"""

from starlette.responses import Response

from concilium.console.rendering import go_to
from concilium.console.routing import Pages
from concilium.console.visit import Visit
from concilium.errors import InvalidInput
from concilium.reports.card import CardText
from concilium.services.jobs.submission import JobSearch
from concilium.services.parsing import parse
from concilium.services.registry.evidence import CardEdit
from concilium.services.shapes import RequestBody, VersionNumber

pages = Pages()
_RECENT_JOBS = 10
_UNCHANGED = "The served version was not changed."


class _Promotion(RequestBody):
    version: VersionNumber


@pages.get("/", needs="read_models")
def list_models(visit: Visit) -> Response:
    """Those that the visitor may use."""
    versions = visit.use.versions
    allowed = (model.name for model in versions.models() if visit.actor.may_use(model.name))
    models = {name: found for name in allowed if (found := versions.all(name))}
    return visit.page("models/list.html", models=models)


@pages.get("/models/{model}", needs="read_models")
def show_model(visit: Visit, model: str) -> Response:
    """Its versions, card and jobs."""
    search = JobSearch(model=model, limit=_RECENT_JOBS)
    versions = visit.use.versions.all(model)
    return visit.page(
        "models/model.html",
        state=visit.use.versions.state(model),
        versions=versions,
        unbound=unbound(visit, model, [each.version for each in versions]),
        text=visit.use.reports.card(model),
        jobs=visit.use.jobs.search(search) if visit.may("/jobs") else [],
    )


@pages.post("/models/{model}/promote", needs="serve", retry=show_model, unsaved=_UNCHANGED)
def promote(visit: Visit, model: str) -> Response:
    """Serve the version that the form names."""
    version = parse(_Promotion, visit.form.given("version")).version
    visit.use.versions.promote(model, version, visit.actor, visit.form.expected())
    return go_to(f"/models/{model}")


@pages.post("/models/{model}/rollback", needs="serve", retry=show_model, unsaved=_UNCHANGED)
def roll_back(visit: Visit, model: str) -> Response:
    """Undo the latest promotion."""
    visit.use.versions.roll_back(model, visit.actor, visit.form.expected())
    return go_to(f"/models/{model}")


@pages.get("/models/{model}/retire", needs="build")
def retire_form(visit: Visit, model: str) -> Response:
    """What would go with the model."""
    versions = visit.use.versions
    return visit.page(
        "models/retire.html", state=versions.state(model), versions=versions.all(model)
    )


@pages.post("/models/{model}/retire", needs="build", retry=retire_form, unsaved=_UNCHANGED)
def retire(visit: Visit, model: str) -> Response:
    """It cannot be undone, so the name must be typed."""
    if visit.form.text("name") != model:
        raise InvalidInput(f"Type {model} to retire it.", field="name")
    visit.use.versions.delete(model, None, visit.actor, visit.form.expected())
    return go_to("/")


@pages.get("/models/{model}/card", needs="build")
def card_form(visit: Visit, model: str) -> Response:
    """The card as it stands, under whatever the visitor has changed in it."""
    text = visit.use.reports.card(model)
    return visit.page("models/card.html", model=model, text=text, edits=_edits(visit))


@pages.post(
    "/models/{model}/card",
    needs="build",
    retry=card_form,
    unsaved="Your changes to the model card were not saved.",
)
def write_card(visit: Visit, model: str) -> Response:
    """Only the fields that were changed, so that another's work on the others is kept."""
    edits, stored = _edits(visit), visit.use.reports.card(model).model_dump()
    shown = {name: visit.form.text(f"was.{name}") for name in edits}
    # A browser rewrites the ends of lines, which is no one's change.
    expected = shown | {
        n: stored[n] for n in edits if stored[n].splitlines() == shown[n].splitlines()
    }
    visit.use.reports.edit_card(model, parse(CardEdit, edits | {"expected": expected}), visit.actor)
    return go_to(f"/models/{model}")


def unbound(visit: Visit, model: str, versions: list[int]) -> list[int]:
    """Those that cannot be served, since the model's bindings do not cover them."""
    bindings, describe = visit.use.bindings.find(model), visit.use.versions.describe
    return [each for each in versions if bindings and bindings.gaps(describe(model, each))]


def _edits(visit: Visit) -> dict[str, str]:
    form = visit.form
    names = (name for name in CardText.model_fields if form.text(name) != form.text(f"was.{name}"))
    return {name: form.text(name) for name in names}

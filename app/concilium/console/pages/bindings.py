"""Where a model finds its features in the health record, and what clinicians made of its cards."""

from starlette.responses import Response

from concilium.console.forms.bindings import as_form, read_bindings, rows_of
from concilium.console.rendering import attachment, go_to
from concilium.console.routing import Pages
from concilium.console.visit import Visit
from concilium.ehr.bindings import Bindings
from concilium.ehr.hooks import describe_service
from concilium.ehr.trial import Trial
from concilium.errors import InvalidInput
from concilium.services.parsing import parse
from concilium.services.shapes import Paging
from concilium.tables.schema import Feature

pages = Pages()
# The form holds a pasted Bundle, and the gateway lets a large body through to a path in /file.
_BINDINGS = "/models/{model}/bindings"
_UNSAVED = "Your changes to the bindings were not saved."


@pages.get(_BINDINGS, needs="read_work")
def bindings_form(visit: Visit, model: str, trial: Trial | None = None) -> Response:
    """The stored bindings, or else those that were typed."""
    stored, features = visit.use.bindings.find(model), _features(visit, model)
    if not visit.form.all("row"):
        visit.form = as_form(stored, list(features), {"if_digest": stored.digest if stored else ""})
    added = [("alternatives", name) for name in visit.form.all("alternative") if name in features]
    return visit.page(
        "bindings/form.html",
        model=model,
        stored=stored,
        features=features,
        rows=list(dict.fromkeys(rows_of(visit.form) + added)),
        prefetch=describe_service(model, stored).get("prefetch", {}) if stored else {},
        trial=trial,
    )


@pages.post(f"{_BINDINGS}/file", needs="build", retry=bindings_form, unsaved=_UNSAVED)
def save_bindings(visit: Visit, model: str) -> Response:
    """In place of those that the form started from."""
    bindings = read_bindings(visit.form, _features(visit, model))
    visit.use.bindings.put(model, bindings, visit.actor, visit.form.text("if_digest"))
    return go_to(f"/models/{model}/bindings?saved=true")


@pages.post(f"{_BINDINGS}/draft/file", needs="read_work", retry=bindings_form, unsaved=_UNSAVED)
def work_on_bindings(visit: Visit, model: str) -> Response:
    """Try the form's bindings, fill it from a document, or add a row. Nothing is stored."""
    form, features = visit.form, _features(visit, model)
    if form.text("load"):
        try:
            loaded = parse(Bindings, form.text("document").encode())
        except InvalidInput as error:
            raise InvalidInput(error.message, field="document") from None
        visit.form = as_form(loaded, list(features), form.given("bundle", "as_of", "if_digest"))
        return bindings_form(visit, model)
    if not form.text("try"):
        return bindings_form(visit, model)
    if not form.text("bundle"):
        form.fault("bundle", "Paste a FHIR Bundle of one patient.")
    bindings, as_of = read_bindings(form, features), form.text("as_of") or None
    trial = visit.use.bindings.trial(model, bindings, form.text("bundle").encode(), as_of)
    return bindings_form(visit, model, trial)


@pages.post(f"{_BINDINGS}/delete", needs="build", retry=bindings_form, unsaved=_UNSAVED)
def delete_bindings(visit: Visit, model: str) -> Response:
    """The model then no longer answers from the record."""
    visit.use.bindings.delete(model, visit.actor, visit.form.text("deleting"))
    return go_to(f"/models/{model}/bindings")


@pages.get(f"{_BINDINGS}/download", needs="read_work")
def download_bindings(visit: Visit, model: str) -> Response:
    """As the document that the API takes."""
    document = visit.use.bindings.get(model).model_dump_json(exclude_defaults=True, indent=2)
    return attachment([document.encode()], f"{model}-bindings.json", "application/json")


@pages.get("/models/{model}/feedback", needs="read_records")
def list_feedback(visit: Visit, model: str) -> Response:
    """Which cards were accepted, and why others were overridden."""
    page = parse(Paging, visit.query("before"))
    found = visit.use.feedback.search(model, page)
    return visit.page("bindings/feedback.html", model=model, found=found, search=page)


def _features(visit: Visit, model: str) -> dict[str, Feature]:
    """Of every version, as the served one or else the newest has them."""
    versions, features = visit.use.versions, dict[str, Feature]()
    for version in sorted(versions.all(model), key=lambda each: (not each.served, -each.version)):
        for feature in versions.describe(model, version.version).features:
            features.setdefault(feature.name, feature)
    return features

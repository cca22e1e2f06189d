"""Models, their versions and reports, and which version is served."""

from starlette.responses import Response

from concilium.console.rendering import attachment, download, go_to
from concilium.console.routing import Pages
from concilium.console.visit import Visit
from concilium.reports.card import CardText
from concilium.services.jobs.submission import JobSearch
from concilium.services.parsing import parse
from concilium.services.shapes import RequestBody, VersionNumber

pages = Pages()
_RECENT_JOBS = 10


class _Promotion(RequestBody):
    version: VersionNumber


@pages.get("/", audience="signed_in")
def list_models(visit: Visit) -> Response:
    versions = visit.use.versions
    allowed = (model.name for model in versions.models() if visit.actor.may_use(model.name))
    models = {name: found for name in allowed if (found := versions.all(name))}
    return visit.page("models.html", models=models)


@pages.get("/models/{model}", audience="signed_in")
def show_model(visit: Visit, model: str) -> Response:
    search = JobSearch(model=model, limit=_RECENT_JOBS)
    return visit.page(
        "model.html",
        model=model,
        versions=visit.use.versions.all(model),
        text=visit.use.reports.card(model),
        jobs=visit.use.jobs.search(search) if visit.is_admin else [],
    )


@pages.post("/models/{model}/promote", retry=show_model)
def promote(visit: Visit, model: str) -> Response:
    version = parse(_Promotion, visit.form.given("version")).version
    visit.use.versions.promote(model, version, visit.actor)
    return go_to(f"/models/{model}")


@pages.post("/models/{model}/rollback", retry=show_model)
def roll_back(visit: Visit, model: str) -> Response:
    visit.use.versions.roll_back(model, visit.actor)
    return go_to(f"/models/{model}")


@pages.get("/models/{model}/versions/{version}", audience="signed_in")
def show_report(visit: Visit, model: str, version: int) -> Response:
    reports = visit.use.reports
    return visit.page(
        "report.html",
        version=visit.use.versions.get(model, version),
        report=reports.report(model, version),
        facts=reports.facts(model, version),
        text=reports.card(model),
    )


@pages.get("/models/{model}/versions/{version}/download", audience="signed_in")
def download_report(visit: Visit, model: str, version: int) -> Response:
    return download(visit.use.reports.document(model, version), f"{model}-v{version}-report.html")


@pages.get("/models/{model}/versions/{version}/export")
def export_form(visit: Visit, model: str, version: int) -> Response:
    return visit.page("export.html", version=visit.use.versions.get(model, version))


@pages.post("/models/{model}/versions/{version}/export", retry=export_form)
def export_version(visit: Visit, model: str, version: int) -> Response:
    force = visit.form.text("force") == "true"
    content = visit.use.transfer.export(model, version, force, visit.actor)
    return attachment([content], f"{model}-{version}.json", "application/json")


@pages.get("/models/{model}/card")
def card_form(visit: Visit, model: str) -> Response:
    return visit.page("card_form.html", model=model, text=visit.use.reports.card(model))


@pages.post("/models/{model}/card", retry=card_form)
def write_card(visit: Visit, model: str) -> Response:
    written = {name: visit.form.text(name).replace("\r\n", "\n") for name in CardText.model_fields}
    visit.use.reports.write_card(model, parse(CardText, written), visit.actor)
    return go_to(f"/models/{model}")

"""One version: its evidence, its approval, the versions made from it, and moving or deleting it."""

from contextlib import suppress

from starlette.responses import Response

from concilium.console.forms.recipes import read_prevalence
from concilium.console.pages.models import unbound
from concilium.console.rendering import attachment, download, go_to
from concilium.console.routing import Pages
from concilium.console.visit import Visit
from concilium.errors import Conflict
from concilium.services.jobs.tasks import DatasetChoice, PrevalenceRequest, RecalibrationRequest
from concilium.services.parsing import parse
from concilium.services.registry.approvals import ApprovalRequest

pages = Pages()
_VERSION = "/models/{model}/versions/{version}"
_NO_JOB = "No job was started."


@pages.get(_VERSION, needs="read_models")
def show_report(visit: Visit, model: str, version: int) -> Response:
    """The report and the model card."""
    use = visit.use
    return visit.page(
        "versions/report.html",
        state=use.versions.state(model),
        version=use.versions.get(model, version),
        unbound=unbound(visit, model, [version]),
        objection=use.approvals.objection(model, version, visit.actor),
        report=use.reports.report(model, version),
        facts=use.reports.facts(model, version),
        text=use.reports.card(model),
    )


@pages.get(f"{_VERSION}/download", needs="read_models")
def download_report(visit: Visit, model: str, version: int) -> Response:
    """As one HTML file."""
    return download(visit.use.reports.document(model, version), f"{model}-v{version}-report.html")


@pages.get(f"{_VERSION}/validations/{{job_id}}", needs="read_models")
def show_validation(visit: Visit, model: str, version: int, job_id: str) -> Response:
    """The whole report of a test on another dataset."""
    return visit.page(
        "versions/validation.html",
        version=visit.use.versions.get(model, version),
        report=visit.use.reports.version_validation(model, version, job_id),
        job_id=job_id,
    )


@pages.get(f"{_VERSION}/validations/{{job_id}}/download", needs="read_models")
def download_validation(visit: Visit, model: str, version: int, job_id: str) -> Response:
    """As one HTML file."""
    document = visit.use.reports.version_validation_document(model, version, job_id)
    return download(document, f"{model}-v{version}-validation.html")


@pages.post(
    f"{_VERSION}/approve",
    needs="approve",
    retry=show_report,
    unsaved="The version was not approved, and your reason was not saved.",
)
def approve(visit: Visit, model: str, version: int) -> Response:
    """With a reason."""
    asked = parse(ApprovalRequest, visit.form.given("reason"))
    visit.use.approvals.approve(model, version, asked, visit.actor)
    return go_to(f"/models/{model}/versions/{version}")


@pages.post(f"{_VERSION}/delete", needs="build", retry=show_report, unsaved="Nothing was deleted.")
def delete_version(visit: Visit, model: str, version: int) -> Response:
    """Its answers stay on record."""
    visit.use.versions.delete(model, version, visit.actor, visit.form.expected())
    return go_to(f"/models/{model}")


@pages.get(f"{_VERSION}/validate", needs="build")
def validate_form(visit: Visit, model: str, version: int) -> Response:
    """Offers the datasets that have the version's columns."""
    return _on_other_rows(visit, "versions/validate.html", model, version)


@pages.post(f"{_VERSION}/validate", needs="build", retry=validate_form, unsaved=_NO_JOB)
def validate(visit: Visit, model: str, version: int) -> Response:
    """Test the version as it is."""
    choice = parse(DatasetChoice, _dataset(visit))
    return go_to(f"/jobs/{visit.use.jobs.validate(model, version, choice, visit.actor).id}")


@pages.get(f"{_VERSION}/recalibrate", needs="build")
def recalibrate_form(visit: Visit, model: str, version: int) -> Response:
    """Offers the same datasets, and the model's confirmed cases."""
    confirmed = 0
    with suppress(Conflict):  # It has none.
        confirmed = len(visit.use.confirmed_cases.as_table(model, version)[1])
    return _on_other_rows(visit, "versions/recalibrate.html", model, version, confirmed=confirmed)


@pages.post(f"{_VERSION}/recalibrate", needs="build", retry=recalibrate_form, unsaved=_NO_JOB)
def recalibrate(visit: Visit, model: str, version: int) -> Response:
    """Fit the version's probabilities to local patients, as a new version."""
    form = visit.form
    rows = {"confirmed_cases": True} if form.text("dataset") == "confirmed" else _dataset(visit)
    asked = parse(RecalibrationRequest, rows | form.given("promote"))
    job = visit.use.jobs.recalibrate(model, version, asked, visit.actor, form.expected())
    return go_to(f"/jobs/{job.id}")


@pages.get(f"{_VERSION}/prevalence", needs="build")
def prevalence_form(visit: Visit, model: str, version: int) -> Response:
    """A percentage for each class."""
    versions = visit.use.versions
    return visit.page(
        "versions/prevalence.html",
        state=versions.state(model),
        version=versions.get(model, version),
        classes=versions.describe(model, version).classes,
    )


@pages.post(f"{_VERSION}/prevalence", needs="build", retry=prevalence_form, unsaved=_NO_JOB)
def restate(visit: Visit, model: str, version: int) -> Response:
    """The same members at another prevalence, as a new version."""
    form = visit.form
    shares = read_prevalence(form, visit.use.versions.describe(model, version).classes)
    form.check()
    asked = parse(PrevalenceRequest, {"prevalence": shares} | form.given("promote"))
    job = visit.use.jobs.restate(model, version, asked, visit.actor, form.expected())
    return go_to(f"/jobs/{job.id}")


@pages.get(f"{_VERSION}/export", needs="build")
def export_form(visit: Visit, model: str, version: int) -> Response:
    """Says whether patients' rows would leave with it."""
    return visit.page("versions/export.html", version=visit.use.versions.get(model, version))


@pages.post(f"{_VERSION}/export", needs="build", retry=export_form, unsaved="Nothing was exported.")
def export_version(visit: Visit, model: str, version: int) -> Response:
    """As one file, for another site."""
    force = visit.form.text("force") == "true"
    content = visit.use.transfer.export(model, version, force, visit.actor)
    return attachment([content], f"{model}-{version}.json", "application/json")


@pages.get("/import/file", needs="build")
def import_form(visit: Visit) -> Response:
    """A file, and the name of the model here."""
    return visit.page("versions/import.html", models=visit.use.versions.models(), imported=None)


@pages.post("/import/file", needs="build", retry=import_form, unsaved="Nothing was imported.")
def import_version(visit: Visit) -> Response:
    """As a version that is not yet served."""
    content = visit.form.file("file").file.read()
    imported = visit.use.transfer.bring_in(visit.form.text("name"), content, visit.actor)
    return visit.page("versions/import.html", imported=imported)


def _on_other_rows(visit: Visit, template: str, model: str, version: int, **more: int) -> Response:
    return visit.page(
        template,
        state=visit.use.versions.state(model),
        version=visit.use.versions.get(model, version),
        datasets=visit.use.datasets.suited_to(model, version),
        **more,
    )


def _dataset(visit: Visit) -> dict[str, object]:
    name, _, number = visit.form.text("dataset").partition("/")
    return {"dataset": name, "dataset_version": number or None}

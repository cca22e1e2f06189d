"""The audit trail: every answer, and every change.

A search is posted, and then shown at an address that holds it sealed. So Back and Reload find the
same records, and no patient's id reaches a history or a proxy's log.
"""

from starlette.responses import Response

from concilium.console.form import Form
from concilium.console.pages.cases import pictured
from concilium.console.rendering import attachment, go_to
from concilium.console.routing import Pages
from concilium.console.visit import Visit
from concilium.errors import NotFound
from concilium.services.monitoring.outcomes import OutcomeRequest
from concilium.services.parsing import parse
from concilium.services.records.actions import ActionSearch
from concilium.services.records.audit import PredictionExport, PredictionFilter, PredictionSearch
from concilium.services.shapes import check_name

pages = Pages()
_A_PAGE = 50
_FILTERS = {
    "patient_id": "Patient id",
    "case_id": "Case id",
    "model": "Model",
    "version": "Version",
    "prediction": "Prediction",
    "since": "From (UTC)",
    "until": "To (UTC)",
    "needs_review": "Review needed",
}
_DAY_ENDS = {"since": "T00:00:00Z", "until": "T23:59:59.999999Z"}
_MEDIA_TYPES = {"jsonl": "application/jsonl", "csv": "text/csv"}


def search_form(visit: Visit, **found: object) -> Response:
    """With whatever was found."""
    models = visit.use.versions.models()
    return visit.page("records/search.html", models=models, names=_FILTERS, **found)


@pages.get("/audit", needs="read_records")
def list_answers(visit: Visit) -> Response:
    """The newest answers that the search in the address matches."""
    filters = _sealed_filters(visit)
    if filters is None:
        return search_form(visit, ended=True)
    visit.form = Form.of(filters.items())
    search = parse(PredictionSearch, _wanted(filters) | visit.query("before") | {"limit": _A_PAGE})
    return search_form(visit, search=search, records=visit.use.audit.search(search, visit.actor))


@pages.post("/audit", needs="read_records", retry=search_form, unsaved="Search again.")
def search_answers(visit: Visit) -> Response:
    """Export is a button of the same form, so it takes what stands in the fields."""
    filters = visit.form.given(*_FILTERS)
    parse(PredictionFilter, _wanted(filters))
    page = "/audit/export" if visit.form.text("export") else "/audit"
    return go_to(f"{page}?search={visit.seal(filters)}")


@pages.get("/audit/export", needs="read_records")
def export_form(visit: Visit) -> Response:
    """What would be exported, and how many records that is."""
    filters = _sealed_filters(visit)
    if filters is None or not visit.query("search"):
        return search_form(visit, ended=True)
    count = visit.use.audit.count(parse(PredictionFilter, _wanted(filters)))
    return visit.page("records/export.html", filters=filters, names=_FILTERS, count=count)


@pages.post("/audit/export", needs="read_records", unsaved="Nothing was exported.")
def export_answers(visit: Visit) -> Response:
    """Only with a sealed search, so that a lost one never stands for the whole trail."""
    filters = visit.unseal(visit.form.text("search"))
    if filters is None:
        raise NotFound("That search has ended. Search again.")
    export = parse(PredictionExport, _wanted(filters) | visit.form.given("format"))
    pieces = visit.use.audit.export(export, visit.actor)
    return attachment(pieces, f"audit.{export.format}", _MEDIA_TYPES[export.format])


@pages.get("/audit/{record_id}", needs="read_records")
def show_record(visit: Visit, record_id: str) -> Response:
    """An answer as it was given, with its outcome."""
    record = visit.use.audit.get(record_id, visit.actor)
    return visit.page("records/record.html", **pictured(visit, record))


@pages.post(
    "/audit/{record_id}/outcome",
    needs="read_records",
    retry=show_record,
    unsaved="The diagnosis was not saved.",
)
def attach_outcome(visit: Visit, record_id: str) -> Response:
    """An empty diagnosis withdraws the outcome."""
    given = {name: visit.form.text(name) or None for name in ("diagnosis", "replaces")}
    check_name(model := visit.form.text("model"))
    visit.actor.require("answer", model)
    asked = parse(OutcomeRequest, given | {"prediction_id": record_id})
    visit.use.outcomes.attach(model, asked, visit.actor)
    return go_to(f"/audit/{record_id}")


@pages.get("/actions", needs="read_actions")
def list_actions(visit: Visit) -> Response:
    """Who changed what, and who saw what."""
    page = parse(ActionSearch, visit.query("before", "action", "subject"))
    return visit.page("records/actions.html", actions=visit.use.actions.search(page), search=page)


def _sealed_filters(visit: Visit) -> dict[str, str] | None:
    """None if the address holds a search of another session."""
    sealed = visit.query("search")
    return visit.unseal(sealed["search"]) if sealed else {}


def _wanted(filters: dict[str, str]) -> dict[str, str]:
    return {name: text + _DAY_ENDS.get(name, "") for name, text in filters.items()}

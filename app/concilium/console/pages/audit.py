"""The audit trail: every answer, and every change."""

from contextlib import suppress

from starlette.responses import Response

from concilium.console.answers import picture
from concilium.console.form import Form
from concilium.console.rendering import attachment, go_to
from concilium.console.routing import Pages
from concilium.console.visit import Visit
from concilium.errors import NotFound
from concilium.services.monitoring.outcomes import OutcomeRequest
from concilium.services.parsing import parse
from concilium.services.records.audit import PredictionExport, PredictionSearch
from concilium.services.shapes import Paging

pages = Pages()
_A_PAGE = 50
_FILTERS = ("model", "case_id", "patient_id", "prediction", "needs_review")
_DAY_ENDS = {"since": "T00:00:00Z", "until": "T23:59:59.999999Z"}
_MEDIA_TYPES = {"jsonl": "application/jsonl", "csv": "text/csv"}


def search_form(visit: Visit, **found: object) -> Response:
    filters = visit.form.given(*_FILTERS, *_DAY_ENDS)
    return visit.page("audit.html", models=visit.use.versions.models(), filters=filters, **found)


# A search is posted, so that no patient's id reaches an address, a history or a proxy's log.
@pages.get("/audit")
@pages.post("/audit", retry=search_form)
def search_answers(visit: Visit) -> Response:
    search = parse(PredictionSearch, _wanted(visit.form, "before") | {"limit": _A_PAGE})
    return search_form(visit, search=search, records=visit.use.audit.search(search))


@pages.post("/audit/export", retry=search_form)
def export_answers(visit: Visit) -> Response:
    export = parse(PredictionExport, _wanted(visit.form, "format"))
    pieces = visit.use.audit.export(export, visit.actor)
    return attachment(pieces, f"audit.{export.format}", _MEDIA_TYPES[export.format])


@pages.get("/audit/{record_id}")
def show_record(visit: Visit, record_id: str) -> Response:
    record, features = visit.use.audit.get(record_id), []
    with suppress(NotFound):  # A record outlives its version.
        features = visit.use.versions.describe(record.model, record.version).features
    shown = picture(record.answer, record.features, features)
    return visit.page("record.html", record=record, shown=shown)


@pages.post("/audit/{record_id}/outcome", retry=show_record)
def attach_outcome(visit: Visit, record_id: str) -> Response:
    """An empty diagnosis withdraws the outcome."""
    given = {"prediction_id": record_id, "diagnosis": visit.form.text("diagnosis") or None}
    model = visit.use.audit.get(record_id).model
    visit.use.outcomes.attach(model, parse(OutcomeRequest, given), visit.actor)
    return go_to(f"/audit/{record_id}")


@pages.get("/actions")
def list_actions(visit: Visit) -> Response:
    page = parse(Paging, dict(visit.request.query_params))
    return visit.page("actions.html", actions=visit.use.actions.search(page), search=page)


def _wanted(form: Form, *also: str) -> dict[str, object]:
    days = {name: day + _DAY_ENDS[name] for name, day in form.given(*_DAY_ENDS).items()}
    return form.given(*_FILTERS, *also) | days

"""The audit trail: every answer, and every change."""

from contextlib import suppress

from starlette.responses import Response

from concilium.console.answers import picture
from concilium.console.routing import Pages
from concilium.console.visit import Visit
from concilium.errors import NotFound
from concilium.services.audit import PredictionSearch
from concilium.services.pages import Page
from concilium.services.parsing import parse

pages = Pages()
_A_PAGE = 50
_FILTERS = ("model", "case_id", "patient_id", "prediction", "needs_review")
_DAY_ENDS = {"since": "T00:00:00Z", "until": "T23:59:59.999999Z"}


def search_form(visit: Visit, **found: object) -> Response:
    filters = visit.form.given(*_FILTERS, *_DAY_ENDS)
    return visit.page("audit.html", models=visit.use.versions.models(), filters=filters, **found)


# A search is posted, so that no patient's id reaches an address, a history or a proxy's log.
@pages.get("/audit")
@pages.post("/audit", retry=search_form)
def search_answers(visit: Visit) -> Response:
    days = {name: day + _DAY_ENDS[name] for name, day in visit.form.given(*_DAY_ENDS).items()}
    given = visit.form.given(*_FILTERS, "before") | days | {"limit": _A_PAGE}
    search = parse(PredictionSearch, given)
    return search_form(visit, search=search, records=visit.use.audit.search(search))


@pages.get("/audit/{record_id}")
def show_record(visit: Visit, record_id: str) -> Response:
    record, features = visit.use.audit.get(record_id), []
    with suppress(NotFound):  # A record outlives its version.
        features = visit.use.versions.describe(record.model, record.version).features
    shown = picture(record.answer, record.features, features)
    return visit.page("record.html", record=record, shown=shown)


@pages.get("/actions")
def list_actions(visit: Visit) -> Response:
    page = parse(Page, dict(visit.request.query_params))
    return visit.page("actions.html", actions=visit.use.actions.search(page), search=page)

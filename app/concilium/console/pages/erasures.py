"""Erasing patients and old records. Each shows what would go, and asks again."""

from starlette.responses import Response

from concilium.console.rendering import go_to
from concilium.console.routing import Pages
from concilium.console.visit import Visit
from concilium.services.parsing import parse
from concilium.services.records.audit import PredictionFilter
from concilium.services.records.erasure import ErasureRequest, RetentionRequest
from concilium.services.shapes import Paging

pages = Pages()
_UNSAVED = "Nothing was erased."


@pages.get("/erasures", needs="read_actions")
def list_erasures(visit: Visit) -> Response:
    """With the forms that start one."""
    page = parse(Paging, visit.query("before"))
    erasures = visit.use.erasure.recent(page)
    return visit.page("records/erasures.html", erasures=erasures, search=page)


@pages.post("/erasures", needs="erase", retry=list_erasures, unsaved=_UNSAVED)
def erase_patients(visit: Visit) -> Response:
    """One id a line, since an id may hold a comma or a space."""
    lines = filter(None, map(str.strip, visit.form.text("patient_ids").splitlines()))
    asked = parse(ErasureRequest, {"patient_ids": list(dict.fromkeys(lines))})
    if visit.form.text("confirmed"):
        return go_to(f"/erasures/{visit.use.erasure.erase(asked, visit.actor).id}")
    count = visit.use.audit.count
    counts = {each: count(PredictionFilter(patient_id=each)) for each in asked.patient_ids}
    return visit.page("records/erase.html", counts=counts)


@pages.post("/retention", needs="erase", retry=list_erasures, unsaved=_UNSAVED)
def expire_records(visit: Visit) -> Response:
    """Once. The server's setting does the same every night."""
    asked = parse(RetentionRequest, visit.form.given("days"))
    if visit.form.text("confirmed"):
        count, done = visit.use.erasure.expire(asked, visit.actor).records, True
    else:
        count, done = visit.use.audit.count(PredictionFilter(until=asked.cut)), False
    return visit.page("records/retention.html", asked=asked, count=count, done=done)


@pages.get("/erasures/{erasure_id}", needs="read_actions")
def show_erasure(visit: Visit, erasure_id: str, **made: object) -> Response:
    """Whether it is wiped, and what still holds the patients."""
    erasure = visit.use.erasure.get(erasure_id)
    newest = {dataset.name: dataset.version for dataset in visit.use.datasets.all()}
    remakes = any(
        each.dataset and newest.get(each.dataset) == each.version for each in erasure.still_held
    )
    return visit.page("records/erasure.html", erasure=erasure, remakes=remakes, **made)


@pages.post(
    "/erasures/{erasure_id}/datasets",
    needs="erase",
    retry=show_erasure,
    unsaved="No dataset was made.",
)
def remake_datasets(visit: Visit, erasure_id: str) -> Response:
    """The next version of each dataset, without the patients."""
    made = visit.use.erasure.remake_datasets(erasure_id, visit.actor)
    return show_erasure(visit, erasure_id, made=made)

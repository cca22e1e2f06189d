"""Asking about one case, and going on with it as its results come in.

A form is answered by the version that is served, and only if it was drawn for that one. Those who
build or approve models may pin another, and the pages then say so.
"""

from contextlib import suppress
from urllib.parse import urlencode

from starlette.responses import Response

from concilium.console.answers import picture, work_up
from concilium.console.forms.case import TypedCase, filler_in
from concilium.console.rendering import go_to
from concilium.console.routing import Pages
from concilium.console.visit import Visit
from concilium.diagnosis.recipe import Recipe
from concilium.errors import Conflict, NotFound, Unavailable
from concilium.services.answering.predictions import ask
from concilium.services.records.audit import PredictionRecord
from concilium.services.registry.artifacts import LoadedVersion
from concilium.tables.schema import Schema

pages = Pages()
_MOST_STAGES = 12
_UNSAVED = "The case was not answered, and its values were not saved."


@pages.get("/models/{model}/case", needs="answer")
@pages.get("/models/{model}/versions/{version}/case", needs="answer")
def case_form(visit: Visit, model: str, version: int | None = None) -> Response:
    """The form alone."""
    pin = pinned(visit, model, version)
    if version and not pin and not visit.form:
        return go_to(f"/models/{model}/case")
    loaded = visit.use.artifacts.load(model, pin)
    return visit.page("answers/case.html", pin=pin, **_form_for(visit, loaded, TypedCase()))


@pages.post("/models/{model}/case", needs="answer", retry=case_form, unsaved=_UNSAVED)
@pages.post(
    "/models/{model}/versions/{version}/case", needs="answer", retry=case_form, unsaved=_UNSAVED
)
def answer_case(visit: Visit, model: str, version: int | None = None) -> Response:
    """Each answer has an address, so that it can be reloaded, gone back to and printed."""
    if visit.form.text("fill"):
        return case_form(visit, model, version)
    return _answer(visit, model, pinned(visit, model, version), [])


@pages.get("/models/{model}/answers/{record_id}", needs="answer")
def show_answer(visit: Visit, model: str, record_id: str) -> Response:
    """One of the visitor's own answers, with the form for its next result."""
    records = _stages(visit, model, record_id)
    record, pin = records[-1], _pin_of(visit, records[-1])
    form: dict[str, object] = {"entry": None}
    with suppress(NotFound, Unavailable):  # The answer can be read though no version can go on.
        start = TypedCase.recorded(record, _schema(visit, model, record.version))
        form = _form_for(visit, visit.use.artifacts.load(model, pin), start)
    return visit.page(
        "answers/answer.html",
        pin=pin,
        work_up=work_up(records),
        **pictured(visit, record),
        **form,
    )


@pages.post(
    "/models/{model}/answers/{record_id}",
    needs="answer",
    retry=show_answer,
    unsaved="The results that you had just added were not saved. This is the answer before them.",
)
def add_results(visit: Visit, model: str, record_id: str) -> Response:
    """The same case again, with more of it known."""
    records = _stages(visit, model, record_id)
    return _answer(visit, model, _pin_of(visit, records[-1]), records)


def pictured(visit: Visit, record: PredictionRecord) -> dict[str, object]:
    """What the templates of an answer need."""
    version, features, flagged = None, [], []
    with suppress(NotFound):  # A record outlives its version.
        version = visit.use.versions.get(record.model, record.version)
        schema = visit.use.versions.describe(record.model, record.version)
        features, flagged = schema.features, Recipe(**version.recipe).flagged_classes(schema)
    return {
        "record": record,
        "shown": picture(record.answer, record.features, features),
        "answered_by": version,
        "flagged": flagged,
        "filler": filler_in(record),
    }


def _answer(visit: Visit, model: str, pin: int | None, earlier: list[PredictionRecord]) -> Response:
    loaded = visit.use.artifacts.load(model, pin)
    if visit.form.text("version") != str(loaded.version):
        raise Conflict(
            f"Version {loaded.version} has been served since this form was opened, so nothing was "
            "answered. Look over the values and their units, and ask again."
        )
    entry = TypedCase.sent(visit.form, loaded.model.schema)
    question = ask(loaded, visit.actor, entry.request(visit.form, loaded.model))
    case = question.case._replace(notices=[*question.case.notices, *entry.notices()])
    [answered] = visit.use.predictions.answer([question._replace(case=case)])
    query = {"after": ".".join(each.id for each in earlier[-_MOST_STAGES:]), "pinned": pin}
    rest = urlencode({name: value for name, value in query.items() if value})
    return go_to(f"/models/{model}/answers/{answered.summary['id']}?{rest}".rstrip("?"))


def _form_for(visit: Visit, loaded: LoadedVersion, entry: TypedCase) -> dict[str, object]:
    """What was typed, or else `entry`, in the fields of the version that would answer."""
    if (drawn_for := visit.form.text("version")).isdecimal():
        entry = TypedCase.sent(visit.form, _schema(visit, loaded.name, int(drawn_for[:9])))
    entry.move_to(loaded.model.schema)
    if visit.form.text("fill"):
        entry.fill(loaded.model)
    return {"entry": entry, "version": visit.use.versions.get(loaded.name, loaded.version)}


def _schema(visit: Visit, model: str, version: int) -> Schema | None:
    with suppress(NotFound):
        return visit.use.versions.describe(model, version)
    return None


def pinned(visit: Visit, model: str, version: int | None) -> int | None:
    """The version to use in place of the served one, if this visitor may."""
    if version and visit.actor.may("read_work"):
        return None if visit.use.versions.get(model, version).served else version
    return None


def _pin_of(visit: Visit, record: PredictionRecord) -> int | None:
    with suppress(NotFound):
        return pinned(visit, record.model, record.version if visit.query("pinned") else None)
    return None


def _stages(visit: Visit, model: str, record_id: str) -> list[PredictionRecord]:
    """The answer, after those before it that the same version gave to the same case."""
    stages = [visit.use.audit.own(record_id, visit.actor)]
    if stages[0].model != model:
        raise NotFound("No prediction has that id.")
    earlier = visit.request.query_params.get("after", "").split(".")[-_MOST_STAGES:]
    with suppress(NotFound):
        for each in filter(str.isalnum, reversed(earlier)):
            record = visit.use.audit.own(each, visit.actor)
            if not _leads_to(record, stages[0]):
                break
            stages.insert(0, record)
    return stages


def _leads_to(earlier: PredictionRecord, record: PredictionRecord) -> bool:
    same = ("model", "version", "case_id")
    return earlier.patient_id in (None, record.patient_id) and all(
        getattr(earlier, name) == getattr(record, name) for name in same
    )

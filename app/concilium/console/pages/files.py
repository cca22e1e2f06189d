"""Many cases at once: a file to answer, and confirmed diagnoses."""

from base64 import b64encode
from collections import Counter

from starlette.responses import Response

from concilium.console.forms.reading import SentFile
from concilium.console.pages.cases import pinned
from concilium.console.routing import Pages
from concilium.console.visit import Visit
from concilium.services.answering.file_answers import score_file
from concilium.services.monitoring.outcomes import OutcomeRequest
from concilium.services.parsing import parse
from concilium.services.registry.expectations import require_version
from concilium.tables.files.export import write_csv

pages = Pages()
_UNSCORED = "The file was not scored."


@pages.get("/models/{model}/score/file", needs="answer")
@pages.get("/models/{model}/versions/{version}/score/file", needs="answer")
def score_form(visit: Visit, model: str, version: int | None = None) -> Response:
    """A file for the served version, or for one that is pinned as a case form's may be."""
    pin = pinned(visit, model, version)
    schema = visit.use.versions.describe(model, pin)
    return visit.page("answers/score.html", schema=schema, pin=pin, file=SentFile.sent(visit.form))


@pages.post("/models/{model}/score/file", needs="answer", retry=score_form, unsaved=_UNSCORED)
@pages.post(
    "/models/{model}/versions/{version}/score/file",
    needs="answer",
    retry=score_form,
    unsaved=_UNSCORED,
)
def score(visit: Visit, model: str, version: int | None = None) -> Response:
    """The page carries the file of answers, so that the server need not keep it."""
    pin = pinned(visit, model, version)
    loaded, file = visit.use.artifacts.load(model, pin), SentFile(visit.form)
    served = visit.form.expected().if_served
    require_version(f"served version of '{model}'", loaded.version, if_served=served)
    rows, warnings = score_file(
        visit.use.predictions, loaded, visit.actor, file.content, file.options()
    )
    answered = [row for row in rows if row["error"] is None]
    return visit.page(
        "answers/scored.html",
        version=visit.use.versions.get(model, loaded.version),
        pin=pin,
        answered=answered,
        refused=[row for row in rows if row["error"] is not None],
        predictions=Counter(row["prediction"] for row in answered).most_common(),
        warnings=warnings,
        sheet=b64encode(write_csv(rows)).decode(),
    )


@pages.get("/models/{model}/outcomes/file", needs="answer")
def outcomes_form(visit: Visit, model: str) -> Response:
    """For a file of diagnoses."""
    schema = visit.use.versions.describe(model)
    return visit.page("answers/outcomes.html", schema=schema, file=SentFile.sent(visit.form))


@pages.post(
    "/models/{model}/outcomes/file",
    needs="answer",
    retry=outcomes_form,
    unsaved="The diagnoses in the file were not saved.",
)
def attach_outcomes(visit: Visit, model: str) -> Response:
    """All of the file's rows, or none."""
    file = SentFile(visit.form)
    tally = visit.use.outcomes.attach_file(model, file.content, file.options(), visit.actor)
    return visit.page("answers/confirmed.html", model=model, tally=tally)


@pages.get("/models/{model}/outcomes", needs="answer")
def outcome_form(visit: Visit, model: str) -> Response:
    """For one diagnosis."""
    return visit.page("answers/outcome.html", schema=visit.use.versions.describe(model))


@pages.post(
    "/models/{model}/outcomes",
    needs="answer",
    retry=outcome_form,
    unsaved="The diagnosis was not saved.",
)
def confirm_case(visit: Visit, model: str) -> Response:
    """By its ids, for those who may not search the audit trail."""
    form = visit.form
    for name in ("case_id",) if form.text("withdraw") else ("case_id", "diagnosis"):
        if not form.text(name):
            form.fault(name, "It is needed.")
    form.check()
    diagnosis = None if form.text("withdraw") else form.text("diagnosis")
    asked = parse(OutcomeRequest, form.given("case_id", "patient_id") | {"diagnosis": diagnosis})
    visit.use.outcomes.attach(model, asked, visit.actor)
    return visit.page("answers/confirmed.html", model=model, tally=None, asked=asked)

"""Trying one case. It is answered and recorded like any other."""

from typing import Any

from pydantic_core import from_json
from starlette.responses import Response

from concilium.console.answers import picture
from concilium.console.rendering import go_to
from concilium.console.routing import Pages
from concilium.console.typed import is_number, read_number
from concilium.console.visit import Visit
from concilium.errors import InvalidInput
from concilium.services.answering.predictions import ask
from concilium.tables.columns.spelling import fold
from concilium.tables.schema import Feature

pages = Pages()


@pages.get("/models/{model}/case", audience="signed_in")
def served_case_form(visit: Visit, model: str) -> Response:
    """A form belongs to one version, since a promotion may change the features under it."""
    return go_to(f"/models/{model}/versions/{visit.use.versions.describe(model).version}/case")


@pages.get("/models/{model}/versions/{version}/case", audience="signed_in")
def case_form(visit: Visit, model: str, version: int, **answered: Any) -> Response:
    typical = {}
    if "typical" in visit.request.query_params:
        typical = visit.use.artifacts.load(model, version).model.typical_case()
    return visit.page(
        "case.html",
        version=visit.use.versions.get(model, version),
        schema=visit.use.versions.describe(model, version),
        typical=typical,
        **answered,
    )


@pages.post("/models/{model}/versions/{version}/case", audience="signed_in", retry=case_form)
def answer_case(visit: Visit, model: str, version: int) -> Response:
    loaded = visit.use.artifacts.load(model, version)
    schema, form = loaded.model.schema, visit.form
    features = {
        feature.name: _value(feature, form.text(f"value.{at}"))
        for at, feature in enumerate(schema.features)
    }
    if all(value is None for value in features.values()):
        raise InvalidInput("Every field is empty: give at least one value.")
    request = {"features": features, "explain": True, **form.given("case_id", "patient_id")}
    [answered] = visit.use.predictions.answer([ask(loaded, visit.actor, request)])
    shown = picture(from_json(answered.to_json()), features, schema.features)
    return case_form(visit, model, version, shown=shown)


def _value(feature: Feature, text: str) -> str | float | None:
    codes = map(fold, feature.missing_values or ())
    if feature.type == "category" or (not is_number(text) and fold(text) in codes):
        return text or None
    return read_number(text, feature.name)

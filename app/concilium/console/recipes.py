"""The training form: its fields come from each method's parameters, and go back as a recipe."""

from functools import cache
from typing import Any, NamedTuple

from concilium.console.form import Form
from concilium.console.typed import as_typed, is_number
from concilium.diagnosis.methods import DEFAULT_METHOD, METHODS
from concilium.errors import InvalidInput

_BOOLEANS = {"true": True, "false": False}


class Parameter(NamedTuple):
    name: str
    description: str
    default: str
    choices: list[str]  # none for one that is typed


class Method(NamedTuple):
    summary: str
    parameters: list[Parameter]


@cache
def methods() -> dict[str, Method]:
    """The default first."""
    described = {}
    for name in dict.fromkeys([DEFAULT_METHOD, *METHODS]):
        schema = METHODS[name].model_json_schema()
        parameters = [_parameter(*field) for field in schema["properties"].items()]
        described[name] = Method(schema["description"], parameters)
    return described


def read_recipe(form: Form, classes: list[str]) -> dict[str, Any]:
    """An empty field leaves its default."""
    method = form.text("method", DEFAULT_METHOD)
    names = METHODS[method].model_fields if method in METHODS else ()
    params = {name: _value(form, f"{method}.{name}", name) for name in names}
    shares = {label: form.share(f"share.{at}", label) for at, label in enumerate(classes)}
    recipe = {
        "method": method,
        "params": _given(params),
        "seed": form.number("seed"),
        "coverage": form.share("coverage", "Coverage", least=50),
        "operating_point": _operating_point(form),
        "subgroups": form.all("subgroups"),
        "prevalence": _given(shares) or None,
    }
    return _given(recipe)


def _parameter(name: str, schema: dict[str, Any]) -> Parameter:
    kinds = [kind for kind in schema.get("anyOf", [schema]) if kind["type"] != "null"]
    words = [_words(kind) for kind in kinds]
    choices = [word for some in words for word in some] if all(words) else []
    return Parameter(name, schema["description"], as_typed(schema["default"]).lower(), choices)


def _words(kind: dict[str, Any]) -> list[str]:
    if kind["type"] == "boolean":
        return list(_BOOLEANS)
    return [kind["const"]] if "const" in kind else kind.get("enum", [])


def _value(form: Form, field: str, label: str) -> object:
    text = form.text(field)
    return form.number(field, label) if is_number(text) else _BOOLEANS.get(text, text or None)


def _operating_point(form: Form) -> dict[str, Any] | None:
    aim = form.text("aim")
    if not aim:
        return None
    if aim == "costs":
        field, figure = "cost", form.number("cost", "Cost of a miss")
    else:
        field, figure = "rate", form.share("rate", aim.capitalize(), least=2)
    if figure is None:
        raise InvalidInput("The flag needs a figure to aim at.", field=field)
    wanted = {"false_negative": figure, "false_positive": 1} if aim == "costs" else figure
    return {aim: wanted, "positive": form.all("positive")}


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}

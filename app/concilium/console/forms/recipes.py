"""The training form: its fields come from each method's parameters, and go back as a recipe."""

from functools import cache
from typing import Any, NamedTuple

from concilium.console.form import Form
from concilium.console.typed import as_typed, is_number
from concilium.diagnosis.methods import APPLIES_WHEN, DEFAULT_METHOD, METHODS

_WORDS = {"true": True, "false": False, "none": None}


class Parameter(NamedTuple):
    name: str
    description: str
    default: str
    choices: list[str]  # none for one that is typed
    when: str  # `other=choices`, if it has an effect only with those choices of another


class Method(NamedTuple):
    summary: str
    parameters: list[Parameter]


@cache
def methods() -> dict[str, Method]:
    """The default first."""
    described = {}
    for name in dict.fromkeys([DEFAULT_METHOD, *METHODS]):
        schema = METHODS[name].model_json_schema()
        fields = schema["properties"]
        described[name] = Method(schema["description"], [_parameter(n, fields) for n in fields])
    return described


def read_recipe(form: Form, classes: list[str]) -> dict[str, Any]:
    """An empty field leaves its default."""
    recipe = {
        "coverage": form.share("coverage", least=50),
        "operating_point": _operating_point(form),
        "subgroups": form.all("subgroups"),
        "scores": form.all("scores"),
        "prevalence": read_prevalence(form, classes) or None,
    }
    return read_fitting(form) | read_testing(form) | _given(recipe)


def read_fitting(form: Form, prefix: str = "") -> dict[str, Any]:
    """The method, its parameters and the features, from the fields that start with `prefix`."""
    method = form.text(f"{prefix}method", DEFAULT_METHOD)
    names = METHODS[method].model_fields if method in METHODS else ()
    fields = {name: f"{prefix}{method}.{name}" for name in names}
    fitting = {
        "method": method,
        "params": {name: _value(form, at) for name, at in fields.items() if form.text(at)},
        "features": form.all(f"{prefix}features") or None,
        "max_tests": form.number(f"{prefix}max_tests"),
    }
    return _given(fitting)


def read_testing(form: Form) -> dict[str, Any]:
    """What decides which rows are held out."""
    return form.given("validation") | _given({"seed": form.number("seed")})


def read_prevalence(form: Form, classes: list[str]) -> dict[str, float]:
    """Shares, from percentages."""
    return _given({label: form.share(f"share.{at}") for at, label in enumerate(classes)})


def _parameter(name: str, fields: dict[str, Any]) -> Parameter:
    schema, when = fields[name], ""
    kinds = [kind for kind in schema.get("anyOf", [schema]) if kind["type"] != "null"]
    words = [_words(kind) for kind in kinds]
    choices = [word for some in words for word in some] if all(words) else []
    if choices and schema["default"] is not None and {"type": "null"} in schema.get("anyOf", ()):
        choices.append("none")
    other, needed = APPLIES_WHEN.get(name, (None, None))
    if other in fields:
        # The empty choice stands for the default.
        when = f"{other}={needed or 'none'}" + " " * (fields[other]["default"] == needed)
    default = as_typed(schema["default"]).lower()
    return Parameter(name, schema["description"], default, choices, when)


def _words(kind: dict[str, Any]) -> list[str]:
    if kind["type"] == "boolean":
        return ["true", "false"]
    return [kind["const"]] if "const" in kind else kind.get("enum", [])


def _value(form: Form, field: str) -> object:
    text = form.text(field)
    return form.number(field) if is_number(text) else _WORDS.get(text, text)


def _operating_point(form: Form) -> dict[str, Any] | None:
    aim = form.text("aim")
    if not aim:
        return None
    field = "cost" if aim == "costs" else "rate"
    figure = form.number(field) if aim == "costs" else form.share(field)
    if figure is None:
        form.fault(field, "The flag needs a figure to aim at.")
        return None
    wanted = {"false_negative": figure, "false_positive": 1} if aim == "costs" else figure
    return {aim: wanted, "positive": form.all("positive")}


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}

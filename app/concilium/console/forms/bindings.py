"""The bindings form: a few fields for each feature, to a document of bindings and back."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from concilium.console.form import Form
from concilium.console.typed import as_typed, read_number
from concilium.ehr.bindings import Binding, Bindings, Conversion
from concilium.errors import InvalidInput
from concilium.services.parsing import parse
from concilium.tables.schema import Feature

Row = tuple[str, str]
"""A part of the document, `features` or `alternatives`, and a feature's name."""

_ABOUT = ("title", "description", "time_zone")
_AGES = ("min_age", "max_age", "max_age_days")
_CONDITIONS = ("with_conditions", "without_conditions")
_WITH_OFFSET = re.compile(r"(\S+) +([-+]) *(\S+)")
_NEEDED = {"results": ("codes", "max_age_days"), "conditions": ("conditions", "values")}
_BOOLEANS = {"true": True, "false": False}


def rows_of(form: Form) -> list[Row]:
    """In the order in which their fields are numbered."""
    return [(part, name) for part, _, name in (row.partition("/") for row in form.all("row"))]


def as_form(bindings: Bindings | None, features: list[str], kept: dict[str, str]) -> Form:
    """The form that would give these bindings, with a row for each of `features`, and `kept`."""
    bindings = bindings or Bindings(features={})
    rows = [("features", name) for name in dict.fromkeys([*features, *bindings.features])]
    rows += [("alternatives", name) for name in bindings.alternatives]
    fields = {name: getattr(bindings, name) for name in _ABOUT}
    fields |= {f"eligibility.{name}": value for name, value in bindings.eligibility}
    for at, (part, name) in enumerate(rows):
        if binding := getattr(bindings, part).get(name):
            fields |= {f"{field}.{at}": value for field, value in _fields(binding).items()}
    typed = [(name, _text(value)) for name, value in (fields | kept).items()]
    return Form.of([*typed, *(("row", "/".join(row)) for row in rows)])


def read_bindings(form: Form, features: dict[str, Feature]) -> Bindings:
    """Every fault of the form is refused at once."""
    document: dict[str, Any] = {"features": {}, "alternatives": {}, **form.given(*_ABOUT)}
    for at, (part, name) in enumerate(rows_of(form)):
        if form.text(f"source.{at}") and _is_whole(form, at):
            is_number = name in features and features[name].type == "number"
            document.setdefault(part, {})[name] = _binding(form, at, is_number)
    document["eligibility"] = {
        "sex": form.text("eligibility.sex") or None,
        **{name: form.number(f"eligibility.{name}") for name in _AGES},
        **{name: _codes(form.text(f"eligibility.{name}")) for name in _CONDITIONS},
    }
    with form.noting():
        bindings = parse(Bindings, document)
    form.check()
    return bindings


def _fields(binding: Binding) -> dict[str, object]:
    source = "results" if binding.tests else "conditions" if binding.conditions else binding.patient
    return {
        **dict(binding),
        "source": source or "none",
        "codes": binding.loinc + binding.codes,
    }


def _text(value: object) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{key} = {_text(each) or 'false'}" for key, each in value.items())
    if isinstance(value, Conversion):
        return f"{as_typed(value.factor)} {'-+'[value.offset >= 0]} {as_typed(abs(value.offset))}"
    if isinstance(value, bool):
        return "true" * value
    return ", ".join(value) if isinstance(value, list) else as_typed(value)


def _binding(form: Form, at: int, is_number: bool) -> dict[str, Any]:
    """Only the fields that the form shows for its source."""

    def text(field: str) -> str:
        return form.text(f"{field}.{at}")

    def lines(field: str, reader: Callable[[str], object]) -> dict[str, object]:
        return form.read(f"{field}.{at}", partial(_lines, reader)) or {}

    source = text("source")
    binding: dict[str, Any] = {"optional": source == "none" or bool(text("optional"))}
    if source in ("age", "sex"):
        binding["patient"] = source
    if source in ("results", "conditions", "sex"):
        binding["values"] = lines("values", _number_or_boolean if is_number else str)
    if source in ("results", "conditions"):
        binding["max_age_days"] = form.number(f"max_age_days.{at}")
    if source == "conditions":
        binding |= {"conditions": _codes(text("conditions")), "ever": bool(text("ever"))}
    if source == "results":
        codes = _codes(text("codes"))
        binding |= {
            "loinc": [code for code in codes if "|" not in code],
            "codes": [code for code in codes if "|" in code],
            "panels": _codes(text("panels")),
            "units": lines("units", _conversion),
            "unit": text("unit") or None,
        }
    return binding


def _is_whole(form: Form, at: int) -> bool:
    """Notes what is lacking, in the form's words: the document's own checks name its keys."""
    source = form.text(f"source.{at}")
    lacking = [field for field in _NEEDED.get(source, ()) if not form.text(f"{field}.{at}")]
    for field in lacking:
        form.fault(f"{field}.{at}", "It is needed.")
    if source == "results" and bool(form.text(f"units.{at}")) == bool(form.text(f"values.{at}")):
        form.fault(f"units.{at}", "Give either units, for a quantity, or coded values.")
        return False
    return not lacking


def _codes(text: str) -> list[str]:
    return text.replace(",", " ").replace(";", " ").split()


def _lines(reader: Callable[[str], object], text: str) -> dict[str, object]:
    pairs = [line.partition("=") for line in text.splitlines() if line.strip()]
    found = {key.strip(): value.strip() for key, _, value in pairs}
    if len(found) < len(pairs) or not all([*found, *found.values()]):
        raise InvalidInput("Write each one once, on a line of its own, with = in the middle.")
    return {key: reader(value) for key, value in found.items()}


def _conversion(text: str) -> object:
    if parts := _WITH_OFFSET.fullmatch(text):
        return {"factor": read_number(parts[1]), "offset": read_number(parts[2] + parts[3])}
    return read_number(text)


def _number_or_boolean(text: str) -> object:
    return _BOOLEANS[text] if text in _BOOLEANS else read_number(text)

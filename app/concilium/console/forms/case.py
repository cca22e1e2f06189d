"""The case form: a text for each feature and context column, and which of those are filler."""

import secrets
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

from concilium.console.form import Form
from concilium.console.typed import as_typed, is_number, read_number, read_result
from concilium.console.wording import figure
from concilium.diagnosis.model import Model
from concilium.errors import InvalidInput
from concilium.services.answering.predictions import CaseRequest
from concilium.services.parsing import parse
from concilium.services.records.audit import PredictionRecord
from concilium.tables.cases import CaseEncoder, category_codes, code_key
from concilium.tables.columns.dates import CALENDAR
from concilium.tables.columns.spelling import fold
from concilium.tables.schema import Feature, Notice, Schema

FILLER = "typical_value"
"""The code of the warning by which a record shows that a value was no patient's."""
_IDS = ("patient_id", "case_id")


@dataclass
class TypedCase:
    """What stands in the form. `schema` is None if its version has been deleted."""

    schema: Schema | None = None
    texts: dict[str, str] = field(default_factory=dict)
    filler: set[str] = field(default_factory=set)
    ids: dict[str, str] = field(default_factory=dict)

    @classmethod
    def sent(cls, form: Form, schema: Schema | None) -> Self:
        """`schema` is that of the version that the form was drawn for."""
        texts = {each.name: form.text(f"value.{at}") for at, each in enumerate(_columns(schema))}
        return cls(schema, texts, set(form.all("filler")), form.given(*_IDS))

    @classmethod
    def recorded(cls, record: PredictionRecord, schema: Schema | None) -> Self:
        """An answered case, to go on with."""
        texts = {
            each.name: _text(each, record.features.get(each.name)) for each in _columns(schema)
        }
        ids = {name: given for name in _IDS if (given := getattr(record, name))}
        return cls(schema, texts, filler_in(record), ids)

    @property
    def columns(self) -> list[Feature]:
        """In the order in which their fields are numbered."""
        return _columns(self.schema)

    def move_to(self, schema: Schema) -> None:
        """Keep the values that mean the same to another version."""
        meant = {each.name: (each.type, each.unit) for each in self.columns}
        self.schema = schema
        same = [
            each.name for each in self.columns if meant.get(each.name) == (each.type, each.unit)
        ]
        self.texts = {name: self.texts.get(name, "") for name in same}

    def fill(self, model: Model) -> None:
        """Put typical values in the empty fields."""
        for name, text in _typical(model).items():
            if text and not self.texts.get(name):
                self.texts[name] = text
                self.filler.add(name)

    def request(self, form: Form, model: Model) -> dict[str, Any]:
        """The case as the API would take it. Every fault of the form is refused at once."""
        typical, features, values = _typical(model), model.schema.features, {}
        self.filler = {name for name in self.filler if self.texts.get(name) == typical.get(name)}
        for at, feature in enumerate(features):
            values[feature.name] = form.read(f"value.{at}", partial(_result, feature))
            if self.ids and feature.name in self.filler:
                form.fault(
                    f"value.{at}",
                    "This is filler, which is never recorded under a patient or a case. "
                    "Enter the result, empty the field, or remove the ids.",
                )
        if not (form.text("from_nothing") or any(self.texts[name] for name in values)):
            form.fault("", "Every field is empty: give at least one value.")
        for at, column in enumerate(model.schema.context, len(features)):
            if text := self.texts[column.name]:
                is_text = column.type == "category" or column.unit == CALENDAR
                values[column.name] = text if is_text else form.read(f"value.{at}", read_number)
        # Under one case id, the answers of a work-up count as one case, and the latest stands.
        ids = {} if self.filler else {"case_id": f"console-{secrets.token_hex(6)}"} | self.ids
        request = {"features": values, "explain": True, "suggest": True, **ids}
        with form.noting():
            parse(CaseRequest, request)
        form.check()
        return request

    def notices(self) -> list[Notice]:
        """A warning for each filler, for the answer's record."""
        return [
            Notice(feature=name, code=FILLER, message=f"'{name}' is a typical value, not a result.")
            for name in sorted(self.filler)
        ]


def filler_in(record: PredictionRecord) -> set[str]:
    """The features whose values were filled in."""
    return {str(each["feature"]) for each in record.answer["warnings"] if each["code"] == FILLER}


def _columns(schema: Schema | None) -> list[Feature]:
    return [*schema.features, *schema.context] if schema else []


def _typical(model: Model) -> dict[str, str]:
    return {name: figure(value, grouping="") for name, value in model.typical_case().items()}


def _text(feature: Feature, value: object) -> str:
    """A file or a program may have spelled a category otherwise than the form's choices do."""
    if feature.categories:
        code = category_codes(feature).get(code_key(value, bool(feature.case_sensitive)))
        return as_typed(value) if code is None else feature.categories[int(code)]
    return as_typed(int(value) if isinstance(value, bool) else value)


def _result(feature: Feature, text: str) -> str | float | None:
    if not text or (not is_number(text) and fold(text) in map(fold, feature.missing_values or ())):
        return text or None
    value = text if feature.type == "category" else read_result(text)
    try:
        CaseEncoder([feature]).encode({feature.name: value}, may_be_empty=True)
    except InvalidInput as refusal:
        message = refusal.message.replace(f"'{feature.name}'", "It", 1)
        raise InvalidInput(message.replace(", or null", "")) from None
    return value

"""The case form: a text for each feature, and which of those are filler."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

from concilium.console.form import Form
from concilium.console.typed import as_typed, is_number, read_result
from concilium.console.wording import figure
from concilium.diagnosis.model import Model
from concilium.errors import InvalidInput
from concilium.services.answering.predictions import CaseRequest
from concilium.services.parsing import parse
from concilium.services.records.audit import PredictionRecord
from concilium.tables.cases import CaseEncoder
from concilium.tables.columns.spelling import fold
from concilium.tables.schema import Feature, Notice

FILLER = "typical_value"
"""The code of the warning by which a record shows that a value was no patient's."""
_IDS = ("patient_id", "case_id")


@dataclass
class TypedCase:
    """What stands in the form. `texts` is by the name of one of `features`."""

    features: Sequence[Feature]
    texts: dict[str, str] = field(default_factory=dict)
    filler: set[str] = field(default_factory=set)
    ids: dict[str, str] = field(default_factory=dict)

    @classmethod
    def typed(cls, form: Form, features: Sequence[Feature]) -> Self:
        """`features` are those of the version that the form was drawn for."""
        texts = {each.name: form.text(f"value.{at}") for at, each in enumerate(features)}
        return cls(features, texts, set(form.all("filler")), form.given(*_IDS))

    @classmethod
    def recorded(cls, record: PredictionRecord, features: Sequence[Feature]) -> Self:
        """An answered case, to go on with."""
        texts = {each.name: as_typed(record.features.get(each.name)) for each in features}
        ids = {name: given for name in _IDS if (given := getattr(record, name))}
        return cls(features, texts, filler_in(record), ids)

    def move_to(self, features: Sequence[Feature]) -> None:
        """Keep the values that mean the same to another version."""
        meant = {each.name: (each.type, each.unit) for each in self.features}
        same = [each.name for each in features if meant.get(each.name) == (each.type, each.unit)]
        self.features, self.texts = features, {name: self.texts.get(name, "") for name in same}

    def fill(self, model: Model) -> None:
        """Put typical values in the empty fields."""
        for name, text in _typical(model).items():
            if text and not self.texts.get(name):
                self.texts[name] = text
                self.filler.add(name)

    def request(self, form: Form, model: Model) -> dict[str, Any]:
        """The case as the API would take it. Every fault of the form is refused at once."""
        typical, values = _typical(model), {}
        self.filler = {name for name in self.filler if self.texts.get(name) == typical.get(name)}
        for at, feature in enumerate(self.features):
            values[feature.name] = form.read(f"value.{at}", partial(_value, feature))
            if self.ids and feature.name in self.filler:
                form.fault(
                    f"value.{at}",
                    "This is filler, which is never recorded under a patient or a case. "
                    "Enter the result, empty the field, or remove the ids.",
                )
        if not any(self.texts.values()):
            form.fault("", "Every field is empty: give at least one value.")
        # Under one case id, the answers of a work-up count as one case, and the latest stands.
        ids = {} if self.filler else {"case_id": f"console-{secrets.token_hex(6)}"} | self.ids
        request = {"features": values, "explain": True, **ids}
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


def _typical(model: Model) -> dict[str, str]:
    return {name: figure(value, grouping="") for name, value in model.typical_case().items()}


def _value(feature: Feature, text: str) -> str | float | None:
    if not text or (not is_number(text) and fold(text) in map(fold, feature.missing_values or ())):
        return text or None
    value = text if feature.type == "category" else read_result(text)
    try:
        CaseEncoder([feature]).encode({feature.name: value})
    except InvalidInput as refusal:
        if refusal.where["field"] == feature.name:  # Otherwise it is only a code for missing.
            message = refusal.message.replace(f"'{feature.name}'", "It", 1)
            raise InvalidInput(message.replace(", or null", "")) from None
    return value

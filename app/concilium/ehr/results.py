"""One Observation, or one component of it: its value and time, or why it cannot be used."""

from datetime import datetime, tzinfo
from typing import NamedTuple

from concilium.ehr.bindings import Binding, Value
from concilium.ehr.record import Found
from concilium.ehr.resources import Component, Observation, Quantity
from concilium.ehr.times import Span, read_time
from concilium.tables.columns.spelling import listing

UCUM = "http://unitsofmeasure.org"
VOID = {"cancelled": "is cancelled", "entered-in-error": "was entered in error"}
# Of two results for one instant, the higher replaces the lower.
RANKS = {"preliminary": 0, "final": 1, "amended": 2, "corrected": 2}


class Unusable(Exception):
    """Its text completes the sentence "The result ..."."""


class Result(NamedTuple):
    found: Found[Observation]
    value: Value
    when: Span
    rank: int
    issued: datetime | None


def time_of(observation: Observation, zone: tzinfo) -> Span | None:
    return read_time(observation.effective or observation.issued, zone)


def check_standing(observation: Observation, part: Component) -> None:
    if observation.status not in RANKS:
        raise Unusable(VOID.get(observation.status, "has no status that marks it as reported"))
    if observation.modifier_extension or part.modifier_extension:
        raise Unusable("has a modifier extension that may change its meaning")
    if observation.focus:
        raise Unusable("is about someone or something other than the patient")


def value_of(part: Component, binding: Binding) -> Value:
    if part.data_absent_reason is None:
        if binding.units and part.value_quantity:
            return _converted(part.value_quantity, binding)
        if binding.units and part.value_integer is not None and abs(part.value_integer) < 2**31:
            return _converted(Quantity(UCUM, "1", part.value_integer), binding)
        if binding.values and part.value_codeable_concept:
            return _mapped(part.value_codeable_concept.tokens, binding)
        if binding.values and part.value_boolean is not None:
            return _mapped([str(part.value_boolean).lower()], binding)
    raise Unusable("has no numeric value" if binding.units else "has no coded value")


def _converted(quantity: Quantity, binding: Binding) -> float:
    if quantity.value is None:
        raise Unusable("has no numeric value")
    if quantity.comparator:
        raise Unusable("has a comparator, so it is a limit and not a value")
    # `Quantity.unit` is text for people, and is never trusted.
    is_ucum = quantity.system in (UCUM, "")
    unit = quantity.code if is_ucum else f"{quantity.system}|{quantity.code}"
    if unit not in binding.units:
        raise Unusable(f"has a unit code other than {listing(binding.units)}")
    return binding.convert(quantity.value, unit)


def _mapped(tokens: list[str], binding: Binding) -> Value:
    values = {binding.values[token] for token in tokens if token in binding.values}
    if len(values) != 1:
        raise Unusable("has a code that the bindings do not map to one value")
    return values.pop()

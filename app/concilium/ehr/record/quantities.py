"""A numeric result: its unit, its value in the model's unit, and whether it is only a bound."""

import math
import operator
import re
from typing import NamedTuple

import numpy as np

from concilium.ehr.bindings import Binding, Value
from concilium.ehr.record.resources import Component, Quantity
from concilium.tables.columns.spelling import listing

UCUM = "http://unitsofmeasure.org"
# One sample reported in two units differs by rounding alone.
SAME_WITHIN = 0.01

_COMPARATORS = {"<": operator.lt, "<=": operator.le, ">=": operator.ge, ">": operator.gt}
# No comma and no second number: "1,200" and "3-5" stay unread.
_WRITTEN = re.compile(r"([<>]=?)? ?(-?\d{1,15}(?:\.\d{1,15})?)(?: (\S.{0,40}))?", re.ASCII)
# What laboratories write for a UCUM code, and can mean nothing else. The first is for cards.
_SPELLINGS = {
    "mm[Hg]": ("mmHg", "mm Hg"),
    "Cel": ("°C", "degC"),
    "[degF]": ("°F", "degF"),
    "[lb_av]": ("lb", "lbs"),
    "[in_i]": ("in",),
    "[IU]/L": ("IU/L",),
    "m[IU]/L": ("mIU/L",),
    "u[IU]/mL": ("uIU/mL", "µIU/mL"),
    "umol/L": ("µmol/L", "\N{GREEK SMALL LETTER MU}mol/L"),
    "meq/L": ("mEq/L",),
    "kg/m2": ("kg/m²",),
    "10*3/uL": ("x10^3/uL", "10^3/uL", "x10e3/uL", "x10E3/uL", "K/uL"),
    "10*6/uL": ("x10^6/uL", "10^6/uL", "x10e6/uL", "x10E6/uL"),
    "10*9/L": ("x10^9/L", "10^9/L"),
    "10*12/L": ("x10^12/L", "10^12/L"),
    "mL/min/{1.73_m2}": ("mL/min/1.73m2", "mL/min/1.73"),
}
_CODES = {spelling: code for code, spellings in _SPELLINGS.items() for spelling in spellings}


class Unusable(Exception):
    """Its text completes the sentence "The result ..."."""


class Measure(NamedTuple):
    """`number` is in the model's unit; `reported` is in `unit`, one of the binding's."""

    comparator: str
    number: float
    reported: float
    unit: str

    @property
    def value(self) -> Value:
        """As a case holds it. Factors are positive, so a bound keeps its direction."""
        return f"{self.comparator}{self.number:.12g}" if self.comparator else self.number

    def agrees_with(self, other: "Measure") -> bool:
        """Whether one sample can have given both, as when it is diluted and run again."""
        if self.comparator and other.comparator:
            return self.comparator[0] == other.comparator[0]
        if self.comparator or other.comparator:
            bound, exact = (self, other) if self.comparator else (other, self)
            return bool(_COMPARATORS[bound.comparator](exact.number, bound.number))
        return math.isclose(self.number, other.number, rel_tol=SAME_WITHIN)

    def shown(self, binding: Binding) -> str:
        """As the chart has it, after the model's own figure if that is in another, known unit."""
        reported = self._written(self.reported, 7, self.unit)
        if self.number == self.reported or binding.training_unit is None:
            return reported
        return f"{self._written(self.number, 4, binding.training_unit)}, reported as {reported}"

    def _written(self, number: float, digits: int, unit: str) -> str:
        figure = np.format_float_positional(number, digits, fractional=False, trim="-")
        # A pure number has no unit to show, and another system's code would mean nothing.
        name = "" if unit == "1" or "|" in unit else _SPELLINGS.get(unit, [unit])[0]
        return f"{self.comparator}{figure} {name}".rstrip()


def measure(part: Component, binding: Binding) -> Measure:
    """The numeric value of an Observation or a component, or `Unusable`."""
    quantity = _quantity(part)
    if quantity is None or quantity.value is None:
        raise Unusable("has no numeric value")
    if quantity.comparator and quantity.comparator not in _COMPARATORS:
        raise Unusable("has a comparator that FHIR R4 does not define")
    unit = _bound_unit(quantity, binding)
    converted = binding.convert(quantity.value, unit)
    return Measure(quantity.comparator or "", converted, quantity.value, unit)


def _quantity(part: Component) -> Quantity | None:
    if part.value_quantity:
        return part.value_quantity
    if part.value_integer is not None and abs(part.value_integer) < 2**31:
        return Quantity(value=part.value_integer)
    if written := _WRITTEN.fullmatch(part.value_string.strip()):
        return Quantity(comparator=written[1], value=float(written[2]), unit=written[3] or "")
    return None


def _bound_unit(quantity: Quantity, binding: Binding) -> str:
    """A code outranks the text. Text must match exactly, since case tells mIU from MIU."""
    text = quantity.unit.strip()
    if quantity.code:
        is_ucum = quantity.system in (UCUM, "")
        units = [quantity.code if is_ucum else f"{quantity.system}|{quantity.code}"]
        fault = "a unit code other than"
    elif text:
        units, fault = [text, _CODES.get(text, text)], "a unit, given as text only, other than"
    else:
        units, fault = ["1"], "no unit, and the bindings accept only"
    for unit in units:
        if unit in binding.units:
            return unit
    raise Unusable(f"has {fault} {listing(binding.units)}")

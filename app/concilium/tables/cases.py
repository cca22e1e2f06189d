"""One case, as a caller sends it, to one row of numbers. This runs on every prediction."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from numbers import Real
from typing import NamedTuple

from concilium.errors import InvalidInput
from concilium.tables.columns.spelling import fold, listing, nearest
from concilium.tables.files.limits import MAX_CATEGORY_CHARACTERS
from concilium.tables.schema import Feature, Notice

# Trees compare in single precision, where anything larger is infinite.
LARGEST = 1e38


class Case(NamedTuple):
    """In `row` a category is its index in `Feature.categories`, and NaN is missing."""

    row: list[float]
    notices: Sequence[Notice]


class CaseEncoder:
    """`unused` names the training file's other columns, which a case may hold to no effect."""

    def __init__(self, features: Sequence[Feature], unused: Iterable[str] = ()) -> None:
        fields = [
            _NumberField(feature) if feature.type == "number" else _CategoryField(feature)
            for feature in features
        ]
        self._plan = [(field.name, field.low, field.high, field) for field in fields]
        self._names = [feature.name for feature in features]
        self._known = dict.fromkeys([*self._names, *unused])

    def encode(self, values: Mapping[str, object]) -> Case:
        if len(values) != len(self._plan) and not values.keys() <= self._known.keys():
            raise self._wrong_keys(values)
        row: list[float] = []
        notices: list[Notice] = []
        try:
            for name, low, high, field in self._plan:
                value = values[name]
                if type(value) is float and low <= value <= high:
                    row.append(value)
                elif type(value) is int and low <= value <= high:
                    row.append(float(value))
                else:
                    row.append(field.encode(value, notices))
        except KeyError:
            raise self._wrong_keys(values) from None
        if notices and all(map(math.isnan, row)):
            raise InvalidInput("Every feature is null: give at least one value.", field="features")
        return Case(row, notices)

    def _wrong_keys(self, values: Mapping[str, object]) -> InvalidInput:
        absent = [name for name in self._names if name not in values]
        for key in values:
            if key not in self._known:
                return InvalidInput(
                    f"'{key[:80]}' is not a feature of this model. "
                    f"The nearest name is '{nearest(key, self._known)}'."
                    + (f" Left out: {listing(absent)}." if absent else ""),
                    field=key[:80],
                )
        return InvalidInput(
            f"The case leaves out {listing(absent)}. Send null for a value that is not known.",
            field=absent[0],
        )


class _Field:
    # Floats in this range need no second look. It is empty unless a subclass widens it.
    low, high = math.inf, -math.inf

    def __init__(self, feature: Feature, accepts: str) -> None:
        self.name = feature.name
        self._accepts = accepts
        self._missing_codes = {fold(code) for code in feature.missing_values or ()}
        self._missing = Notice(
            feature=self.name, code="missing", message=f"'{self.name}' has no value in this case."
        )

    def encode(self, value: object, notices: list[Notice]) -> float:
        if value is None or (self._missing_codes and code_key(value) in self._missing_codes):
            notices.append(self._missing)
            return math.nan
        return self._present(value, notices)

    def _present(self, value: object, notices: list[Notice]) -> float:
        raise NotImplementedError

    def _refusal(self) -> InvalidInput:
        return InvalidInput(f"'{self.name}' accepts {self._accepts}, or null.", field=self.name)


class _NumberField(_Field):
    def __init__(self, feature: Feature) -> None:
        super().__init__(feature, describe_limits(feature))
        self._lowest, self._highest = accepted_range(feature)
        self._usual = usual_range(feature)
        for code in feature.missing_values or ():
            with suppress(ValueError):  # "99.90" is the number 99.9 too
                self._missing_codes.add(fold(str(float(code))))
        if not self._missing_codes:
            self.low = max(self._lowest, self._usual[0])
            self.high = min(self._highest, self._usual[1])
        unit = f" {feature.unit}" if feature.unit else ""
        self._far = Notice(
            feature=self.name,
            code="out_of_range",
            message=f"'{self.name}' is far outside the range that the model was trained on "
            f"({feature.min} to {feature.max}{unit}). Check the value and its unit.",
        )

    def _present(self, value: object, notices: list[Notice]) -> float:
        number = _finite(value)
        if number is None or not self._lowest <= number <= self._highest:
            raise self._refusal()
        if not self._usual[0] <= number <= self._usual[1]:
            notices.append(self._far)
        return number


class _CategoryField(_Field):
    def __init__(self, feature: Feature) -> None:
        categories = feature.categories or []
        super().__init__(feature, f"one of {listing(categories)}")
        self._case_sensitive = bool(feature.case_sensitive)
        self._exact = {category: float(code) for code, category in enumerate(categories)}
        self._codes = category_codes(feature)

    def _present(self, value: object, notices: list[Notice]) -> float:
        code = self._exact.get(value) if type(value) is str else None
        if code is None:
            code = self._codes.get(code_key(value, self._case_sensitive))
        if code is None:
            raise self._refusal()
        return code


def accepted_range(feature: Feature) -> tuple[float, float]:
    low, high = feature.limits or (None, None)
    return (-LARGEST if low is None else low, LARGEST if high is None else high)


def describe_limits(feature: Feature) -> str:
    low, high = feature.limits or (None, None)
    bounds = [
        f"{word} {end:g}" for word, end in [("from", low), ("up to", high)] if end is not None
    ]
    return " ".join(["a finite number", *bounds, *([f"({feature.unit})"] if feature.unit else [])])


def usual_range(feature: Feature) -> tuple[float, float]:
    """Half the training range beyond each end, and no less than a fifth of a positive minimum.

    A wrong unit scales a value, so it may be far too small and still close to the range.
    """
    if feature.min is None or feature.max is None:
        return -LARGEST, LARGEST
    margin = (feature.max - feature.min) / 2
    floor = feature.min / 5 if feature.min >= 0 else -math.inf
    return max(feature.min - margin, floor), feature.max + margin


def category_codes(feature: Feature) -> dict[str | None, float]:
    """By `code_key`."""
    keys = (fold(category, bool(feature.case_sensitive)) for category in feature.categories or ())
    return {key: float(code) for code, key in enumerate(keys)}


def code_key(value: object, case_sensitive: bool = False) -> str | None:
    """What a category or a code for missing is looked up by; None for what can be neither."""
    if not isinstance(value, str | bool) and _finite(value) is None:
        return None
    text = str(value).strip()
    return fold(text, case_sensitive) if len(text) <= MAX_CATEGORY_CHARACTERS else None


def _finite(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, Real):
        return None
    try:
        number = float(value)
    except OverflowError:
        return None
    return number if abs(number) <= LARGEST else None

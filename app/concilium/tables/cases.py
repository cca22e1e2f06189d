"""One case, as a caller sends it, to one row of numbers. This runs on every prediction."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from numbers import Real
from typing import NamedTuple

import numpy as np

from concilium.arrays import Floats
from concilium.errors import InvalidInput
from concilium.tables.columns.spelling import fold, listing, nearest
from concilium.tables.files.limits import MAX_CATEGORY_CHARACTERS
from concilium.tables.schema import Feature, Notice

# Trees compare in single precision, where anything larger is infinite.
LARGEST = 1e38


_BOUND = re.compile(
    r"\s*(?:(>=?|≥)|<=?|≤)\s*([-+]?(?:[0-9]{1,40}(?:\.[0-9]{0,40})?|\.[0-9]{1,40})(?:[eE][-+]?[0-9]{1,3})?)\s*"
)
_TAIL_ROWS = 10
_FALSE_ALARMS = 0.012  # The share of ordinary cases that may have a value named as unusual.
_WIDEST_RATIO = 1.65  # Between a positive range's end and that of the usual values.


class Bound(NamedTuple):
    """The least or the greatest that a value can be. The other end is NaN."""

    low: float
    high: float

    @property
    def limit(self) -> float:
        return self.high if math.isnan(self.low) else self.low


class Case(NamedTuple):
    """In `row` a category is its index in `Feature.categories`, and NaN is missing.

    `bounds` has the places of the values that are only known to lie beyond what `row` holds.
    """

    row: list[float]
    notices: Sequence[Notice]
    bounds: Sequence[tuple[int, Bound]] = ()


def read_bound(text: str) -> Bound | None:
    """From text such as `>700` or `<= 0.5`."""
    found = _BOUND.fullmatch(text)
    if found is None:
        return None
    return Bound(float(found[2]), math.nan) if found[1] else Bound(math.nan, float(found[2]))


class CaseEncoder:
    """`unused` names the training file's other columns, which a case may hold to no effect."""

    def __init__(self, features: Sequence[Feature], unused: Iterable[str] = ()) -> None:
        fields = [
            _CategoryField(feature)
            if feature.type == "category"
            else _BinaryField(feature)
            if feature.binary
            else _NumberField(feature)
            for feature in features
        ]
        self._plan = [(field.name, field.low, field.high, field) for field in fields]
        self._names = [feature.name for feature in features]
        self._known = dict.fromkeys([*self._names, *unused])

    def encode(self, values: Mapping[str, object], may_be_empty: bool = False) -> Case:
        """Every feature by name. A case with no value at all is taken for a mistake by default."""
        if len(values) != len(self._plan) and not values.keys() <= self._known.keys():
            raise self._wrong_keys(values)
        row: list[float] = []
        notices: list[Notice] = []
        bounds: list[tuple[int, Bound]] = []
        try:
            for name, low, high, field in self._plan:
                value = values[name]
                if type(value) is float and low <= value <= high:
                    row.append(value)
                elif type(value) is int and low <= value <= high:
                    row.append(float(value))
                elif isinstance(coded := field.encode(value, notices), Bound):
                    bounds.append((len(row), coded))
                    row.append(coded.limit)
                else:
                    row.append(coded)
        except KeyError:
            raise self._wrong_keys(values) from None
        if notices and not may_be_empty and all(map(math.isnan, row)):
            raise InvalidInput("Every feature is null: give at least one value.", field="features")
        return Case(row, notices, bounds)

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

    def encode(self, value: object, notices: list[Notice]) -> float | Bound:
        if value is None or (self._missing_codes and code_key(value) in self._missing_codes):
            notices.append(self._missing)
            return math.nan
        return self._present(value, notices)

    def _present(self, value: object, notices: list[Notice]) -> float | Bound:
        raise NotImplementedError

    def _refusal(self) -> InvalidInput:
        return InvalidInput(f"'{self.name}' accepts {self._accepts}, or null.", field=self.name)


class _NumberField(_Field):
    def __init__(self, feature: Feature) -> None:
        super().__init__(feature, describe_limits(feature))
        self._lowest, self._highest = accepted_range(feature)
        self._usual, self._censored = usual_range(feature), feature.censored
        self._beyond = Notice(
            feature=self.name,
            code="bounded",
            message=f"'{self.name}' is only known to lie beyond a limit.",
        )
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

    def _present(self, value: object, notices: list[Notice]) -> float | Bound:
        if isinstance(value, str) and (bound := read_bound(value)):
            return self._bounded(bound, notices)
        number = _finite(value)
        if number is None or not self._lowest <= number <= self._highest:
            raise self._refusal()
        if not self._usual[0] <= number <= self._usual[1]:
            notices.append(self._far)
        return number

    def _bounded(self, bound: Bound, notices: list[Notice]) -> float | Bound:
        if self._censored:
            return self.encode(bound.limit if self._censored == "limit" else None, notices)
        if bound.low > self._highest or bound.high < self._lowest or abs(bound.limit) > LARGEST:
            raise self._refusal()
        notices.append(self._beyond)
        if bound.low > self._usual[1] or bound.high < self._usual[0]:
            notices.append(self._far)
        return bound


class _BinaryField(_Field):
    def __init__(self, feature: Feature) -> None:
        super().__init__(feature, "0 or 1 (false or true)")

    def _present(self, value: object, notices: list[Notice]) -> float:
        if not isinstance(value, Real | np.bool_) or value not in (0, 1):
            raise self._refusal()
        return float(value)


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
    """A value outside it is probably a slip, or in another unit.

    A model has it from `with_scales`. Otherwise it is half the range beyond each end, and no less
    than a fifth of a positive minimum.
    """
    if feature.usual:
        return feature.usual
    if feature.min is None or feature.max is None:
        return -LARGEST, LARGEST
    margin = (feature.max - feature.min) / 2
    floor = feature.min / 5 if feature.min >= 0 else -math.inf
    return max(feature.min - margin, floor), feature.max + margin


def with_scales(features: Sequence[Feature], X: Floats) -> list[Feature]:
    """The features, with what these rows show of each number: `binary`, or its `usual` range."""
    columns = {
        j: np.sort(X[~np.isnan(X[:, j]), j]) for j, f in enumerate(features) if f.type == "number"
    }
    binary = {j for j, seen in columns.items() if set(np.unique(seen)[:3]) == {0, 1}}
    facts: dict[int, dict[str, object]] = {j: {"binary": True} for j in binary}
    for j, seen in columns.items():
        if j not in binary and len(seen) > 1 and seen[0] < seen[-1]:
            facts[j] = {"usual": _usual(seen, len(columns) - len(binary))}
    return [feature.model_copy(update=facts.get(j)) for j, feature in enumerate(features)]


def _usual(ordered: Floats, n_numbers: int) -> tuple[float, float]:
    """The range, widened at each end by as much as that tail's own length calls for.

    A new value passes an end once in n rows, and by an amount that is about exponential: on a
    logarithmic scale, for a positive measurement. The margin spends `_FALSE_ALARMS` on all ends.
    """
    k = min(_TAIL_ROWS, len(ordered) // 4 + 1)
    lengths = max(math.log(2 * n_numbers / (len(ordered) * _FALSE_ALARMS)), 0.5)
    low, high, least = float(ordered[0]), float(ordered[-1]), float(np.ptp(ordered)) / 20

    def beyond(tail: Floats) -> float:
        """`tail` runs outward, to the end of the range."""
        if low < 0 or tail.min() == 0:
            return float(tail[-1] + lengths * (tail[1:] - tail[0]).mean())
        ratio = math.exp(min(lengths * np.log(tail[1:] / tail[0]).mean(), 50))
        return float(tail[-1] * np.clip(ratio, 1 / _WIDEST_RATIO, _WIDEST_RATIO))

    # Values may pile up at an end, as where ages are capped, which leaves the tail no length.
    lowest = low - least if low < 0 else max(low - least, low / 1.1)
    lowest = min(beyond(ordered[k::-1]), lowest) if low else 0.0
    return lowest, max(beyond(ordered[-k - 1 :]), high + least)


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

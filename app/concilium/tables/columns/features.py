"""From a table's columns of text to features and their values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from concilium.arrays import Floats
from concilium.errors import TooLarge
from concilium.tables.cases import accepted_range, describe_limits
from concilium.tables.columns.dates import CALENDAR, days_of
from concilium.tables.columns.numerals import Mark, numbers_of
from concilium.tables.columns.spelling import merge_spellings
from concilium.tables.columns.types import not_numbers
from concilium.tables.faults import Faults
from concilium.tables.files import limits
from concilium.tables.files.table import Column
from concilium.tables.schema import ColumnOptions, Feature, ReadOptions


@dataclass(frozen=True)
class CodedColumn:
    """A feature with its distinct values in ascending order and each row's place among them.

    Where a row has no value its place is -1.
    """

    feature: Feature
    levels: Floats
    places: NDArray[np.int32]

    @property
    def values(self) -> Floats:
        """Each row's value; NaN where it has none."""
        values: Floats = np.append(self.levels, np.nan)[self.places]
        return values

    @classmethod
    def of(cls, feature: Feature, values: Floats, index: NDArray[Any] | None = None) -> Self:
        """From each row's value, or from each distinct text's and the `index` of every row."""
        known, places = ~np.isnan(values), np.full(len(values), -1, dtype=np.int32)
        levels, places[known] = np.unique(values[known], return_inverse=True)
        return cls(feature, levels, places if index is None else places[index])


def code_column(
    column: Column, options: ColumnOptions, read: ReadOptions, faults: Faults
) -> CodedColumn:
    """By the `type` and the decimal mark in the options. A cell at fault is noted, and missing."""
    described = {
        "name": column.name,
        "missing": len(column.index) - column.filled,
        **options.model_dump(exclude_defaults=True, exclude={"not_missing"}),
    }
    if options.type == "category":
        categories, by_text = _categories(column, options.case_sensitive)
        return CodedColumn.of(Feature(**described, categories=categories), by_text, column.index)
    if options.unit == CALENDAR:
        by_text = days_of(column, read.date_order)
    else:
        by_text = _numbers(column, Feature(**described), read.decimal or ".", faults)
    known = by_text[~np.isnan(by_text)]
    span = {"min": known.min(), "max": known.max()} if len(known) else {}
    return CodedColumn.of(Feature(**described, **span), by_text, column.index)


def _categories(column: Column, case_sensitive: bool) -> tuple[list[str], Floats]:
    """The categories, and the index among them of each of the column's texts."""
    # Spellings are merged one by one, so a hopeless column is refused before that.
    _check_categories(column, column.distinct // 4)
    counts = column.counts[column.present].tolist()
    categories, places = merge_spellings(column.short_texts(), counts, case_sensitive)
    _check_categories(column, len(categories))
    by_text = np.full(len(column.present), np.nan)
    by_text[column.present] = places
    return categories, by_text


def _check_categories(column: Column, count: int) -> None:
    if count > limits.MAX_CATEGORIES:
        raise TooLarge(
            f"'{column.name}' has more than {limits.MAX_CATEGORIES:,} categories, which is the "
            "limit. Group them, or name the column in `ignore` or as `patient`.",
            column=column.name,
            option="ignore",
        )


def _numbers(column: Column, feature: Feature, mark: Mark, faults: Faults) -> Floats:
    numbers = numbers_of(column, mark)
    if (unread := column.present & ~column.cells.numeric).any():
        faults += not_numbers(column, unread)
    if (stray := column.present & np.isnan(numbers) & ~unread).any():
        problem = "a decimal comma, where the decimal mark is a point"
        faults.append(
            column.fault(stray, problem, 'Correct it, or set `decimal` to ",".', "decimal")
        )
    low, high = accepted_range(feature)
    if (outside := (numbers < low) | (numbers > high)).any():
        option = f"columns.{column.name}"
        problem = f"outside the declared limits, which allow {describe_limits(feature)}"
        remedy = f"Correct it, widen `{option}.limits`, or list it in `{option}.missing_values`."
        faults.append(column.fault(outside, problem, remedy, f"{option}.limits"))
    return np.where(outside, np.nan, numbers)


def matrix(columns: Sequence[CodedColumn], rows: int) -> Floats:
    """(rows, columns), as `Dataset.X` is coded."""
    X = np.empty((len(columns), rows))
    for values, column in zip(X, columns, strict=True):
        values[:] = column.values
    return np.ascontiguousarray(X.T)

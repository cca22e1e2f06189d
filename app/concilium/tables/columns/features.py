"""From a table's columns of text to features and their values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from concilium.arrays import Floats
from concilium.errors import TooLarge
from concilium.tables.cases import accepted_range, describe_limits
from concilium.tables.columns.dates import CALENDAR, days_of
from concilium.tables.columns.numerals import Mark, numbers_of
from concilium.tables.columns.spelling import merge_spellings
from concilium.tables.columns.types import not_numbers
from concilium.tables.files import limits
from concilium.tables.files.table import Column
from concilium.tables.schema import ColumnOptions, Feature, FeatureType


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
        values: Floats = np.append(self.levels, np.nan)[self.places]
        return values


def code_column(
    column: Column, kind: FeatureType, options: ColumnOptions, mark: Mark
) -> CodedColumn:
    described = {
        "name": column.name,
        "type": kind,
        "missing": len(column.index) - column.filled,
        **options.model_dump(exclude_defaults=True, exclude={"type"}),
    }
    if kind == "category":
        categories, by_text = _categories(column, options.case_sensitive)
        feature = Feature(**described, categories=categories)
    else:
        by_text = days_of(column) if options.unit == CALENDAR else numbers_of(column, mark)
        _check_numbers(column, by_text, Feature(**described))
        known = by_text[column.present]
        span = {"min": known.min(), "max": known.max()} if len(known) else {}
        feature = Feature(**described, **span)
    places = np.full(len(by_text), -1, dtype=np.int32)
    levels, places[column.present] = np.unique(by_text[column.present], return_inverse=True)
    return CodedColumn(feature, levels, places[column.index])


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


def _check_numbers(column: Column, numbers: Floats, feature: Feature) -> None:
    if (unread := column.present & np.isnan(numbers)).any():
        raise not_numbers(column, unread)
    low, high = accepted_range(feature)
    if (outside := (numbers < low) | (numbers > high)).any():
        option = f"columns.{column.name}"
        raise column.fault(
            outside,
            f"outside the declared limits, which allow {describe_limits(feature)}",
            f"Correct it, widen `{option}.limits`, or list it in `{option}.missing_values`.",
            f"{option}.limits",
        )


def matrix(columns: Sequence[CodedColumn], rows: int) -> Floats:
    X = np.empty((len(columns), rows))
    for values, column in zip(X, columns, strict=True):
        values[:] = column.values
    return np.ascontiguousarray(X.T)

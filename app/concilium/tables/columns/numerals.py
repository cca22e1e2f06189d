"""Columns of text to numbers, with no guess where a cell could mean two things."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import polars as pl

from concilium.arrays import Bools, Floats
from concilium.tables.columns.cells import COMPARATOR, SIGNED, Cells, Kind
from concilium.tables.faults import Faults
from concilium.tables.files.table import Column
from concilium.tables.schema import ColumnOptions, Feature

Mark = Literal[".", ","]

_WORDS = (Kind.WORD, Kind.CODE)
_ASCII_SIGNS = {"≤": "<=", "≦": "<=", "≥": ">=", "≧": ">=", "\uff1c": "<", "\uff1e": ">"}


def as_declared(column: Column, declared: ColumnOptions | Feature) -> Column:
    """With the declared unit, codes for missing and rule for censored results applied."""
    if declared.unit and declared.type != "category" and column.of_kind(*_WORDS).any():
        bare = Cells.parse(column.cells.text.str.strip_suffix(declared.unit))
        column = _amended(column, bare, bare.numeric | (bare.kind == Kind.CENSORED))
    if isinstance(declared, Feature):
        column = column.keeping(declared.categories or ())
        column = with_negatives(column) if (declared.min or 0) < 0 else column
    else:
        column = column.keeping(declared.not_missing)
    column = column.without(declared.missing_values or ())
    if declared.censored == "missing":
        return replace(column, present=column.present & ~column.of_kind(Kind.CENSORED))
    return without_comparators(column) if declared.censored == "limit" else column


def without_comparators(column: Column) -> Column:
    """With `<0.3` read as 0.3."""
    if not (censored := column.of_kind(Kind.CENSORED)).any():
        return column
    return _amended(column, Cells.parse(column.cells.text.str.replace(COMPARATOR, "")), censored)


def comparators(column: Column) -> pl.Series:
    """For each distinct text, the <, >, <= or >= that it starts with."""
    return column.cells.text.str.extract(COMPARATOR).replace(_ASCII_SIGNS)


def with_negatives(column: Column) -> Column:
    """With `(4.8)` and `4.8-` read as -4.8."""
    if not (signed := column.of_kind(Kind.SIGNED)).any():
        return column
    return _amended(column, Cells.parse(column.cells.text.str.replace(SIGNED, "-${1}${2}")), signed)


def writes_negatives_so(column: Column) -> bool:
    """Whether brackets or a trailing minus are this column's sign.

    They may also mark an estimate among other results, or a grade such as 4- beside 4+.
    """
    signed = column.of_kind(Kind.SIGNED)
    if column.rows_with(signed) < max(2, column.filled / 50):
        return False
    others = column.present & ((column.cells.point < 0) | column.cells.matching(r"\+$"))
    return not others.any() and not column.cells.matching(r"^\(?[0-5][-)]$")[signed].all()


def _amended(column: Column, other: Cells, texts: Bools) -> Column:
    own = column.cells
    texts = texts & ~own.numeric
    cells = Cells(
        other.text.zip_with(pl.Series(texts), own.text),
        np.where(texts, other.kind, own.kind),
        np.where(texts, other.point, own.point),
        np.where(texts, other.comma, own.comma),
    )
    return replace(column, cells=cells)


def decimal_mark(columns: Sequence[Column], delimiter: str | None) -> Mark:
    """The mark that the file's number columns show, if they leave no doubt."""
    points = any(_only(column, ".").any() for column in columns)
    commas = any(_only(column, ",").any() for column in columns)
    mark: Mark = "," if commas and not points else "."
    # Semicolons are the habit of places where a point separates thousands.
    trusted = mark if points or commas or delimiter != ";" else None
    faults = Faults()
    for column in columns:
        if points and (stray := _only(column, ",")).any():
            problem = "a decimal comma, in a file that has decimal points too"
            remedy = 'Correct it, set `decimal` to "," to accept both, or make it a category.'
            faults.append(column.fault(stray, problem, remedy, "decimal"))
        elif (doubtful := _doubtful(column, trusted, points and not commas)).any():
            problem = "the mark in this number could separate thousands or decimals"
            remedy = 'Set `decimal` to the file\'s decimal mark, "." or ",".'
            faults.append(column.fault(doubtful, problem, remedy, "decimal"))
    faults.refuse()
    return mark


def _doubtful(column: Column, trusted: Mark | None, only_points: bool) -> Bools:
    """The texts such as 1.234 and 1,234 that the rest of the file does not settle."""
    point, comma = np.abs(column.cells.point), np.abs(column.cells.comma)
    with_point, with_comma = column.present & (point < comma), column.present & (comma < point)
    if trusted != ".":
        return with_point if trusted else with_point | with_comma
    # Among small numbers only, 1,234 is more likely a slip for 1.234.
    others = point[column.present & column.cells.numeric & ~with_comma]
    return with_comma & (not only_points or (len(others) > 0 and others.max() < 100))


def numbers_of(column: Column, mark: Mark) -> Floats:
    """For each distinct text; NaN where it is missing or no number."""
    cells = column.cells
    values = (
        cells.point if mark == "." else np.where(np.isnan(cells.comma), cells.point, cells.comma)
    )
    return np.where(column.present, values, np.nan)


def _only(column: Column, mark: Mark) -> Bools:
    other = column.cells.comma if mark == "." else column.cells.point
    return column.present & column.cells.numeric & np.isnan(other)

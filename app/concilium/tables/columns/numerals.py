"""Columns of text to numbers, with no guess where a cell could mean two things."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import polars as pl

from concilium.arrays import Bools, Floats
from concilium.tables.columns.cells import COMPARATOR, Cells, Kind
from concilium.tables.files.table import Column
from concilium.tables.schema import ColumnOptions, Feature

Mark = Literal[".", ","]


def as_declared(column: Column, declared: ColumnOptions | Feature) -> Column:
    """With the declared unit, codes for missing and rule for censored results applied."""
    if declared.unit and declared.type != "category" and column.of_kind(*_WORDS).any():
        bare = Cells.parse(column.cells.text.str.strip_suffix(declared.unit))
        column = _amended(column, bare, bare.numeric | (bare.kind == Kind.CENSORED))
    column = column.without(declared.missing_values or ())
    censored = column.of_kind(Kind.CENSORED)
    if declared.censored == "missing":
        return replace(column, present=column.present & ~censored)
    if declared.censored == "limit":
        return _amended(
            column, Cells.parse(column.cells.text.str.replace(COMPARATOR, "")), censored
        )
    return column


_WORDS = (Kind.WORD, Kind.CODE)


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
    for column in columns:
        if points and _only(column, ",").any():
            raise column.fault(
                _only(column, ","),
                "a decimal comma, in a file that has decimal points too",
                'Correct it, set `decimal` to "," to accept both, or make the column a category.',
                "decimal",
            )
        # Semicolons are the habit of places where a point separates thousands.
        trusted = mark if points or commas or delimiter != ";" else None
        doubtful = _either(column)
        if trusted and doubtful.any():
            doubtful &= ~column.cells.text.str.contains(trusted, literal=True).to_numpy()
        if doubtful.any():
            raise column.fault(
                doubtful,
                "the mark in this number could separate thousands or decimals",
                'Set `decimal` to the file\'s decimal mark, "." or ",".',
                "decimal",
            )
    return mark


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


def _either(column: Column) -> Bools:
    return column.present & (np.abs(column.cells.point - column.cells.comma) > 0)

"""A blood pressure written as 128/82, which is two features."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from concilium.tables.columns.cells import PAIR, Cells, Kind
from concilium.tables.files.table import Column

_SYSTOLIC, _DIASTOLIC = "_systolic", "_diastolic"


def halves(name: str) -> tuple[str, str]:
    """The names of the features that a column of pressures gives."""
    return name + _SYSTOLIC, name + _DIASTOLIC


def sources_of(features: Iterable[str]) -> list[str]:
    """The names of the columns that some of these features could be halves of."""
    ends = (_SYSTOLIC, _DIASTOLIC)
    return list(dict.fromkeys(name.rpartition("_")[0] for name in features if name.endswith(ends)))


def holds_pressures(column: Column) -> bool:
    """Other pairs, such as an acuity of 20/40 or Apgar scores of 8/9, have other values."""
    pairs = column.of_kind(Kind.PAIR)
    if pairs.sum() <= column.distinct / 2:
        return False
    upper, lower = (half(column, name).cells.point[pairs] for name in halves(column.name))
    plausible = (upper > lower) & (upper >= 50) & (upper <= 300) & (lower >= 20) & (lower <= 200)
    return bool(np.average(plausible, weights=column.counts[pairs]) >= 0.8)


def half(column: Column, name: str) -> Column:
    """The half that `name` says. What is no pair is left for the check of numbers to refuse."""
    side = "${1}" if name.endswith(_SYSTOLIC) else "${2}"
    text = column.cells.text
    # A lone number does not say which of the two it is.
    text = text.zip_with(pl.Series(~column.cells.numeric), text + "/")
    text = text.str.replace(PAIR, side).str.replace(r"^0+(\d)", "${1}")
    text = text.set(pl.Series(~column.present), "")
    return replace(column, name=name, cells=Cells.parse(text))

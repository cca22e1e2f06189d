"""Values that may stand for "not measured", and words for it that may be values."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from concilium.arrays import Floats, Ints
from concilium.errors import InvalidInput
from concilium.tables.columns.cells import Cells, Kind
from concilium.tables.columns.features import CodedColumn
from concilium.tables.columns.spelling import counted, listing, match_names
from concilium.tables.files.table import Column, Table
from concilium.tables.schema import ColumnOptions, DatasetOptions, Notice

_HIGH_CODE = re.compile(r"9|77+|88+|9+9(\.9+)?|99+[678]")
_LOW_CODE = re.compile(r"-([1-9]|77+|88+|9+9(\.9+)?|99+[678])")


def check_codes(column: Column, coded: CodedColumn, options: ColumnOptions) -> Iterator[Notice]:
    """Refuses a code that is repeated and far from every real value; warns of a doubtful one."""
    if coded.feature.type == "category":
        yield from _perhaps_a_category(column, coded)
        return
    levels = coded.levels
    if len(levels) < 3:
        return
    rows = np.bincount(coded.places[coded.places >= 0], minlength=len(levels))
    found = _suspects(levels, rows)
    if found and options.not_missing:
        real = Cells.parse(pl.Series(options.not_missing)).point
        found = {at: sure for at, sure in found.items() if levels[at] not in real}
    if not found:
        return
    option = f"columns.{column.name}"
    listed = " and ".join(
        f"{levels[at]:.10g} in {counted(rows[at], 'row')}" for at in sorted(found)
    )
    message = (
        f"'{column.name}' is {listed}, far from its other values. If that stands for 'not "
        f"measured', list it in `{option}.missing_values`; if not, in `{option}.not_missing`."
    )
    if sure := [at for at in found if found[at]]:
        row = int(column.row_numbers[np.isin(coded.places, sure)][0])
        raise InvalidInput(message, row=row, column=column.name, option=f"{option}.missing_values")
    yield Notice(feature=column.name, code="missing_code", message=message)


def codes_not_found(table: Table, options: DatasetOptions) -> Iterator[Notice]:
    """A declared code that no cell holds may be misspelt, and the real one still a value."""
    for name, own in match_names(options.columns, table.places).items():
        codes = options.columns[name].missing_values
        if codes and (absent := table.column(own).lacks(codes)):
            message = f"No cell of '{own}' is {listing(absent)}, which `missing_values` lists."
            yield Notice(feature=own, code="code_not_found", message=message)


def _suspects(levels: Floats, rows: Ints) -> dict[int, bool]:
    """The places of the likely codes among the levels, and whether each is beyond fair doubt.

    Several codes may stand side by side, as 998 and 999 do. Two values at least are real.
    """
    highs = _high_codes(levels, rows)
    levels = levels[: len(levels) - len(highs)]
    zero = {0: False} if _is_zero_code(levels, rows[0] / rows.sum()) else {}
    return highs | (_low_codes(levels, rows) or zero)


def _high_codes(levels: Floats, rows: Ints) -> dict[int, bool]:
    for first in range(len(levels) - _run(levels[:1:-1], _HIGH_CODE), len(levels)):
        code, real = levels[first], levels[:first]
        repeated, large = rows[first:].sum() > 1, code >= 777
        if code > (2 if code == 9 else 1.4) * real[-1] > 0 and (repeated or large):
            # A long tail has wide gaps of its own, and may well end in 9 or 99.
            far = large or code - real[-1] > 2 * np.diff(real).max()
            return dict.fromkeys(range(first, len(levels)), repeated and far)
    return {}


def _low_codes(levels: Floats, rows: Ints) -> dict[int, bool]:
    for count in range(_run(levels[:-2], _LOW_CODE), 0, -1):
        code, real = levels[count - 1], levels[count:]
        gap = real[0] - code
        if real[0] < 0:
            far = code <= -77 and gap > real[-1] - real[0]
        else:  # Whole numbers that run on below zero may be a scale.
            far = gap > 1 or (len(real) > 2 and (real % 1).any())
        if far or (code == levels[0] == -1 and real[0] >= 0 and len(real) > 4):
            return dict.fromkeys(range(count), far and rows[:count].sum() > 1)
    return {}


def _run(levels: Floats, code: re.Pattern[str]) -> int:
    """How many of the first few levels are written like codes."""
    alike = [bool(code.fullmatch(f"{level:.10g}")) for level in levels[:4]]
    return [*alike, False].index(False)


def _is_zero_code(levels: Floats, share: float) -> bool:
    if levels[0] != 0 or len(levels) <= 15 or share > 0.5:
        return False
    middle = len(levels) // 2
    step = (levels[middle] - levels[1]) / (middle - 1)
    # Zero is an honest end for a rate or a count, whose values run right down to it.
    return bool(levels[1] > 4.5 * step and levels[1] >= min(5, levels[middle] / 4))


def _perhaps_a_category(column: Column, coded: CodedColumn) -> Iterator[Notice]:
    """NA among EU and AS, or beside empty cells, is unlikely to be the file's word for a gap."""
    if not (words := ~column.present & (column.cells.kind == Kind.MISSING)).any():
        return
    words &= column.cells.matching(r"(?i)^(na|n/a|nan|null)$")
    alike = all(re.fullmatch("[A-Za-z]{2}", name) for name in coded.feature.categories or ())
    if words.any() and (alike or (column.cells.kind == Kind.BLANK).any()):
        word = column.cells.text.filter(words)[0]
        yield Notice(
            feature=column.name,
            code="read_as_missing",
            message=f"'{column.name}' is {word} in {counted(column.rows_with(words), 'row')}, "
            f"read as missing. If it is a value, list it in `columns.{column.name}.not_missing`.",
        )

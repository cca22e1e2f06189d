"""The rows below the header, checked for shape and gathered into arrays."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from concilium.arrays import Ints
from concilium.errors import InvalidInput
from concilium.tables.columns.cells import Cells
from concilium.tables.columns.spelling import tidy
from concilium.tables.faults import Faults, other_rows
from concilium.tables.files import limits
from concilium.tables.files.delimited import Row, Text
from concilium.tables.schema import ReadOptions

# Python's strings take several times the room of a Series, so they are handed over in batches.
_BATCH_CELLS = 50_000
# Adjacent columns are parsed together: few calls for a wide table, little memory for a long one.
_BLOCK_CELLS = 500_000

NO_ROWS = "The file has a header and no rows."
# By the option that settles it, what is wrong with a row and what to do.
_SHAPES = {
    "pad_rows": (
        "has fewer cells than the header's {}",
        "Set `pad_rows` if the last cells are missing values, or list it in `skip_rows`.",
    ),
    "delimiter": (
        "has more cells than the header's {}",
        "Give every column a heading, put quotation marks around cells that hold the delimiter, "
        "or set `delimiter`.",
    ),
    "skip_rows": ("repeats the header", "Delete it, or list it in `skip_rows`."),
}


class Body(NamedTuple):
    """`places` is (columns, rows): each cell's place among its column's `cells`."""

    cells: list[Cells]
    places: NDArray[np.uint32]
    row_numbers: Ints


def read_body(text: Text, header: Row, options: ReadOptions, faults: Faults) -> Body:
    """Rows of the wrong shape are noted in `faults`, and left out."""
    width = len(header.cells)
    numbers: list[int] = []
    batches: list[pl.Series] = []
    cells: list[str] = []
    for number, row in _even_rows(text, header, options, faults):
        numbers.append(number)
        cells += row
        if len(cells) >= _BATCH_CELLS:
            check_size(len(numbers), width)
            batches.append(pl.Series(cells, dtype=pl.String))
            cells = []
    check_size(len(numbers), width)
    if not numbers:
        faults.refuse()
        raise InvalidInput(NO_ROWS)
    flat = pl.concat([*batches, pl.Series(cells, dtype=pl.String)], rechunk=True)
    del batches
    starts = np.arange(0, len(flat), width, dtype=np.uint32)

    def block(columns: range) -> pl.Series:
        return flat.gather((np.array(columns, dtype=np.uint32)[:, None] + starts).ravel())

    return Body(*by_column(block, width, len(numbers)), np.array(numbers, dtype=np.int64))


def by_column(
    block_of: Callable[[range], pl.Series], width: int, rows: int
) -> tuple[list[Cells], NDArray[np.uint32]]:
    """The cells and places of `Body`. `block_of` gives some columns' texts, one after another."""
    cells, places = list[Cells](), np.empty((width, rows), dtype=np.uint32)
    together = max(1, _BLOCK_CELLS // max(rows, 1))
    for first in range(0, width, together):
        columns = range(first, min(first + together, width))
        block = block_of(columns)
        texts = block.unique()
        found = block.replace_strict(texts, np.arange(len(texts), dtype=np.uint32))
        places[columns] = found.to_numpy().reshape(len(columns), rows)
        cells += [Cells.parse(texts)] * len(columns)
    return cells, places


def check_size(rows: int, width: int) -> None:
    """Refuses a table that is past the limits."""
    limits.check_limit(rows, limits.MAX_ROWS, "rows")
    limits.check_limit(rows * width, limits.MAX_CELLS, "cells")


def _even_rows(text: Text, header: Row, options: ReadOptions, faults: Faults) -> Iterator[Row]:
    """Each as wide as the header. A cell too many or too few would shift those after it."""
    width, skipped = len(header.cells), set(options.skip_rows)
    widths = Counter(len(row.cells) for row in text.head() if row.number > header.number)
    usual = max(widths, key=lambda size: (widths[size], size == width), default=width)
    named = max((at + 1 for at, name in enumerate(header.cells) if tidy(name)), default=0)
    wrong: dict[str, list[int]] = defaultdict(list)
    for row in text.rows():
        if row.number <= header.number or row.number in skipped:
            continue
        size = len(row.cells)
        if size == width and row.cells != header.cells:
            yield row
        elif size == width:
            wrong["skip_rows"].append(row.number)
        elif not tidy("".join(row.cells)):
            continue
        elif size < width and options.pad_rows:
            yield Row(row.number, row.cells + [""] * (width - size))
        # Some programs end the rows, or only the header, with one more delimiter.
        elif size == usual and size >= named and not "".join(row.cells[width:]).strip():
            yield Row(row.number, (row.cells + [""] * width)[:width])
        else:
            wrong["pad_rows" if size < width else "delimiter"].append(row.number)
    for option, rows in wrong.items():
        problem, remedy = _SHAPES[option]
        message = f"Row {rows[0]} {problem.format(width)}{other_rows(rows)}. {remedy}"
        faults.append(InvalidInput(message, row=rows[0], option=option))

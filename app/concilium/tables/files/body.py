"""The rows below the header, checked for shape and gathered into arrays."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from concilium.arrays import Ints
from concilium.errors import InvalidInput
from concilium.tables.columns.cells import Cells
from concilium.tables.columns.spelling import counted, tidy
from concilium.tables.files import limits
from concilium.tables.files.delimited import Row, Text
from concilium.tables.schema import ReadOptions

# Python's strings take several times the room of a Series, so they are handed over in batches.
_BATCH_CELLS = 50_000
# Adjacent columns are parsed together: few calls for a wide table, little memory for a long one.
_BLOCK_CELLS = 500_000

NO_ROWS = "The file has a header and no rows."


class Body(NamedTuple):
    """`places` is (columns, rows): each cell's place among its column's `cells`."""

    cells: list[Cells]
    places: NDArray[np.uint32]
    row_numbers: Ints


def read_body(text: Text, header: Row, options: ReadOptions) -> Body:
    width = len(header.cells)
    numbers: list[int] = []
    batches: list[pl.Series] = []
    cells: list[str] = []
    for number, row in _even_rows(text, header, options):
        numbers.append(number)
        cells += row
        if len(cells) >= _BATCH_CELLS:
            _check_size(len(numbers), width)
            batches.append(pl.Series(cells, dtype=pl.String))
            cells = []
    _check_size(len(numbers), width)
    if not numbers:
        raise InvalidInput(NO_ROWS)
    flat = pl.concat([*batches, pl.Series(cells, dtype=pl.String)], rechunk=True)
    del batches
    return _by_column(flat, width, np.array(numbers, dtype=np.int64))


def _by_column(flat: pl.Series, width: int, numbers: Ints) -> Body:
    body = Body([], np.empty((width, len(numbers)), dtype=np.uint32), numbers)
    starts = np.arange(0, len(flat), width, dtype=np.uint32)
    together = max(1, _BLOCK_CELLS // len(numbers))
    for first in range(0, width, together):
        columns = np.arange(first, min(first + together, width), dtype=np.uint32)
        block = flat.gather((columns[:, None] + starts).ravel())
        texts = block.unique()
        places = block.replace_strict(texts, np.arange(len(texts), dtype=np.uint32))
        body.places[columns] = places.to_numpy().reshape(len(columns), -1)
        body.cells.extend([Cells.parse(texts)] * len(columns))
    return body


def _check_size(rows: int, width: int) -> None:
    limits.check_limit(rows, limits.MAX_ROWS, "rows")
    limits.check_limit(rows * width, limits.MAX_CELLS, "cells")


def _even_rows(text: Text, header: Row, options: ReadOptions) -> Iterator[Row]:
    """Each as wide as the header. A cell too many or too few would shift those after it."""
    width, skipped = len(header.cells), set(options.skip_rows)
    widths = Counter(len(row.cells) for row in text.head() if row.number > header.number)
    usual = max(widths, key=lambda size: (widths[size], size == width), default=width)
    named = max((at + 1 for at, name in enumerate(header.cells) if tidy(name)), default=0)
    for row in text.rows():
        if row.number <= header.number or row.number in skipped:
            continue
        size = len(row.cells)
        if size != width:
            if not tidy("".join(row.cells)):
                continue
            # Some programs end the rows, or only the header, with one more delimiter.
            trailing = size == usual and size >= named and not "".join(row.cells[width:]).strip()
            if not trailing and not (size < width and options.pad_rows):
                raise _uneven(row, width)
            row = Row(row.number, (row.cells + [""] * width)[:width])
        elif row.cells == header.cells:
            raise InvalidInput(
                f"Row {row.number} repeats the header. Delete it, or list it in `skip_rows`.",
                row=row.number,
                option="skip_rows",
            )
        yield row


def _uneven(row: Row, width: int) -> InvalidInput:
    if len(row.cells) < width:
        option = "pad_rows"
        remedy = "Set `pad_rows` if the last cells are missing values, or list it in `skip_rows`."
    else:
        option = "delimiter"
        remedy = "Put quotation marks around cells that hold the delimiter, or set `delimiter`."
    return InvalidInput(
        f"Row {row.number} has {counted(len(row.cells), 'cell')}, and the header {width}. {remedy}",
        row=row.number,
        option=option,
    )

"""A pandas or Polars frame as a table. Neither pandas nor Arrow is imported."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from concilium.arrays import Floats
from concilium.errors import InvalidInput
from concilium.tables.checks.review import FileReading
from concilium.tables.columns.spelling import tidy
from concilium.tables.files import limits
from concilium.tables.files.body import by_column, check_size
from concilium.tables.files.converter import as_text, cell_text
from concilium.tables.files.header import Headings
from concilium.tables.files.table import Table


def is_frame(source: object) -> bool:
    """Whether it is a data frame of pandas or Polars."""
    return isinstance(source, pl.DataFrame) or (
        hasattr(source, "iloc") and hasattr(source, "columns")
    )


class Frame:
    """A frame's columns under the names that a file would give them. Its first row is row 1.

    The named levels of a pandas index are columns too, since they often hold the patient.
    """

    def __init__(self, source: Any) -> None:
        if isinstance(source, pl.DataFrame):
            columns = source.get_columns()
        else:
            levels = [n for n in source.index.names if n is not None and n not in source.columns]
            columns = [source.index.get_level_values(name) for name in levels]
            columns += [column for _, column in source.items()]
        if not columns:
            raise InvalidInput("The frame has no columns.")
        self.rows = len(source)
        self.headings = Headings.of([str(column.name) for column in columns])
        self._columns = dict(zip(self.headings.names, columns, strict=True))

    def numbers(self, name: str) -> Floats | None:
        """A column's values, if it stores them just as reading their text would give them."""
        column = self._columns[name]
        if isinstance(column, pl.Series):
            exact = column.dtype == pl.Float64 or column.dtype.is_integer()
        else:
            exact = column.dtype == np.float64 or column.dtype.kind in "iu"
        return np.asarray(column.to_numpy(), dtype=float) if exact else None

    def table(self, names: Iterable[str]) -> Table:
        """These columns, as if they had been saved and read again."""
        chosen = {name: self._columns[name] for name in names}
        frame = pl.DataFrame(
            [_series(column).alias(str(at)) for at, column in enumerate(chosen.values())]
        )
        texts = as_text(frame.lazy()).collect().fill_null("").get_columns()
        cells, index = by_column(
            lambda block: pl.concat([texts[at] for at in block]), len(texts), self.rows
        )
        labels = {
            name: {(code := tidy(text)): code for text in column.unique()}
            for name, column in zip(chosen, texts, strict=True)
            if str(chosen[name].dtype).lower().startswith(("categor", "enum"))
        }
        places = {name: at for at, name in enumerate(chosen)}
        numbers = np.arange(1, self.rows + 1)
        reading = FileReading(format="frame")
        return Table(places, self.headings, cells, index, numbers, reading, labels=labels)


def read_frame(source: Any) -> Table:
    """All of a frame, within the limits of a file."""
    frame = Frame(source)
    if not frame.rows:
        raise InvalidInput("The frame has no rows.")
    limits.check_limit(len(frame.headings.names), limits.MAX_COLUMNS, "columns")
    check_size(frame.rows, len(frame.headings.names))
    return frame.table(frame.headings.names).filled()


def _series(column: Any) -> pl.Series:
    """Python's own objects are written one by one, and the rest is left to `as_text`."""
    if isinstance(column, pl.Series):
        if column.dtype not in (pl.Object, pl.Binary):
            return column
        cells = column.to_list()
    elif isinstance(column.dtype, np.dtype) and column.dtype.kind in "iufm":
        return pl.Series(column.to_numpy())
    else:
        cells = column.astype(object).where(column.notna(), None).tolist()
    cells = [cell_text(cell) if isinstance(cell, float) else cell for cell in cells]
    return pl.Series(["" if cell is None else str(cell) for cell in cells], dtype=pl.String)

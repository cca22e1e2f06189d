"""A file's cells as text, before any column has a type."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from concilium.arrays import Bools, Ints
from concilium.errors import InvalidInput
from concilium.tables.checks.review import FileReading
from concilium.tables.columns.cells import Cells, Kind
from concilium.tables.columns.spelling import fold, match_names
from concilium.tables.files import limits
from concilium.tables.files.header import no_such_column
from concilium.tables.schema import Notice


@dataclass(frozen=True)
class Column:
    """`cells`, `counts` and `present` describe its distinct texts; `index` is each row's text."""

    name: str
    cells: Cells
    counts: Ints
    present: Bools
    index: NDArray[np.int32]
    row_numbers: Ints

    @property
    def filled(self) -> int:
        return self.rows_with(self.present)

    @property
    def distinct(self) -> int:
        return int(self.present.sum())

    def rows_with(self, texts: Bools) -> int:
        return int(self.counts[texts].sum())

    def of_kind(self, *kinds: Kind) -> Bools:
        return self.present & np.isin(self.cells.kind, kinds, kind="sort")

    def without(self, codes: Sequence[str]) -> Self:
        """With these codes, however they are spelt, read as missing."""
        if not codes:
            return self
        declared = Cells.parse(pl.Series(codes, dtype=pl.String))
        numbers = np.where(np.isnan(declared.point), declared.comma, declared.point)
        own = np.where(np.isnan(self.cells.point), self.cells.comma, self.cells.point)
        plain = self.cells.kind == Kind.NUMBER
        coded = plain & np.isin(own, numbers)
        keys = set(map(fold, codes))
        spelt = ~plain | (np.abs(self.cells.point - self.cells.comma) > 0)
        texts = self.cells.text.filter(spelt)
        coded[spelt] |= np.array([fold(text) in keys for text in texts], dtype=bool)
        return replace(self, present=self.present & ~coded)

    def short_texts(self) -> list[str]:
        """The texts that are present, to be used as categories or labels."""
        texts = self.cells.text.filter(self.present)
        longest = int(texts.str.len_chars().to_numpy().max(initial=0))
        what = f"characters in a category of '{self.name}'"
        limits.check_limit(longest, limits.MAX_CATEGORY_CHARACTERS, what, column=self.name)
        return texts.to_list()

    def fault(self, texts: Bools, problem: str, remedy: str, option: str) -> InvalidInput:
        """An error that points at the first row with one of these texts, without quoting it."""
        rows = self.row_numbers[texts[self.index]]
        others = f" ({len(rows):,} rows in all)" if len(rows) > 1 else ""
        return InvalidInput(
            f"Row {rows[0]}, column '{self.name}': {problem}{others}. {remedy}",
            row=int(rows[0]),
            column=self.name,
            option=option,
        )


@dataclass(frozen=True)
class Table:
    """`index` is (columns, rows), and points into each column's `cells`."""

    places: dict[str, int]
    unnamed: frozenset[str]
    cells: list[Cells]
    index: NDArray[np.uint32]
    row_numbers: Ints
    reading: FileReading
    notices: list[Notice]

    def find(self, names: Sequence[str], option: str) -> list[str]:
        """The file's own spelling of columns that an option names."""
        own = match_names(names, self.places)
        for name in names:
            if name not in own:
                raise no_such_column(name, list(self.places), option)
        return [own[name] for name in names]

    def column(self, name: str) -> Column:
        at = self.places[name]
        used, index, counts = np.unique(self.index[at], return_inverse=True, return_counts=True)
        cells = self.cells[at].take(used.astype(np.int64))
        present = cells.kind > Kind.MISSING
        return Column(name, cells, counts, present, index.astype(np.int32), self.row_numbers)

    def keep(self, rows: Bools) -> Self:
        if rows.all():
            return self
        return replace(self, index=self.index[:, rows], row_numbers=self.row_numbers[rows])

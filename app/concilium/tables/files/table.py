"""A file's cells as text, before any column has a type."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from concilium.arrays import Bools, Ints
from concilium.errors import InvalidInput
from concilium.tables.checks.review import FileReading
from concilium.tables.columns.cells import Cells, Kind
from concilium.tables.columns.spelling import fold, match_names, plain
from concilium.tables.faults import Faults, other_rows
from concilium.tables.files import limits
from concilium.tables.files.body import NO_ROWS
from concilium.tables.files.header import Headings, no_such_column
from concilium.tables.schema import Notice

_MOST_UNKNOWN = 10  # Finding the nearest name to each takes time.


@dataclass(frozen=True)
class Column:
    """`cells`, `counts` and `present` describe its distinct texts; `index` is each row's text.

    `labels` maps the file's codes to the value labels that stand in their place.
    """

    name: str
    cells: Cells
    counts: Ints
    present: Bools
    index: NDArray[np.int32]
    row_numbers: Ints
    labels: Mapping[str, str] = field(default_factory=dict)

    @property
    def filled(self) -> int:
        return self.rows_with(self.present)

    @property
    def distinct(self) -> int:
        """How many different texts stand for a value."""
        return int(self.present.sum())

    def rows_with(self, texts: Bools) -> int:
        """How many rows hold one of these texts."""
        return int(self.counts[texts].sum())

    def of_kind(self, *kinds: Kind) -> Bools:
        """Which texts are values of these kinds."""
        return self.present & np.isin(self.cells.kind, kinds, kind="sort")

    def lacks(self, codes: Sequence[str]) -> list[str]:
        """The codes that no cell holds, however it is spelt."""
        every = replace(self, present=np.ones_like(self.present))
        held = self.cells.text.filter(~every.without(codes).present).to_list()
        cells = Cells.parse(pl.Series([self.labels.get(plain(code), code) for code in codes]))
        asked = replace(self, cells=cells, present=np.ones(len(codes), dtype=bool), labels={})
        return list(compress(codes, asked.without(held).present))

    def keeping(self, words: Sequence[str]) -> Self:
        """With these words read as values, although they usually stand for none."""
        gaps = self.cells.kind == Kind.MISSING
        if not words or not gaps.any():
            return self
        keys = set(map(fold, words))
        gaps[gaps] = [fold(text) in keys for text in self.cells.text.filter(gaps)]
        cells = replace(self.cells, kind=np.where(gaps, Kind.WORD, self.cells.kind))
        return replace(self, cells=cells, present=self.present | gaps)

    def without(self, codes: Sequence[str]) -> Self:
        """With these codes, however they are spelt, read as missing."""
        if not codes:
            return self
        codes = [self.labels.get(plain(code), code) for code in codes]
        declared = Cells.parse(pl.Series(codes, dtype=pl.String))
        numbers = np.where(np.isnan(declared.point), declared.comma, declared.point)
        own = np.where(np.isnan(self.cells.point), self.cells.comma, self.cells.point)
        bare = self.cells.kind == Kind.NUMBER
        coded = bare & np.isin(own, numbers)
        keys = set(map(fold, codes))
        spelt = ~bare | (np.abs(self.cells.point - self.cells.comma) > 0)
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
        """An error that names the rows with one of these texts, without quoting them."""
        rows = self.row_numbers[texts[self.index]]
        return InvalidInput(
            f"Row {rows[0]}, column '{self.name}': {problem}{other_rows(rows.tolist())}. {remedy}",
            row=int(rows[0]),
            column=self.name,
            option=option,
        )


@dataclass(frozen=True)
class Table:
    """`index` is (columns, rows), and points into each column's `cells`.

    `labels` holds, for the columns whose codes the file explains, each code's label.
    """

    places: dict[str, int]
    headings: Headings
    cells: list[Cells]
    index: NDArray[np.uint32]
    row_numbers: Ints
    reading: FileReading
    notices: list[Notice] = field(default_factory=list)
    labels: dict[str, dict[str, str]] = field(default_factory=dict)

    def find(self, names: Sequence[str], option: str) -> list[str]:
        """The file's own spelling of columns that an option names."""
        own, faults = match_names(names, self.places), Faults()
        for name in [name for name in names if name not in own][:_MOST_UNKNOWN]:
            with faults.noting():
                self.headings.check_once([name], option)
                raise no_such_column(name, list(self.places), option)
        faults.refuse()
        return [own[name] for name in names]

    def column(self, name: str, labelled: bool | None = None) -> Column:
        """Value labels replace the codes if `labelled`; by default, if most values have one.

        A measurement may have labels too, for a few codes such as 999.
        """
        at = self.places[name]
        used, index, counts = np.unique(self.index[at], return_inverse=True, return_counts=True)
        cells, labels = self.cells[at].take(used.astype(np.int64)), self.labels.get(name, {})
        if labels and labelled is None:
            values = cells.text.filter(cells.kind > Kind.MISSING)
            labelled = values.is_in(list(labels)).sum() > len(values) / 2
        if labels := labels if labelled else {}:
            cells = Cells.parse(cells.text.replace(labels))
        present = cells.kind > Kind.MISSING
        return Column(
            name, cells, counts, present, index.astype(np.int32), self.row_numbers, labels
        )

    def filled(self) -> Self:
        """Without its empty rows, and the empty columns that have no name."""
        kinds = [own.kind[places] for own, places in zip(self.cells, self.index, strict=True)]
        filled = np.array(kinds) != Kind.BLANK
        if not filled.any():
            raise InvalidInput(NO_ROWS)
        empty = {name for name in self.headings.unnamed if not filled[self.places[name]].any()}
        places = {name: at for name, at in self.places.items() if name not in empty}
        limits.check_limit(len(places), limits.MAX_COLUMNS, "columns")
        return replace(self, places=places).keep(filled.any(axis=0))

    def with_columns(self, derived: Mapping[str, Sequence[Column]]) -> Self:
        """With more columns, each right after the one that it was derived from."""
        places, cells, index = dict[str, int](), list(self.cells), list(self.index)
        for name, at in self.places.items():
            places[name] = at
            for column in derived.get(name, ()):
                places[column.name] = len(cells)
                cells.append(column.cells)
                index.append(column.index.astype(np.uint32))
        return replace(self, places=places, cells=cells, index=np.array(index))

    def keep(self, rows: Bools) -> Self:
        """Only these rows."""
        if rows.all():
            return self
        return replace(self, index=self.index[:, rows], row_numbers=self.row_numbers[rows])

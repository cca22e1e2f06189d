"""A file of cases to score, read as the training file was."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from concilium.errors import InvalidInput
from concilium.tables.checks.review import FileReading
from concilium.tables.columns.numerals import Mark, as_declared, decimal_mark, numbers_of
from concilium.tables.columns.patients import identifiers
from concilium.tables.columns.spelling import listing, match_names, nearest
from concilium.tables.files.reading import read_table
from concilium.tables.files.table import Column, Table
from concilium.tables.schema import Feature, Notice, ReadOptions, Schema


class CaseRow(NamedTuple):
    """`features` is for `CaseEncoder.encode`, which refuses a bad cell for this row alone."""

    row: int
    features: dict[str, object]
    case_id: str | None
    patient_id: str | None


@dataclass(frozen=True)
class CaseFile:
    """Iterate over it for the rows. `extra_columns` played no part."""

    names: list[str]
    cells: NDArray[Any]  # (rows, row number + two identifiers + features)
    extra_columns: list[str]
    read: FileReading
    warnings: list[Notice]

    def __len__(self) -> int:
        return len(self.cells)

    def __iter__(self) -> Iterator[CaseRow]:
        for row in self.cells:
            number, case_id, patient_id, *values = row.tolist()
            yield CaseRow(number, dict(zip(self.names, values, strict=True)), case_id, patient_id)


def read_cases(content: bytes, schema: Schema, read: ReadOptions | None = None) -> CaseFile:
    read = read or ReadOptions()
    names = [feature.name for feature in schema.features]
    table = read_table(content, names, read)
    own = match_names(names, table.places)
    _check_columns(names, own, table)
    columns = [(as_declared(table.column(own[f.name]), f), f) for f in schema.features]
    numbers = [column for column, feature in columns if feature.type == "number"]
    table.reading.decimal = mark = read.decimal or decimal_mark(numbers, table.reading.delimiter)
    case, patient = _named(table, "case_id"), _named(table, schema.patient)
    pattern = schema.patient_pattern if patient else None
    patient = patient or _named(table, "patient_id")
    cells = [
        table.row_numbers.astype(object),
        _identifiers(table, case, None),
        _identifiers(table, patient, pattern),
        *(_values(column, feature, mark) for column, feature in columns),
    ]
    used = {case, patient, *(column.name for column, _ in columns)}
    extra = [name for name in table.places if name not in used]
    return CaseFile(names, np.stack(cells, axis=1), extra, table.reading, table.notices)


def _named(table: Table, name: str | None) -> str | None:
    return match_names([name], table.places).get(name) if name else None


def _check_columns(names: list[str], own: dict[str, str], table: Table) -> None:
    absent = [name for name in names if name not in own]
    if absent:
        spare = sorted(table.places.keys() - own.values())
        hint = f" The nearest name in it is '{nearest(absent[0], spare)}'." if spare else ""
        raise InvalidInput(
            f"The file has no column for {listing(absent)}.{hint} "
            "A feature needs its column even where every cell is empty.",
            column=absent[0],
        )


def _identifiers(table: Table, name: str | None, pattern: str | None) -> NDArray[Any]:
    if name is None:
        return np.full(len(table.row_numbers), None)
    column = table.column(name)
    return np.array(identifiers(column, pattern).to_list(), dtype=object)[column.index]


def _values(column: Column, feature: Feature, mark: Mark) -> NDArray[Any]:
    """Numbers as floats, missing cells as None, and anything else as its text."""
    values = column.cells.text.to_numpy().astype(object)
    if feature.type == "number":
        numbers = numbers_of(column, mark)
        values = np.where(np.isnan(numbers), values, numbers)
    values[~column.present] = None
    return values[column.index]

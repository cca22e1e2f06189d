"""A file or a frame of cases to score, read as the training file was."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from concilium.errors import InvalidInput
from concilium.tables.cases import Case, CaseEncoder, category_codes
from concilium.tables.checks.review import FileReading
from concilium.tables.columns import pressures
from concilium.tables.columns.cells import Kind
from concilium.tables.columns.dates import CALENDAR, days_of, iso_text
from concilium.tables.columns.numerals import (
    Mark,
    as_declared,
    comparators,
    decimal_mark,
    numbers_of,
    without_comparators,
)
from concilium.tables.columns.patients import identifiers
from concilium.tables.columns.spelling import TRUTHS, fold, listing, match_names, name_key, nearest
from concilium.tables.faults import Faults, other_rows
from concilium.tables.files.frames import Frame
from concilium.tables.files.header import Headings
from concilium.tables.files.reading import read_table
from concilium.tables.files.table import Column, Table
from concilium.tables.schema import Feature, Notice, ReadOptions, Schema

# Causes that the encoder, which sees only that a cell is no number or category, cannot name.
_PROBLEMS = {
    Kind.ERROR: "holds a spreadsheet error",
    Kind.SIGNED: "is in brackets or has a minus after it, and was never negative in training",
    Kind.PAIR: "holds two numbers",
}


class CaseRow(NamedTuple):
    """`features` is for `CaseEncoder.encode`, which refuses a bad cell for this row alone."""

    row: int
    features: dict[str, object]
    case_id: str | None
    patient_id: str | None


@dataclass(frozen=True)
class CaseFile:
    """Iterate over it for the rows. `extra_columns` played no part.

    `problems` says by row why it will be refused, where the cause is how the file writes a cell.
    """

    names: list[str]
    cells: NDArray[Any]  # (rows, row number + two identifiers + features and context)
    extra_columns: list[str]
    read: FileReading
    warnings: list[Notice]
    problems: dict[int, str]

    def __len__(self) -> int:
        return len(self.cells)

    def __iter__(self) -> Iterator[CaseRow]:
        for row in self.cells:
            number, case_id, patient_id, *values = row.tolist()
            yield CaseRow(number, dict(zip(self.names, values, strict=True)), case_id, patient_id)


def read_cases(content: bytes, schema: Schema, read: ReadOptions | None = None) -> CaseFile:
    """Refuses what is wrong with the file as a whole, and leaves each cell to the encoder."""
    read = read or ReadOptions()
    names = [feature.name for feature in schema.features]
    table = read_table(content, [*names, *pressures.sources_of(names)], read)
    sources = _sources(names, table.headings, table.places)
    columns = [(_column(table, sources[f.name], f), f) for f in schema.features]
    values, mark = _features(columns, read.decimal, table.reading.delimiter)
    table.reading.decimal = mark
    context = match_names((feature.name for feature in schema.context), table.places)
    warnings = list(table.notices)
    for feature in schema.context:
        if feature.name in context:
            column = _column(table, context[feature.name], feature)
            values[feature.name] = _context(column, feature, mark, read, warnings)
    case, patient = _named(table, "case_id"), _named(table, schema.patient)
    pattern = schema.patient_pattern if patient else None
    patient = patient or _named(table, "patient_id")
    cells = [
        table.row_numbers.astype(object),
        _identifiers(table, case, None),
        _identifiers(table, patient, pattern),
        *values.values(),
    ]
    used = {case, patient, *sources.values(), *context.values()}
    extra = [name for name in table.places if name not in used]
    return CaseFile(
        list(values), np.stack(cells, axis=1), extra, table.reading, warnings, _problems(columns)
    )


def frame_cases(source: Any, schema: Schema, encoder: CaseEncoder) -> list[Case]:
    """One case for each row of a pandas or Polars frame. A refusal names the rows at fault."""
    frame, names = Frame(source), [feature.name for feature in schema.features]
    sources = _sources(names, frame.headings, frame.headings.names)
    columns: dict[str, Any] = {name: frame.numbers(sources[name]) for name in names}
    if texts := [feature for feature in schema.features if columns[feature.name] is None]:
        table = frame.table(sources[feature.name] for feature in texts)
        columns |= _features([(_column(table, sources[f.name], f), f) for f in texts])[0]
    cases: list[Case] = []
    refused: dict[tuple[str, object], list[int]] = {}
    for number, row in enumerate(zip(*columns.values(), strict=True), 1):
        try:
            cases.append(encoder.encode(dict(zip(names, row, strict=True))))
        except InvalidInput as error:
            refused.setdefault((error.message, error.where.get("field")), []).append(number)
    Faults(
        InvalidInput(f"Row {rows[0]}{other_rows(rows)}: {message}", row=rows[0], column=name)
        for (message, name), rows in refused.items()
    ).refuse()
    return cases


def _sources(names: list[str], headings: Headings, columns: Collection[str]) -> dict[str, str]:
    """The column that holds each feature; the two halves of a pressure share one."""
    own = match_names(names, columns)
    for whole, column in match_names(pressures.sources_of(names), columns).items():
        own = dict.fromkeys(pressures.halves(whole), column) | own
    if absent := [name for name in names if name not in own]:
        headings.check_once(absent, "file")
        spare = sorted(set(columns) - set(own.values()))
        hint = f" The nearest name in it is '{nearest(absent[0], spare)}'." if spare else ""
        raise InvalidInput(
            f"The table has no column for {listing(absent)}.{hint} "
            "A feature needs its column even where every cell is empty.",
            column=absent[0],
        )
    return {name: own[name] for name in names}


def _features(
    columns: Sequence[tuple[Column, Feature]],
    mark: Mark | None = None,
    delimiter: str | None = None,
) -> tuple[dict[str, NDArray[Any]], Mark]:
    """Each feature's value in every row, and the decimal mark that they were read with."""
    numbers = [without_comparators(column) for column, f in columns if f.type == "number"]
    mark = mark or decimal_mark(numbers, delimiter)
    return {feature.name: _values(column, feature, mark) for column, feature in columns}, mark


def _problems(columns: Sequence[tuple[Column, Feature]]) -> dict[int, str]:
    problems: dict[int, str] = {}
    for column, feature in columns:
        for kind in _PROBLEMS if feature.type == "number" else [Kind.ERROR]:
            if (texts := column.of_kind(kind)).any():
                rows = column.row_numbers[texts[column.index]].tolist()
                problems |= dict.fromkeys(rows, f"'{feature.name}' {_PROBLEMS[kind]}.")
    return problems


def _column(table: Table, name: str, feature: Feature) -> Column:
    known = category_codes(feature)
    labelled = any(fold(label) in known for label in table.labels.get(name, {}).values())
    column = table.column(name, labelled)
    if name_key(name) != name_key(feature.name):
        column = pressures.half(column.without(feature.missing_values or ()), feature.name)
    return as_declared(column, feature)


def _values(column: Column, feature: Feature, mark: Mark) -> NDArray[Any]:
    """Numbers as floats, missing cells as None, and anything else as a case would state it."""
    values = column.cells.text.to_numpy().astype(object)
    if feature.type == "number":
        numbers = numbers_of(without_comparators(column), mark)
        signs, read = comparators(column), ~np.isnan(numbers)
        for at in np.flatnonzero(~read):
            values[at] = TRUTHS.get(values[at].lower(), values[at])
        values[read] = numbers[read]
        for at in np.flatnonzero(read & column.of_kind(Kind.CENSORED)):
            values[at] = signs[int(at)] + np.format_float_positional(numbers[at], trim="-")
    values[~column.present] = None
    return values[column.index]


def _context(
    column: Column, feature: Feature, mark: Mark, read: ReadOptions, warnings: list[Notice]
) -> NDArray[Any]:
    """Dates that cannot be read are dropped with a warning, since no answer depends on them."""
    if feature.unit != CALENDAR:
        return _values(column, feature, mark)
    try:
        days = days_of(column, read.date_order)
    except InvalidInput as error:
        message = f"No date was kept with these cases. {error.message}"
        warnings.append(Notice(feature=feature.name, code="date", message=message))
        days = np.full(len(column.present), np.nan)
    return np.array(list(map(iso_text, days)), dtype=object)[column.index]


def _named(table: Table, name: str | None) -> str | None:
    if name is None:
        return None
    table.headings.check_once([name], "file")
    return match_names([name], table.places).get(name)


def _identifiers(table: Table, name: str | None, pattern: str | None) -> NDArray[Any]:
    if name is None:
        return np.full(len(table.row_numbers), None)
    column = table.column(name)
    return np.array(identifiers(column, pattern).to_list(), dtype=object)[column.index]

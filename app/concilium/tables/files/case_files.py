"""A file or a frame of cases to score, read as the training file was."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from concilium.arrays import Floats, Ints
from concilium.errors import InvalidInput
from concilium.tables.cases import CaseEncoder, category_codes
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


class CodedFrame(NamedTuple):
    """`X` is coded as in a dataset. `bounds` has a `Bound` for each cell of it, if any is one."""

    X: Floats
    bounds: Floats | None
    notices: list[Notice]


class _Values(NamedTuple):
    """A column's distinct values as a case would state them, and each row's place among them."""

    distinct: NDArray[Any]
    places: NDArray[Any]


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
        *(distinct[index] for distinct, index in values.values()),
    ]
    used = {case, patient, *sources.values(), *context.values()}
    extra = [name for name in table.places if name not in used]
    return CaseFile(
        list(values), np.stack(cells, axis=1), extra, table.reading, warnings, _problems(columns)
    )


def code_frame(source: Any, schema: Schema) -> CodedFrame:
    """A pandas or Polars frame of cases, checked by `CaseEncoder` a column at a time.

    One refusal names every row at fault.
    """
    frame, features = Frame(source), schema.features
    sources = _sources([f.name for f in features], frame.headings, frame.headings.names)
    numbers = {f.name: frame.numbers(sources[f.name]) for f in features}
    read: dict[str, _Values] = {}
    if texts := [feature for feature in features if numbers[feature.name] is None]:
        table = frame.table(sources[feature.name] for feature in texts)
        read = _features([(_column(table, sources[f.name], f), f) for f in texts])[0]
    coder = _FrameCoder(frame.rows, len(features))
    for at, feature in enumerate(features):
        if (stored := numbers[feature.name]) is None:
            coder.encode(at, feature, read[feature.name], np.arange(frame.rows))
        else:
            coder.take(at, feature, stored)
    return coder.result()


class _FrameCoder:
    """Fills in a `CodedFrame` column by column, and gathers the faults."""

    def __init__(self, rows: int, features: int) -> None:
        self._X = np.zeros((rows, features))
        self._bounds: Floats | None = None
        self._notices: dict[Notice, None] = {}
        self._faults = Faults()

    def take(self, at: int, feature: Feature, numbers: Floats) -> None:
        """A measurement within its training range needs no second look."""
        self._X[:, at] = numbers
        plain = np.zeros(len(numbers), dtype=bool)
        if feature.min is not None and feature.max is not None:
            measured = not (feature.binary or feature.missing_values)
            plain = measured & (numbers >= feature.min) & (numbers <= feature.max)
        if len(rows := np.flatnonzero(~plain)):
            distinct, index = np.unique(numbers[rows], return_inverse=True)
            values = distinct.astype(object)
            values[np.isnan(distinct)] = None
            self.encode(at, feature, _Values(values, index), rows)

    def encode(self, at: int, feature: Feature, values: _Values, rows: Ints) -> None:
        """Each distinct value once."""
        encoder, coded = CaseEncoder([feature]), np.zeros(len(values.distinct))
        ends, refused, message = np.full((len(coded), 2), np.nan), [], ""
        for place, value in enumerate(values.distinct):
            try:
                case = encoder.encode({feature.name: value}, may_be_empty=True)
            except InvalidInput as error:
                refused.append(place)
                message = message or error.message
                continue
            coded[place] = case.row[0]
            self._notices.update(dict.fromkeys(case.notices))
            for _, bound in case.bounds:
                ends[place] = bound
        self._X[rows, at] = coded[values.places]
        if refused:
            self._refuse(rows[np.isin(values.places, refused)], message, column=feature.name)
        if not np.isnan(ends).all():
            if self._bounds is None:
                self._bounds = np.full((*self._X.shape, 2), np.nan)
            self._bounds[rows, at] = ends[values.places]

    def result(self) -> CodedFrame:
        if len(empty := np.flatnonzero(np.isnan(self._X).all(axis=1))):
            self._refuse(empty, "Every feature is missing: give at least one value.")
        self._faults.refuse()
        return CodedFrame(self._X, self._bounds, list(self._notices))

    def _refuse(self, rows: Ints, message: str, **where: str) -> None:
        numbers = (rows + 1).tolist()
        message = f"Row {numbers[0]}{other_rows(numbers)}: {message}"
        self._faults.append(InvalidInput(message, row=numbers[0], **where))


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
) -> tuple[dict[str, _Values], Mark]:
    """Each feature's values, and the decimal mark that they were read with."""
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


def _values(column: Column, feature: Feature, mark: Mark) -> _Values:
    """Numbers as floats, missing cells as None, and anything else as a case would state it."""
    values = column.cells.text.to_numpy().astype(object)
    if feature.type == "number":
        numbers = numbers_of(without_comparators(column), mark)
        read = ~np.isnan(numbers)
        for at in np.flatnonzero(~read):
            values[at] = TRUTHS.get(values[at].lower(), values[at])
        values[read] = numbers[read]
        if (bounds := read & column.of_kind(Kind.CENSORED)).any():
            pairs = zip(comparators(column).filter(bounds), numbers[bounds], strict=True)
            values[bounds] = [sign + np.format_float_positional(n, trim="-") for sign, n in pairs]
    values[~column.present] = None
    return _Values(values, column.index)


def _context(
    column: Column, feature: Feature, mark: Mark, read: ReadOptions, warnings: list[Notice]
) -> _Values:
    """Dates that cannot be read are dropped with a warning, since no answer depends on them."""
    if feature.unit != CALENDAR:
        return _values(column, feature, mark)
    try:
        days = days_of(column, read.date_order)
    except InvalidInput as error:
        message = f"No date was kept with these cases. {error.message}"
        warnings.append(Notice(feature=feature.name, code="date", message=message))
        days = np.full(len(column.present), np.nan)
    return _Values(np.array(list(map(iso_text, days)), dtype=object), column.index)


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

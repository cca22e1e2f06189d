"""The one reader behind training, validation and batch scoring."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from concilium.errors import InvalidInput
from concilium.tables.checks.review import FileReading
from concilium.tables.columns.spelling import counted, listing, name_key, tidy
from concilium.tables.faults import Faults
from concilium.tables.files.body import read_body
from concilium.tables.files.delimited import Row, Text, detect_delimiter, detect_encoding, names_in
from concilium.tables.files.formats import convert, format_of, gunzip
from concilium.tables.files.header import (
    Headings,
    find_header,
    first_row,
    lacks_row_names,
    second_line,
)
from concilium.tables.files.table import Table
from concilium.tables.schema import Notice, ReadOptions


class _Opened(NamedTuple):
    text: Text
    reading: FileReading
    notices: list[Notice]
    labels: Sequence[dict[str, str]] = ()  # For each column.


def read_table(
    content: bytes, wanted: Sequence[str], options: ReadOptions, faults: Faults | None = None
) -> Table:
    """`wanted` names columns that should be there: they show the sheet, delimiter and header.

    A caller that goes on to look for other faults passes `faults`, to have those of rows noted.
    """
    text, reading, notices, labels = _open(content, set(map(name_key, wanted)), options)
    if reading.format in ("csv", "workbook"):
        header = find_header(text, wanted, options.header_row)
        reading.header_row = header.number
        notices += _rows_not_read(text, header, options)
    else:
        header = first_row(text)
    if reading.format == "csv" and lacks_row_names(text, header):
        header = Row(header.number, ["", *header.cells])
    if reading.format == "workbook" and (second := second_line(text.head(), header)):
        message = f"Row {second.number} is merged with the header, and was read as no patient."
        notices.append(Notice(code="second_header_row", message=message))
        header = Row(second.number, header.cells)
    headings = Headings.of(header.cells)
    noted = Faults() if faults is None else faults
    body = read_body(text, header, options, noted)
    if faults is None:
        noted.refuse()
    places = {name: at for at, name in enumerate(headings.names)}
    by_name = {name: own for name, own in zip(headings.names, labels, strict=False) if own}
    return Table(places, headings, *body, reading, notices, by_name).filled()


def rows_to_skip(
    content: bytes, wanted: Sequence[str], options: ReadOptions
) -> dict[int, list[str]]:
    """The cells of the rows that `skip_rows` names, for a person to look over."""
    text, skipped = _open(content, set(map(name_key, wanted)), options).text, set(options.skip_rows)
    last = max(skipped, default=0)
    rows = takewhile(lambda row: row.number <= last, text.rows())
    return {row.number: list(map(tidy, row.cells)) for row in rows if row.number in skipped}


def _open(content: bytes, wanted: set[str], options: ReadOptions) -> _Opened:
    content, zipped = gunzip(content)
    reading = FileReading(format=format_of(content), gzip=zipped, encoding=options.encoding)
    notices = []
    if reading.format in ("csv", "arff") and not reading.encoding:
        reading.encoding = detect_encoding(content)
        notices = [_WESTERN] * (reading.encoding == "cp1252")
    if reading.format == "csv":
        encoding = str(reading.encoding)
        reading.delimiter = options.delimiter or detect_delimiter(content, encoding, wanted)
        return _Opened(Text(content, encoding, reading.delimiter), reading, notices)
    tables, sheets, labels = convert(content, reading.format, options.sheet, reading.encoding)
    if reading.format != "workbook":  # It holds names, and then records from number 1.
        return _Opened(Text(tables[""], first_row=0), reading, notices, labels)
    name, others = _choose_sheet({name: Text(table) for name, table in tables.items()}, wanted)
    reading.sheet, reading.sheets = name, sheets
    message = f"Read the sheet '{name}' and not {listing(others)}. `sheet` chooses another."
    notices = [Notice(code="other_sheets", message=message)] * bool(others)
    return _Opened(Text(tables[name]), reading, notices)


_WESTERN = Notice(
    code="encoding",
    message="The file is not Unicode, and was read as Western European (Windows-1252). "
    "If letters look wrong, set `encoding`.",
)


def _choose_sheet(sheets: dict[str, Text], wanted: set[str]) -> tuple[str, list[str]]:
    """The only sheet that could be meant, and the other sheets that hold anything."""
    heads = {name: head for name, text in sheets.items() if (head := text.head())}
    fitting = [name for name, head in heads.items() if any(names_in(row, wanted) for row in head)]
    if len(heads) > 1 and len(fitting) != 1:
        raise InvalidInput(
            f"The workbook has {len(heads)} sheets. Set `sheet` to one of {listing(heads)}.",
            option="sheet",
            sheets=list(heads),
        )
    chosen = next(iter(fitting or heads or sheets))
    return chosen, [name for name in heads if name != chosen]


def _rows_not_read(text: Text, header: Row, options: ReadOptions) -> Iterator[Notice]:
    above = sum(1 for row in text.head() if row.number < header.number)
    if above and options.header_row is None:
        yield Notice(
            code="rows_above_header",
            message=f"The header is in row {header.number}; {counted(above, 'row')} above it "
            "went unread. `header_row` chooses another.",
        )

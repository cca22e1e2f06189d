"""The one reader behind training, validation and batch scoring."""

from collections.abc import Iterator, Sequence

import numpy as np

from concilium.errors import InvalidInput
from concilium.tables.checks.review import FileReading
from concilium.tables.columns.cells import Kind
from concilium.tables.columns.spelling import counted, listing, name_key
from concilium.tables.files import limits
from concilium.tables.files.body import NO_ROWS, read_body
from concilium.tables.files.delimited import Row, Text, detect_delimiter, detect_encoding, names_in
from concilium.tables.files.formats import convert, format_of, gunzip
from concilium.tables.files.header import column_names, find_header, unnamed
from concilium.tables.files.table import Table
from concilium.tables.schema import Notice, ReadOptions


def read_table(content: bytes, wanted: Sequence[str], options: ReadOptions) -> Table:
    """`wanted` names columns that should be there: they show the sheet, delimiter and header."""
    text, reading, notices = _open(content, set(map(name_key, wanted)), options)
    header = find_header(text, wanted, options.header_row)
    names = column_names(header)
    cells, index, numbers = read_body(text, header, options)
    kinds = np.array([own.kind[places] for own, places in zip(cells, index, strict=True)])
    filled = kinds != Kind.BLANK
    rows, columns = filled.any(axis=0), filled.any(axis=1)
    if not rows.any():
        raise InvalidInput(NO_ROWS)
    places = {name or unnamed(at): at for at, name in enumerate(names) if name or columns[at]}
    limits.check_limit(len(places), limits.MAX_COLUMNS, "columns")
    if reading.format == "parquet":
        numbers -= 1
    else:
        reading.header_row = header.number
        notices += _rows_not_read(text, header, options)
    nameless = frozenset(places.keys() - set(names))
    return Table(places, nameless, cells, index, numbers, reading, notices).keep(rows)


def _open(
    content: bytes, wanted: set[str], options: ReadOptions
) -> tuple[Text, FileReading, list[Notice]]:
    content, zipped = gunzip(content)
    reading = FileReading(format=format_of(content), gzip=zipped)
    if reading.format == "csv":
        reading.encoding = encoding = options.encoding or detect_encoding(content)
        reading.delimiter = options.delimiter or detect_delimiter(content, encoding, wanted)
        guessed = encoding == "cp1252" and not options.encoding
        return Text(content, encoding, reading.delimiter), reading, [_WESTERN] * guessed
    sheets = convert(content, reading.format, options.sheet)
    name, others = _choose_sheet({name: Text(table) for name, table in sheets.items()}, wanted)
    reading.sheet = name or None
    message = f"Read the sheet '{name}' and not {listing(others)}. `sheet` chooses another."
    return (
        Text(sheets[name]),
        reading,
        [Notice(code="other_sheets", message=message)] * bool(others),
    )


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

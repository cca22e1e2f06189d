"""Turns a workbook, or a Parquet, SPSS, Stata, SAS or ARFF file, into CSV, as a program of its own.

A few kilobytes of such a file can make its parser ask for all the memory there is, or abort.
Here that ends only this process, and the service's interpreter stays free meanwhile.

Reads the file from standard input and a JSON request from its argument. Writes one line of JSON,
`{"tables": {name: bytes}, "sheets", "labels"}` or `{"refusal": ...}`, and then each table's CSV.
"""

import csv
import io
import json
import re
import sys
import zipfile
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import polars as pl

# Marks a number that the file stored as a number: its point is a decimal point in any locale.
STORED_NUMBER = "\u2060"

Place = tuple[int, int]

_READSTAT = {
    "spss": "read_sav",
    "spss_portable": "read_por",
    "stata": "read_dta",
    "sas": "read_sas7bdat",
    "sas_transport": "read_xport",
}
_ARFF_FAULTS = {
    "BadNominalValue": "a value that its attribute does not list",
    "BadNumericalValue": "text in a numeric attribute",
    "BadDataFormat": "more or fewer values than there are attributes",
    "BadAttributeName": "the name of an earlier attribute",
    "BadAttributeType": "an attribute that is not numeric, nominal, string or date",
}


class _Result(NamedTuple):
    tables: dict[str, bytes]
    sheets: Sequence[str] = ()
    labels: Sequence[dict[str, str]] = ()


class Refusal(Exception):
    """Its arguments are a cause and its details, such as the sheets to choose from."""


def _within(limits: dict[str, int], **sizes: int) -> None:
    for name, size in sizes.items():
        if size > limits[name]:
            raise Refusal(name)


def _within_shape(limits: dict[str, int], rows: int, columns: int) -> None:
    _within(limits, rows=rows, columns=columns, cells=rows * columns)


def _workbook(content: bytes, sheet: str | None, limits: dict[str, int]) -> _Result:
    import python_calamine as calamine

    if content.startswith(b"PK"):
        parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
        _within(limits, workbook_bytes=sum(part.file_size for part in parts))
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
    except calamine.PasswordError:
        raise Refusal("password") from None
    sheets = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
    if sheet is None:
        names = [s.name for s in sheets if s.visible == calamine.SheetVisibleEnum.Visible]
    else:
        names = [s.name for s in sheets if s.name.strip().lower() == sheet.strip().lower()]
    if not names:
        raise Refusal("sheet", *(s.name for s in sheets))
    tables, cells = {}, 0
    merges = b"oasis" not in content[:100]  # calamine reads none from OpenDocument
    for name in names:
        loaded = book.get_sheet_by_name(name, load_merged_cells=merges)
        last_row, last_column = loaded.end or (0, 0)
        cells += (last_row + 1) * (last_column + 1)
        _within(limits, cells=cells)
        rows = loaded.to_python(skip_empty_area=False, preserve_errors=True)
        # An error cell shows as #DIV/0!.
        rows = [[getattr(cell, "value", cell) for cell in row] for row in rows]
        _fill_down(rows, loaded.merged_cell_ranges if merges else [])
        tables[name] = _write(rows, limits)
    return _Result(tables, [s.name for s in sheets])


def _fill_down(rows: list[list[Any]], merged: list[tuple[Place, Place]]) -> None:
    """A value merged over several rows belongs to each of them."""
    for (top, left), (bottom, right) in merged:
        if left == right and rows and left < len(rows[0]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]


def _write(rows: Iterable[Iterable[Any]], limits: dict[str, int]) -> bytes:
    text = io.TextIOWrapper(table := io.BytesIO(), encoding="utf-8", newline="")
    writer = csv.writer(text)
    for row in rows:
        writer.writerow(map(cell_text, row))
        _within(limits, text_bytes=table.tell())
    text.flush()
    return table.getvalue()


def cell_text(cell: object) -> object:
    """A stored value, as something whose `str` reads as that value in any locale."""
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < 1e18 else f"{STORED_NUMBER}{cell}"
    if isinstance(cell, bool):
        return "TRUE" if cell else "FALSE"
    return cell


def as_text(frame: "pl.LazyFrame") -> "pl.LazyFrame":
    """With every column as text that reads as its values."""
    import polars as pl

    def text(name: str, kind: pl.DataType, column: pl.Expr) -> pl.Expr:
        if kind.is_float() or kind.is_decimal():
            column = STORED_NUMBER + column.cast(pl.String)
        elif kind.is_nested():
            column = pl.struct(column).struct.json_encode()
        elif kind == pl.Duration:
            column = column.dt.total_days(fractional=True).cast(pl.String) + " days"
        elif kind.is_temporal():
            column = column.dt.to_string("iso")
        return column.cast(pl.String).alias(name)

    schema = frame.collect_schema()
    return frame.select(text(*pair, pl.nth(at)) for at, pair in enumerate(schema.items()))


def _parquet(content: bytes, limits: dict[str, int]) -> _Result:
    import polars as pl

    scan = pl.scan_parquet(io.BytesIO(content))
    _within_shape(limits, scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
    frame = as_text(scan).collect()
    sizes = frame.select(pl.all().str.len_bytes().cast(pl.Int64).sum())
    _within(limits, text_bytes=sum(sizes.row(0)))
    frame.write_csv(table := io.BytesIO())
    return _Result({"": table.getvalue()})


def _statistics_file(
    content: bytes, kind: str, encoding: str | None, limits: dict[str, int]
) -> _Result:
    """The values that the file declares missing arrive as None."""
    import numpy as np
    import pyreadstat

    # The parser would take a second data set's header and rows for more rows of the first.
    if kind == "sas_transport" and content.count(b"HEADER RECORD*******MEMB") > 1:
        raise Refusal("members")
    if kind == "sas_transport" and len(content) % 80:  # It states no count of its rows.
        raise EOFError
    read = getattr(pyreadstat, _READSTAT[kind])
    options = {"output_format": "dict"}
    if encoding and kind != "spss_portable":
        options["encoding"] = encoding
    try:
        about = read(io.BytesIO(content), metadataonly=True, **options)[1]
        _within_shape(limits, about.number_rows or 0, about.number_columns)
        columns, about = read(io.BytesIO(content), **options)
    except (pyreadstat.ReadstatError, UnicodeError) as error:
        if re.search("encoding|character set|codec", str(error)):
            raise Refusal("encoding") from None
        raise
    _within_shape(limits, about.number_rows or 0, len(columns))
    for name, values in columns.items():
        if about.readstat_variable_types[name] == "float":  # or 9.2 would be 9.199999809265137
            columns[name] = [
                v if type(v) is not float else float(str(np.float32(v))) for v in values
            ]
    labels = [about.variable_value_labels.get(name, {}) for name in columns]
    by_text = [
        {str(cell_text(code)).strip(STORED_NUMBER): label for code, label in own.items() if label}
        for own in labels
    ]
    rows = chain([list(columns)], zip(*columns.values(), strict=True))
    return _Result({"": _write(rows, limits)}, labels=by_text)


def _arff(content: bytes, encoding: str, limits: dict[str, int]) -> _Result:
    import arff

    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding).read()
    except UnicodeError:
        raise Refusal("encoding") from None
    # The parser knows no dates, and would cut the decimals off what Weka reads as any number.
    declaration = r"""(?im)^[ \t]*@attribute[ \t]+('[^'\n]*'|"[^"\n]*"|\S+)[ \t]+"""
    text = re.sub(declaration + r"date\b.*", r"@attribute \1 string", text)
    text = re.sub(declaration + r"integer\b", r"@attribute \1 numeric", text)
    text = re.sub(declaration, r"@attribute \1 ", text)
    try:
        loaded = arff.loads(text)
    except arff.ArffException as error:
        fault = _ARFF_FAULTS.get(type(error).__name__, "something that the format does not allow")
        raise Refusal("arff", error.line, fault) from None
    names, kinds = zip(*loaded["attributes"], strict=True)
    _within_shape(limits, len(loaded["data"]), len(names))
    # The values of a nominal attribute are categories, even if they are numbers.
    labels = [{v: v for v in kind if v} if isinstance(kind, list) else {} for kind in kinds]
    return _Result({"": _write([names, *loaded["data"]], limits)}, labels=labels)


def _confine(limits: dict[str, int]) -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core file would hold patients' rows
        for kind, name in [(resource.RLIMIT_DATA, "memory"), (resource.RLIMIT_CPU, "seconds")]:
            inherited = resource.getrlimit(kind)[1]
            limit = limits[name] if inherited < 0 else min(limits[name], inherited)
            resource.setrlimit(kind, (limit, limit))


def _convert(content: bytes, request: dict[str, Any]) -> _Result:
    kind, limits = request["format"], request["limits"]
    if kind == "workbook":
        return _workbook(content, request["sheet"], limits)
    if kind == "parquet":
        return _parquet(content, limits)
    if kind == "arff":
        return _arff(content, request["encoding"], limits)
    return _statistics_file(content, kind, request["encoding"], limits)


def main() -> None:
    request = json.loads(sys.argv[1])
    _confine(request["limits"])
    try:
        result = _convert(sys.stdin.buffer.read(), request)
        tables, sizes = result.tables, {name: len(table) for name, table in result.tables.items()}
        _within(request["limits"], text_bytes=sum(sizes.values()))
        answer: object = result._asdict() | {"tables": sizes}
    except Refusal as refusal:
        answer, tables = {"refusal": refusal.args}, {}
    sys.stdout.buffer.writelines([json.dumps(answer).encode(), b"\n", *tables.values()])


if __name__ == "__main__":
    main()

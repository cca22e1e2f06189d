"""Turns a workbook or a Parquet file into CSV, as a program of its own.

A few kilobytes of either can make the native parser ask for all the memory there is, or abort.
Here that ends only this process, and the service's interpreter stays free meanwhile.

Reads the file from standard input and a JSON request from its argument. Writes one line of JSON,
`{"tables": {name: bytes}}` or `{"refusal": ...}`, and then each table's CSV.
"""

import csv
import io
import json
import sys
import zipfile
from typing import Any

# Marks a number that the file stored as a number: its point is a decimal point in any locale.
STORED_NUMBER = "\u2060"

Place = tuple[int, int]


class Refusal(Exception):
    """Its arguments are a cause and, for `sheet`, the names to choose from."""


def _within(limits: dict[str, int], **sizes: int) -> None:
    for name, size in sizes.items():
        if size > limits[name]:
            raise Refusal(name)


def _workbook(content: bytes, sheet: str | None, limits: dict[str, int]) -> dict[str, bytes]:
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
        _fill_down(rows, loaded.merged_cell_ranges if merges else [])
        tables[name] = _write(rows, limits)
    return tables


def _fill_down(rows: list[list[Any]], merged: list[tuple[Place, Place]]) -> None:
    """A value merged over several rows belongs to each of them."""
    for (top, left), (bottom, right) in merged:
        if left == right and rows and left < len(rows[0]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]


def _write(rows: list[list[Any]], limits: dict[str, int]) -> bytes:
    text = io.TextIOWrapper(table := io.BytesIO(), encoding="utf-8", newline="")
    writer = csv.writer(text)
    for row in rows:
        writer.writerow(map(_cell_text, row))
        _within(limits, text_bytes=table.tell())
    text.flush()
    return table.getvalue()


def _cell_text(cell: object) -> object:
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < 1e18 else f"{STORED_NUMBER}{cell}"
    if isinstance(cell, bool):
        return "TRUE" if cell else "FALSE"
    return getattr(cell, "value", cell)  # an error cell shows as #DIV/0!


def _parquet(content: bytes, limits: dict[str, int]) -> dict[str, bytes]:
    import polars as pl

    def as_text(name: str, kind: pl.DataType, column: pl.Expr) -> pl.Expr:
        if kind.is_float() or kind.is_decimal():
            column = STORED_NUMBER + column.cast(pl.String)
        elif kind.is_nested():
            column = pl.struct(column).struct.json_encode()
        elif kind == pl.Duration:
            column = column.dt.total_days(fractional=True).cast(pl.String) + " days"
        elif kind.is_temporal():
            column = column.dt.to_string("iso")
        return column.cast(pl.String).alias(name)

    scan = pl.scan_parquet(io.BytesIO(content))
    schema = scan.collect_schema()
    rows = scan.select(pl.len()).collect().item()
    _within(limits, rows=rows, columns=len(schema), cells=rows * len(schema))
    texts = [as_text(name, kind, pl.nth(at)) for at, (name, kind) in enumerate(schema.items())]
    frame = scan.select(texts).collect()
    sizes = frame.select(pl.all().str.len_bytes().cast(pl.Int64).sum())
    _within(limits, text_bytes=sum(sizes.row(0)))
    frame.write_csv(table := io.BytesIO())
    return {"": table.getvalue()}


def _confine(limits: dict[str, int]) -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core file would hold patients' rows
        for kind, name in [(resource.RLIMIT_DATA, "memory"), (resource.RLIMIT_CPU, "seconds")]:
            inherited = resource.getrlimit(kind)[1]
            limit = limits[name] if inherited < 0 else min(limits[name], inherited)
            resource.setrlimit(kind, (limit, limit))


def main() -> None:
    request = json.loads(sys.argv[1])
    limits, tables = request["limits"], {}
    _confine(limits)
    content = sys.stdin.buffer.read()
    try:
        if request["format"] == "parquet":
            tables = _parquet(content, limits)
        else:
            tables = _workbook(content, request["sheet"], limits)
        _within(limits, text_bytes=sum(map(len, tables.values())))
        answer: object = {"tables": {name: len(table) for name, table in tables.items()}}
    except Refusal as refusal:
        answer, tables = {"refusal": refusal.args}, {}
    sys.stdout.buffer.writelines([json.dumps(answer).encode(), b"\n", *tables.values()])


if __name__ == "__main__":
    main()

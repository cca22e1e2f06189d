"""From the bytes of a file, whatever it is called, to the delimited text inside it."""

import gzip
import io
import json
import os
import re
import subprocess
import sys
import zlib
from typing import Literal

from concilium.errors import ConciliumError, InvalidInput, TooLarge
from concilium.tables.columns.spelling import listing
from concilium.tables.files import converter, limits

Format = Literal["csv", "workbook", "parquet"]

_GZIP = b"\x1f\x8b"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OUT_OF_MEMORY = re.compile(rb"memory allocation of|MemoryError|Cell limit exceeded")


def gunzip(content: bytes) -> tuple[bytes, bool]:
    """The content, and whether it was gzipped."""
    zipped = content.startswith(_GZIP)
    if zipped:
        try:
            with gzip.open(io.BytesIO(content)) as stream:
                content = stream.read(limits.MAX_TEXT_BYTES + 1)
        except (OSError, EOFError, zlib.error):
            raise InvalidInput("The gzip file is damaged or cut short.") from None
    limits.check_limit(len(content), limits.MAX_TEXT_BYTES, "bytes once unpacked")
    return content, zipped


def format_of(content: bytes) -> Format:
    if content.startswith(_WORKBOOKS):
        return "workbook"
    # A CSV file may begin with the letters too, but not with the page header that follows them.
    return "parquet" if content.startswith(b"PAR1") and content[4:5] < b" " else "csv"


def convert(content: bytes, kind: Format, sheet: str | None) -> dict[str, bytes]:
    """UTF-8 CSV by sheet: the one that is named, or every visible one."""
    output = io.BytesIO(_run_converter(content, kind, sheet))
    answer = json.loads(output.readline())
    if "refusal" in answer:
        raise _refusal(kind, *answer["refusal"])
    return {name: output.read(size) for name, size in answer["tables"].items()}


def _bounds() -> dict[str, tuple[int, str]]:
    return {
        "rows": (limits.MAX_ROWS, "rows"),
        "columns": (limits.MAX_COLUMNS, "columns"),
        "cells": (limits.MAX_CELLS, "cells"),
        "text_bytes": (limits.MAX_TEXT_BYTES, "bytes once unpacked"),
        "workbook_bytes": (limits.MAX_WORKBOOK_BYTES, "bytes once unpacked"),
    }


def _run_converter(content: bytes, kind: Format, sheet: str | None) -> bytes:
    memory = limits.CONVERTER_MEMORY_BYTES
    if kind == "workbook":  # a filled cell takes room in the file too; only empty ones come free
        memory = min(memory, memory // 4 + 100 * len(content))
    bounds = {name: limit for name, (limit, _) in _bounds().items()}
    bounds |= {"memory": memory, "seconds": limits.CONVERTER_SECONDS}
    request = json.dumps({"format": kind, "sheet": sheet, "limits": bounds})
    try:
        done = subprocess.run(
            [sys.executable, "-P", converter.__file__, request],
            input=content,
            capture_output=True,  # its errors may quote cells, so they stay out of the log
            timeout=limits.CONVERTER_SECONDS,
            env=os.environ | {"POLARS_MAX_THREADS": "1", "RUST_BACKTRACE": "0"},
        )
    except subprocess.TimeoutExpired:
        raise _too_large(f"takes more than {limits.CONVERTER_SECONDS} s to read", kind) from None
    if _OUT_OF_MEMORY.search(done.stderr):
        raise _too_large(f"takes more than {memory // limits.MEGABYTE:,} MiB to read", kind)
    if done.returncode:
        name = "Parquet file" if kind == "parquet" else "workbook, or another kind of archive"
        raise InvalidInput(f"The file cannot be read: it is a damaged {name}.")
    return done.stdout


def _refusal(kind: Format, cause: str, *sheets: str) -> ConciliumError:
    if cause == "password":
        return InvalidInput("The workbook is protected by a password: save a copy without one.")
    if cause == "sheet":
        return InvalidInput(f"Set `sheet` to one of {listing(sheets)}.", option="sheet")
    limit, what = _bounds()[cause]
    return _too_large(f"has more than {limit:,} {what}", kind)


def _too_large(problem: str, kind: Format) -> TooLarge:
    hint = " Look for a stray cell far from the table, or save the sheet as CSV."
    return TooLarge(f"The file {problem}, which is the limit.{hint * (kind == 'workbook')}")

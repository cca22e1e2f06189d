"""From the bytes of a file, whatever it is called, to the delimited text inside it."""

import gzip
import io
import json
import os
import re
import subprocess
import sys
import zlib
from typing import NamedTuple

from concilium.errors import ConciliumError, InvalidInput, TooLarge
from concilium.tables.checks.review import Format
from concilium.tables.columns.spelling import listing
from concilium.tables.files import converter, limits

_GZIP = b"\x1f\x8b"
# How each format begins, and what to call a file of it.
_FORMATS: dict[Format, tuple[bytes, str]] = {
    "workbook": (rb"PK\x03\x04|\xd0\xcf\x11\xe0", "workbook, or another kind of archive"),
    # A CSV file may begin with the letters too, but not with the page header that follows them.
    "parquet": (rb"PAR1[\0-\x1f]", "Parquet file"),
    "spss": (rb"\$FL[23]", "SPSS file"),
    "spss_portable": (rb"(?s).{0,200}SPSS PORT FILE", "SPSS portable file"),
    "stata": (rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01", "Stata file"),
    "sas": (rb"\0{12}\xc2\xea\x81\x60", "SAS data set"),
    "sas_transport": (rb"HEADER RECORD\*{7}LIB", "SAS transport file"),
    "arff": (rb"(?i)(?:\xef\xbb\xbf)?(?:\s+|%[^\r\n]*)*+@relation\s", "ARFF file"),
}
_UNREADABLE = {
    rb"\*\*COMPRESSED\*\*": "written by SAS's PROC CPORT: save it with the XPORT engine, or as CSV",
    rb"RD[AX][23]\n|X\n\0\0\0[\x02\x03]": "one of R's own: save the table with `write.csv`",
}
_REFUSALS = {
    "password": "The workbook is protected by a password: save a copy without one.",
    "members": "The SAS transport file holds several data sets: export the one that you need.",
}
_ONE_QUIET_THREAD = {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "RUST_BACKTRACE": "0"}
_OUT_OF_MEMORY = re.compile(
    rb"memory allocation of|MemoryError|Cell limit exceeded|Unable to allocate"
)


class Converted(NamedTuple):
    """`tables` is UTF-8 CSV by sheet; `labels` has each column's value labels by their codes."""

    tables: dict[str, bytes]
    sheets: list[str]
    labels: list[dict[str, str]]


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
    """Whatever has no known beginning is taken for delimited text."""
    for start, advice in _UNREADABLE.items():
        if re.match(start, content):
            raise InvalidInput(f"The file cannot be read, since it is {advice}.")
    return next((kind for kind, (start, _) in _FORMATS.items() if re.match(start, content)), "csv")


def convert(
    content: bytes, kind: Format, sheet: str | None, encoding: str | None = None
) -> Converted:
    """Of a workbook, the sheet that is named, or every visible one."""
    output = io.BytesIO(_run_converter(content, kind, sheet=sheet, encoding=encoding))
    answer = json.loads(output.readline())
    if "refusal" in answer:
        raise _refusal(kind, *answer["refusal"])
    tables = {name: output.read(size) for name, size in answer["tables"].items()}
    return Converted(tables, answer["sheets"], answer["labels"])


def _bounds() -> dict[str, tuple[int, str]]:
    return {
        "rows": (limits.MAX_ROWS, "rows"),
        "columns": (limits.MAX_COLUMNS, "columns"),
        "cells": (limits.MAX_CELLS, "cells"),
        "text_bytes": (limits.MAX_TEXT_BYTES, "bytes once unpacked"),
        "workbook_bytes": (limits.MAX_WORKBOOK_BYTES, "bytes once unpacked"),
    }


def _run_converter(content: bytes, kind: Format, **options: str | None) -> bytes:
    memory = limits.CONVERTER_MEMORY_BYTES
    if kind == "workbook":  # a filled cell takes room in the file too; only empty ones come free
        memory = min(memory, memory // 4 + 100 * len(content))
    bounds = {name: limit for name, (limit, _) in _bounds().items()}
    bounds |= {"memory": memory, "seconds": limits.CONVERTER_SECONDS}
    request = json.dumps({"format": kind, "limits": bounds, **options})
    try:
        done = subprocess.run(
            [sys.executable, "-P", converter.__file__, request],
            input=content,
            capture_output=True,  # its errors may quote cells, so they stay out of the log
            timeout=limits.CONVERTER_SECONDS,
            env=os.environ | _ONE_QUIET_THREAD,
        )
    except subprocess.TimeoutExpired:
        raise _too_large(f"takes more than {limits.CONVERTER_SECONDS} s to read", kind) from None
    if _OUT_OF_MEMORY.search(done.stderr):
        raise _too_large(f"takes more than {memory // limits.MEGABYTE:,} MiB to read", kind)
    if done.returncode:
        raise InvalidInput(f"The file cannot be read: it is a damaged {_FORMATS[kind][1]}.")
    return done.stdout


def _refusal(kind: Format, cause: str, *details: str) -> ConciliumError:
    if cause in _REFUSALS:
        return InvalidInput(_REFUSALS[cause])
    if cause == "sheet":
        message = f"Set `sheet` to one of {listing(details)}."
        return InvalidInput(message, option="sheet", sheets=list(details))
    if cause == "encoding":
        message = "The file's text is not in the encoding that was taken for it: set `encoding`."
        return InvalidInput(message, option="encoding")
    if cause == "arff":
        return InvalidInput("Line {} of the ARFF file has {}.".format(*details))
    limit, what = _bounds()[cause]
    return _too_large(f"has more than {limit:,} {what}", kind)


def _too_large(problem: str, kind: Format) -> TooLarge:
    hint = " Look for a stray cell far from the table, or save the sheet as CSV."
    return TooLarge(f"The file {problem}, which is the limit.{hint * (kind == 'workbook')}")

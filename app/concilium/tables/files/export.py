"""Rows to a CSV file that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Mapping, Sequence

# Where the list separator is a semicolon or a tab, a spreadsheet starts a new cell there too.
_FORMULA = re.compile(r'(^|[;\t\r\n])(?=[ "]*[-=+@\uff0b\uff0d\uff1d\uff20])')
_NUMERAL = re.compile(r"[-+][0-9]*\.?[0-9]*")


def write_csv(rows: Sequence[Mapping[str, object]]) -> bytes:
    """The columns are every key, in order of first appearance; None is an empty cell."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    writer = csv.writer(stream := io.StringIO())
    writer.writerow(map(_inert, names))
    writer.writerows([_inert(row.get(name)) for name in names] for row in rows)
    text = stream.getvalue()
    # Excel reads UTF-8 only after a byte-order mark.
    return text.encode("ascii" if text.isascii() else "utf-8-sig", errors="replace")


def _inert(value: object) -> object:
    """A leading apostrophe makes a spreadsheet show text that it would otherwise run."""
    if value is None or isinstance(value, int | float):
        return value
    text = str(value)
    return text if _NUMERAL.fullmatch(text) else _FORMULA.sub(r"\1'", text)

"""Delimited text to numbered rows of cells."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import chardet

from concilium.errors import InvalidInput
from concilium.tables.columns.spelling import name_key
from concilium.tables.files import limits

FORMATS = "CSV, TSV, Excel, Parquet, SPSS, Stata, SAS or ARFF"

# A table has too few words to tell code pages apart: given more of them, chardet takes a Western
# accent for Thai, Cyrillic or Polish.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_DELIMITERS = ",;\t|"
_HEAD_ROWS = 100
_HEAD_CELLS = 50_000


class Row(NamedTuple):
    """`number` is the one that a spreadsheet shows."""

    number: int
    cells: list[str]


@dataclass(frozen=True)
class Text:
    content: bytes
    encoding: str = "utf-8"
    delimiter: str = ","
    first_row: int = 1

    def start(self) -> str:
        """Enough of the text to show how its first rows are written."""
        return self.content[: limits.MAX_ROW_CHARACTERS].decode(self.encoding, errors="ignore")

    def rows(self) -> Iterator[Row]:
        """Every row that holds anything."""
        number, room = self.first_row - 1, 0

        def lines(stream: io.TextIOWrapper) -> Iterator[str]:
            nonlocal room
            while line := stream.readline(limits.MAX_ROW_CHARACTERS + 1):
                room += len(line)
                limits.check_limit(room, limits.MAX_ROW_CHARACTERS, "characters in one row")
                yield line

        try:
            stream = io.TextIOWrapper(io.BytesIO(self.content), self.encoding, newline="")
            for cells in csv.reader(
                lines(stream), delimiter=self.delimiter, skipinitialspace=True, strict=True
            ):
                number, room = number + 1, 0
                limits.check_limit(number, limits.MAX_LINES, "rows, counting empty ones")
                if any(cells):
                    yield Row(number, cells)
        except csv.Error:
            raise InvalidInput(
                f"Row {number + 1} has a quotation mark that is not closed where its cell ends, "
                f"or a cell of over {csv.field_size_limit():,} characters.",
                row=number + 1,
            ) from None
        except (LookupError, ValueError):
            raise InvalidInput(
                f"The file is not text in the encoding '{self.encoding}': set `encoding`.",
                option="encoding",
            ) from None

    def head(self) -> list[Row]:
        """The first rows, as far as they can be read. Reading the whole file reports any fault."""
        head, cells = [], 0
        with suppress(InvalidInput):
            for row in self.rows():
                head.append(row)
                cells += len(row.cells)
                if len(head) == _HEAD_ROWS or cells > _HEAD_CELLS:
                    break
        return head


def detect_encoding(content: bytes) -> str:
    """One of Unicode's, or else Windows-1252."""
    found = chardet.detect(
        content, max_bytes=len(content) or 1, include_encodings=_ENCODINGS, compat_names=False
    )
    if found["encoding"] is None:
        raise InvalidInput(
            f"The file is not {FORMATS}. If it is text, set `encoding`.",
            option="encoding",
        )
    return found["encoding"]


def detect_delimiter(content: bytes, encoding: str, wanted: set[str]) -> str:
    """The one that shows the wanted names, and then gives most rows the same width.

    Sniffers, which do not know the names, are misled by titles and decimal commas.
    """

    def fit(delimiter: str) -> tuple[int, bool, int, int]:
        head = Text(content, encoding, delimiter).head()
        found = max((names_in(row, wanted) for row in head), default=0)
        widths = Counter(len(row.cells) for row in head)
        width, rows = widths.most_common(1)[0] if head else (0, 0)
        return found, bool(found) or width > 1, rows, width

    fits = {delimiter: fit(delimiter) for delimiter in _DELIMITERS}
    # Spaces stand in most cells, so they part columns only where nothing else does.
    if not any(found or several for found, several, _, _ in fits.values()) and fit(" ")[1]:
        return " "
    return max(fits, key=fits.__getitem__)


def names_in(row: Row, wanted: set[str]) -> int:
    """How many of the folded names the row holds."""
    longest = limits.MAX_NAME_CHARACTERS
    cells = (cell for cell in set(row.cells) if len(cell) <= longest and _may_be_name(cell, wanted))
    return len(wanted.intersection(map(name_key, cells)))


def _may_be_name(cell: str, wanted: set[str]) -> bool:
    """Spares folding every number in the first rows of a wide table."""
    return cell in wanted or not cell.replace(".", "").isdigit()

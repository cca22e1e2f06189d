"""Which row names the columns, and what it calls them."""

import re
from collections.abc import Sequence

from concilium.errors import InvalidInput
from concilium.tables.columns.spelling import name_key, nearest, tidy
from concilium.tables.files import limits
from concilium.tables.files.delimited import Row, Text, names_in

_NUMERAL = re.compile(r"[-+]?[0-9][0-9.,]*")


def find_header(text: Text, wanted: Sequence[str], header_row: int | None) -> Row:
    """The row that holds the names that we came for; titles and notes may stand above it."""
    first = next(text.rows(), None)
    if first is None:
        raise InvalidInput("The file is empty.")
    if header_row == 0:
        return Row(0, [unnamed(at) for at in range(len(first.cells))])
    head, keys = text.head(), set(map(name_key, wanted))
    if header_row is None:
        header = _likeliest(head, keys)
    elif names_in(header := _row_numbered(text, header_row), keys):
        return header
    if _holds_values(header, head, keys):
        raise InvalidInput(
            f"The file has no header: row {header.number} holds values where the name "
            f"'{wanted[0][:80]}' should be. Add a row of names, or set `header_row` (0 calls the "
            f"columns '{unnamed(0)}', '{unnamed(1)}' and so on).",
            row=header.number,
            option="header_row",
        )
    if len(header.cells) == 1 and not names_in(header, keys):
        raise InvalidInput(
            f"The file has no column '{wanted[0][:80]}', and no delimiter was found in it. It "
            "should be CSV, TSV, Excel or Parquet; `delimiter` names an unusual one.",
            option="delimiter",
        )
    return header


def unnamed(position: int) -> str:
    return f"column {position + 1}"


def column_names(header: Row) -> list[str]:
    """Tidy names; empty for a column that has none."""
    names = [tidy(cell) for cell in header.cells]
    longest = max(map(len, names))
    limits.check_limit(longest, limits.MAX_NAME_CHARACTERS, "characters in a column's name")
    limits.check_limit(sum(map(bool, names)), limits.MAX_COLUMNS, "columns")
    places: dict[str, int] = {}
    for at, name in enumerate(names):
        earlier = places.setdefault(name or unnamed(at), at)
        if earlier != at:
            raise InvalidInput(
                f"Duplicate header: in row {header.number}, columns {earlier + 1} and {at + 1} are "
                f"both called '{name or unnamed(at)}'. Rename one, or set `header_row` if the "
                "names are in another row.",
                row=header.number,
                column=name or unnamed(at),
                option="header_row",
            )
    return names


def no_such_column(name: str, names: Sequence[str], option: str) -> InvalidInput:
    return InvalidInput(
        f"`{option}` names the column '{name[:80]}', which the file does not have. "
        f"The nearest name is '{nearest(name, names)}'.",
        column=name[:80],
        option=option,
    )


def _likeliest(head: list[Row], wanted: set[str]) -> Row:
    found = [names_in(row, wanted) for row in head]
    if not any(found):
        fullest = max(map(_filled, head))
        return next(row for row in head if _filled(row) >= 0.8 * fullest)
    # A title may mention a wanted name, and a label may be the same word as its column's name.
    rows = [row for row, count in zip(head, found, strict=True) if count == max(found)][:5]
    return max(rows, key=lambda row: (not _holds_values(row, head, wanted), _filled(row)))


def _row_numbered(text: Text, number: int) -> Row:
    row = next((row for row in text.rows() if row.number >= number), None)
    if row is None or row.number != number:
        raise InvalidInput(f"`header_row` is {number}, an empty row.", option="header_row")
    return row


def _filled(row: Row) -> int:
    return sum(1 for cell in row.cells if cell.strip())


def _holds_values(header: Row, head: list[Row], wanted: set[str]) -> bool:
    """Whether a third of its cells are numbers or come again in their column."""
    if names_in(header, wanted) == len(wanted) > 1:
        return False
    others = [row.cells for row in head if row.cells != header.cells]
    cells = {at: cell for at, cell in enumerate(header.cells) if cell.strip()}
    again = {at for row in others for at, cell in enumerate(row) if cells.get(at) == cell}
    numerals = {at for at, cell in cells.items() if _NUMERAL.fullmatch(tidy(cell))}
    asked = {at for at, cell in cells.items() if name_key(cell) in wanted} - numerals
    # Years or wavelengths are fair names, if a wanted name stands beside them.
    return not asked - again and 3 * len(numerals | again - asked) > len(cells)

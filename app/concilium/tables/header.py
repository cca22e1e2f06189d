"""Which row names the columns, and what it calls them."""

import re
from collections.abc import Sequence

from concilium.errors import InvalidInput
from concilium.tables import limits
from concilium.tables.delimited import Row, Text, names_in
from concilium.tables.spelling import fold, nearest, tidy

_NUMERAL = re.compile(r"[-+]?[0-9][0-9.,]*")


def find_header(text: Text, wanted: Sequence[str], header_row: int | None) -> Row:
    """The row that holds the names that we came for; titles and notes may stand above it."""
    first = next(text.rows(), None)
    if first is None:
        raise InvalidInput("The file is empty.")
    if header_row == 0:
        return Row(0, [unnamed(at) for at in range(len(first.cells))])
    if header_row is not None:
        return _row_numbered(text, header_row)
    head, keys = text.head(), set(map(fold, wanted))
    header = max(head, key=lambda row: (names_in(row, keys), _filled(row)))
    if not names_in(header, keys):
        fullest = _filled(header)
        header = next(row for row in head if _filled(row) >= 0.8 * fullest)
    if _holds_values(header, head, keys):
        raise InvalidInput(
            f"The file has no header: row {header.number} holds values, and no row names the "
            f"column '{wanted[0][:80]}'. Add a row of names, or set `header_row` (0 calls the "
            f"columns '{unnamed(0)}', '{unnamed(1)}' and so on).",
            row=header.number,
            option="header_row",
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


def _row_numbered(text: Text, number: int) -> Row:
    row = next((row for row in text.rows() if row.number >= number), None)
    if row is None or row.number != number:
        raise InvalidInput(f"`header_row` is {number}, an empty row.", option="header_row")
    return row


def _filled(row: Row) -> int:
    return sum(1 for cell in row.cells if cell.strip())


def _holds_values(header: Row, head: list[Row], wanted: set[str]) -> bool:
    """Whether a third of its cells are numbers or come again further down their column."""
    below = [row.cells for row in head if row.number > header.number and row.cells != header.cells]
    cells = {at: cell for at, cell in enumerate(header.cells) if cell.strip()}
    again = {at for at, cell in cells.items() if any(row[at : at + 1] == [cell] for row in below)}
    numerals = {at for at, cell in cells.items() if _NUMERAL.fullmatch(tidy(cell))}
    # Years or wavelengths are fair names, if a wanted name stands beside them.
    vouched = any(fold(cells[at]) in wanted for at in cells.keys() - again - numerals)
    return not vouched and 3 * len(again | numerals) > len(cells)

"""Which row names the columns, and what it calls them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple, Self

from concilium.errors import InvalidInput
from concilium.tables.columns.spelling import listing, match_names, name_key, nearest, tidy
from concilium.tables.files import limits
from concilium.tables.files.delimited import FORMATS, Row, Text, names_in
from concilium.tables.schema import Notice

_NUMERAL = re.compile(r"[-+]?[0-9][0-9.,]*")
_NAMES_ROWS = re.compile(r"(?i)(id|no|nr|number|name|mrn|patient|subject|sample|case|row)\W*$")


def find_header(text: Text, wanted: Sequence[str], header_row: int | None) -> Row:
    """The row that holds the names that we came for; titles and notes may stand above it."""
    first = first_row(text)
    if header_row == 0:
        return Row(0, [unnamed(at) for at in range(len(first.cells))])
    head, keys = text.head(), set(map(name_key, wanted))
    if header_row is None:
        header = _likeliest(head, keys)
    elif names_in(header := _row_numbered(text, header_row), keys):
        return header
    if not wanted:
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
            f"should be {FORMATS}; `delimiter` names an unusual one.",
            option="delimiter",
        )
    return header


def first_row(text: Text) -> Row:
    """The first that holds anything."""
    for row in text.rows():
        return row
    raise InvalidInput("The file is empty.")


def lacks_row_names(text: Text, header: Row) -> bool:
    """Whether every row starts with a name that has no heading, as R's `write.table` saves them.

    Unquoted decimal commas, or a last column with no heading, give every row one more cell too.
    So without R's quotation marks, nothing may suggest that the first heading is the first cell's.
    """
    rows = [row.cells for row in text.head() if row.number > header.number]
    if not rows or any(len(cells) != len(header.cells) + 1 for cells in rows):
        return False
    names = {cells[0] for cells in rows}
    if len(names) < len(rows) or not any(cells[-1].strip() for cells in rows):
        return False
    if f'\n"{rows[0][0]}"{text.delimiter}' in text.start():
        return True
    counted = [cells[0] for cells in rows] == [str(at + 1) for at in range(len(rows))]
    plain = counted or not any(map(_NUMERAL.fullmatch, names))
    return text.delimiter in " \t" and plain and not _NAMES_ROWS.search(header.cells[0])


def second_line(head: list[Row], header: Row) -> Row | None:
    """The row under a header whose cells are merged down into it, which holds units or the like."""
    row, *rest = [row for row in head if row.number > header.number] or [header]
    if row.number != header.number + 1 or any(_NUMERAL.fullmatch(tidy(c)) for c in row.cells):
        return None
    merged = {pair for pair in enumerate(header.cells) if pair[1]} & set(enumerate(row.cells))
    as_values = any(merged.intersection(enumerate(other.cells)) for other in rest)
    return row if merged and not as_values else None


def unnamed(position: int) -> str:
    """What a column with no heading is called."""
    return f"column {position + 1}"


class Headings(NamedTuple):
    """A name of its own for every column, and which names the file does not give as they are."""

    names: list[str]
    unnamed: frozenset[str]
    repeated: dict[str, list[str]]  # By heading, the names of the columns that have it.

    @classmethod
    def of(cls, cells: Sequence[str]) -> Self:
        """Columns with one heading are all numbered, so that none can be taken for another."""
        given = [tidy(cell) for cell in cells]
        longest = max(map(len, given))
        limits.check_limit(longest, limits.MAX_NAME_CHARACTERS, "characters in a column's name")
        limits.check_limit(sum(map(bool, given)), limits.MAX_COLUMNS, "columns")
        names = [name or unnamed(at) for at, name in enumerate(given)]
        taken, repeated = Counter(names), dict[str, list[str]]()
        for at, heading in enumerate(names):
            if taken[heading] > 1:
                alike = repeated.setdefault(heading, [])
                numbered = (f"{heading} ({number})" for number in count(len(alike) + 1))
                names[at] = next(name for name in numbered if not taken[name])
                taken[names[at]] = 1
                alike.append(names[at])
        return cls(
            names, frozenset(n for n, g in zip(names, given, strict=True) if not g), repeated
        )

    def check_once(self, wanted: Sequence[str], option: str) -> None:
        """Refuses a name that could mean any of several columns."""
        for heading in match_names(wanted, self.repeated).values():
            raise InvalidInput(
                f"Several columns have the heading '{heading}'. They are told apart as "
                f"{listing(self.repeated[heading])}: use such a name, or rename all but one.",
                column=heading,
                option=option,
            )

    def notices(self) -> Iterator[Notice]:
        """A warning for each repeated heading."""
        for heading, names in self.repeated.items():
            yield Notice(
                feature=heading,
                code="repeated_heading",
                message=f"{len(names)} columns have the heading '{heading}', and are called "
                f"{listing(names)} in their order. In `ignore`, the heading stands for them all.",
            )


def no_such_column(name: str, names: Sequence[str], option: str) -> InvalidInput:
    """The refusal of an option that names a column which is not there."""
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
    second = second_line(head, header)
    others = [row.cells for row in head if row.cells != header.cells and row != second]
    cells = {at: cell for at, cell in enumerate(header.cells) if cell.strip()}
    again = {at for row in others for at, cell in enumerate(row) if cells.get(at) == cell}
    numerals = {at for at, cell in cells.items() if _NUMERAL.fullmatch(tidy(cell))}
    asked = {at for at, cell in cells.items() if name_key(cell) in wanted} - numerals
    # Years or wavelengths are fair names, if a wanted name stands beside them.
    return not asked - again and 3 * len(numerals | again - asked) > len(cells)

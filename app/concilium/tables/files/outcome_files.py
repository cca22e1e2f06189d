"""A file of confirmed diagnoses: one column names the case, and one its diagnosis."""

from typing import NamedTuple

from concilium.errors import InvalidInput
from concilium.tables.columns.patients import identifiers
from concilium.tables.columns.spelling import match_names, name_key
from concilium.tables.files.reading import read_table
from concilium.tables.files.table import Table
from concilium.tables.schema import ReadOptions

# `id` is what a file of answers calls it, so that file can come back with one more column.
_PREDICTION = ("prediction_id", "id")


class OutcomeLine(NamedTuple):
    row: int
    prediction_id: str | None
    case_id: str | None
    diagnosis: str | None


def read_outcomes(content: bytes, target: str, read: ReadOptions) -> list[OutcomeLine]:
    wanted = ["diagnosis", target, "case_id", *_PREDICTION]
    table = read_table(content, list({name_key(name): name for name in wanted}.values()), read)
    columns = [_cells(table, names) for names in (_PREDICTION, ("case_id",), ("diagnosis", target))]
    if not any(columns[2]) or not (any(columns[0]) or any(columns[1])):
        raise InvalidInput(
            "The file needs values in a column `diagnosis`, and in `case_id` or `prediction_id`."
        )
    return list(map(OutcomeLine, table.row_numbers.tolist(), *columns))


def _cells(table: Table, names: tuple[str, ...]) -> list[str | None]:
    """Of the first of these columns that the file has."""
    for name in names:
        if found := match_names([name], table.places):
            column = table.column(found[name])
            texts = identifiers(column, None).to_list()
            return [texts[place] for place in column.index]
    return [None] * len(table.row_numbers)

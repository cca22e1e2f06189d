"""A file of confirmed diagnoses: one column names the case, and one its diagnosis."""

from collections.abc import Sequence
from typing import NamedTuple

from concilium.errors import InvalidInput
from concilium.tables.columns.patients import identifiers
from concilium.tables.columns.spelling import match_names, name_key
from concilium.tables.files.reading import read_table
from concilium.tables.files.table import Table
from concilium.tables.schema import Notice, ReadOptions, Schema

# `id` is what a file of answers calls it, so that file can come back with one more column.
_PREDICTION = ["prediction_id", "id"]


class OutcomeLine(NamedTuple):
    row: int
    prediction_id: str | None
    case_id: str | None
    patient_id: str | None
    diagnosis: str | None


class OutcomeFile(NamedTuple):
    lines: list[OutcomeLine]
    warnings: list[Notice]


def read_outcomes(content: bytes, schema: Schema, read: ReadOptions) -> OutcomeFile:
    """The diagnosis and the patient may stand under the names that the training table gave them."""
    own = [schema.patient] if schema.patient else []
    wanted = ["diagnosis", schema.target, "case_id", *_PREDICTION, "patient_id", *own]
    table = read_table(content, list({name_key(name): name for name in wanted}.values()), read)
    answers, cases = _cells(table, _PREDICTION), _cells(table, ["case_id"])
    diagnoses = _cells(table, ["diagnosis", schema.target], keeping=schema.classes)
    patients = _cells(table, ["patient_id"])
    if not any(patients):
        patients = _cells(table, own, schema.patient_pattern)
    if not any(diagnoses) or not (any(answers) or any(cases)):
        raise InvalidInput(
            "The file needs values in a column `diagnosis`, and in `case_id` or `prediction_id`."
        )
    rows = table.row_numbers.tolist()
    lines = list(map(OutcomeLine, rows, answers, cases, patients, diagnoses))
    return OutcomeFile(lines, table.notices)


def _cells(
    table: Table, names: list[str], pattern: str | None = None, keeping: Sequence[str] = ()
) -> list[str | None]:
    """Of the first of these columns that the file has. `keeping` spares a class called NA."""
    for name in names:
        if found := match_names([name], table.places):
            column = table.column(found[name]).keeping(keeping)
            texts = identifiers(column, pattern).to_list()
            return [texts[place] for place in column.index]
    return [None] * len(table.row_numbers)

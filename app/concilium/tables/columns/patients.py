"""Whose row it is."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from concilium.errors import InvalidInput
from concilium.tables.columns.left_out import Identifies, identifies
from concilium.tables.columns.spelling import counted
from concilium.tables.files.table import Column
from concilium.tables.identity import NOBODY, found_by, normal_id
from concilium.tables.schema import Notice

# Fewer repeats than this, in a column of unknown meaning, are not worth a question.
_FEW_REPEATS = 0.05


def identifiers(column: Column, pattern: str | None = None) -> pl.Series:
    """For each distinct text; null where it is missing or the pattern finds nothing."""
    ids = _normal(column.cells.text)
    if pattern:
        try:
            ids = _normal(found_by(pattern, ids).fill_null(NOBODY))
        except pl.exceptions.PolarsError:
            raise InvalidInput(
                "`patient_pattern` is not a regular expression that can be used here: "
                "look-around and back-references are not supported.",
                option="patient_pattern",
            ) from None
    return ids.set(pl.Series(~column.present) | (ids == NOBODY), None)


def _normal(texts: pl.Series) -> pl.Series:
    return pl.Series(list(map(normal_id, texts.to_list())), dtype=pl.String)


def read_patients(column: Column, pattern: str | None) -> NDArray[Any]:
    """Each row's patient, from a column that was named for it."""
    if not column.present.all():
        remedy = "Fill it in, or list the row in `skip_rows`."
        raise column.fault(~column.present, "the patient is missing", remedy, "patient")
    names = identifiers(column, pattern)
    if names.null_count():
        problem, remedy = "the pattern finds no patient", "Correct `patient_pattern`."
        raise column.fault(names.is_null().to_numpy(), problem, remedy, "patient_pattern")
    if names.n_unique() < 2:
        raise InvalidInput(
            f"By '{column.name}', every row is one patient's: none is left to test a model on.",
            column=column.name,
            option="patient_pattern" if pattern else "patient",
        )
    return names.to_numpy().astype(object)[column.index]


class Candidate:
    """An identifier that might hold the patient."""

    def __init__(self, column: Column, kind: Identifies) -> None:
        self.name, self.kind = column.name, kind
        ids = identifiers(column)
        self.ids: NDArray[Any] = ids.fill_null(NOBODY).to_numpy().astype(object)[column.index]
        self.numbers = ids.rank("dense").fill_null(0).to_numpy().astype(np.int64)[column.index]
        self.people, self.rows = int(self.numbers.max()), int((self.numbers > 0).sum())

    @property
    def repeats(self) -> bool:
        """Whether some ids have several rows."""
        few = _FEW_REPEATS * self.rows if self.kind is Identifies.UNKNOWN else 0
        return self.people > 1 and self.rows - self.people > few

    def pairs_with(self, numbers: NDArray[Any]) -> int:
        """How many different pairs its ids make with these, over the rows that have one."""
        return len(np.unique((self.numbers * (numbers.max() + 1) + numbers)[self.numbers > 0]))

    def notice(self) -> Notice:
        """What the review says once it is chosen."""
        unknown = len(self.ids) - self.rows
        return Notice(
            feature=self.name,
            code="repeated_patients",
            message=f"'{self.name}' is an identifier whose values repeat, so it is taken as the "
            f"patient: {self.rows:,} rows from {self.people:,} patients"
            + (f", and {counted(unknown, 'row')} with none" if unknown else "")
            + ". A patient's rows share a fold. If that is wrong, set `patient` or `no_patient`.",
        )


def find_patient(
    columns: Sequence[Column], ignored: Sequence[str], site: Column | None
) -> Candidate | None:
    """The identifier by which rows repeat patients, if any. Refuses where that is in doubt."""
    kinds = [(column, identifies(column)) for column in columns]
    found = [Candidate(c, kind) for c, kind in kinds if kind and kind is not Identifies.NO_PATIENT]
    people = [each for each in found if each.kind is Identifies.PERSON]
    if any(each.repeats or each.rows == len(each.ids) for each in people):
        found = people
    repeating = [each for each in found if each.repeats]
    best = min((each.kind.value for each in repeating), default=None)
    rivals = [each for each in repeating if each.kind.value == best]
    # `ignore` settles a choice, and answers the question of whether a column is the patient.
    heeded = [each for each in rivals if each.name not in ignored]
    rivals = heeded or [each for each in rivals if each.kind is not Identifies.UNKNOWN]
    if not rivals:
        return None
    first = max(rivals, key=lambda each: each.rows)
    alike = all(e.pairs_with(first.numbers) == e.people == first.people for e in rivals)
    if first.kind is Identifies.UNKNOWN or not alike:
        raise _in_doubt(rivals, "it is not clear which column, if any, tells patients apart")
    if site and first.pairs_with(site.index) >= 1.5 * first.people:
        raise _in_doubt(rivals, "each site may give the same ids to patients of its own")
    return first


def _in_doubt(candidates: Sequence[Candidate], why: str) -> InvalidInput:
    listed = ", ".join(f"'{c.name}' ({c.people:,} values in {c.rows:,} rows)" for c in candidates)
    return InvalidInput(
        f"Identifiers repeat, and {why}: {listed}. Name one as `patient`, so that a patient's rows "
        "share a fold, or set `no_patient` if every row is another patient.",
        column=candidates[0].name,
        option="patient",
        candidates=[candidate.name for candidate in candidates],
    )

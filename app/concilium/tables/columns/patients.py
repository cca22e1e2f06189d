"""Whose row it is."""

from typing import Any

import polars as pl
from numpy.typing import NDArray

from concilium.errors import InvalidInput
from concilium.tables.files.table import Column


def identifiers(column: Column, pattern: str | None = None) -> pl.Series:
    """For each distinct text; null where it is missing or the pattern finds nothing.

    The pattern's first group is taken, or its whole match. Its engine runs in linear time.
    """
    # A spreadsheet or a data frame writes the identifier 17 as 17.0.
    names = column.cells.text.str.replace(r"^(\d+)\.0$", "${1}")
    if pattern:
        try:
            names = names.str.extract(pattern, 1).fill_null(names.str.extract(pattern, 0))
        except pl.exceptions.PolarsError:
            raise InvalidInput(
                "`patient_pattern` is not a regular expression that can be used here: "
                "look-around and back-references are not supported.",
                option="patient_pattern",
            ) from None
    return pl.select(pl.when(pl.Series(column.present) & (names != "")).then(names)).to_series()


def read_patients(column: Column, pattern: str | None) -> NDArray[Any]:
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

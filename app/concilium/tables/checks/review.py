"""What a user is told about a file before anything is trained on it."""

import warnings
from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, Field

from concilium.tables.schema import FeatureType, Notice

Role = Literal["feature", "target", "patient", "site", "date", "context", "ignored", "left_out"]
Format = Literal[
    "csv",
    "workbook",
    "parquet",
    "spss",
    "spss_portable",
    "stata",
    "sas",
    "sas_transport",
    "arff",
    "frame",
    "records",
]
CONTEXT_ROLES = ("site", "date", "context")


class FileReading(BaseModel):
    """How the file was read. `ReadOptions` overrides the fields of the same name."""

    format: Format
    gzip: bool = False
    sheet: str | None = None
    sheets: list[str] | None = Field(None, description="All of a workbook's.")
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header_row: int | None = None


class ColumnReview(BaseModel):
    """What became of one column."""

    name: str
    role: Role
    reason: str | None = Field(None, description="The code of the warning that left it out.")
    type: FeatureType | None = None
    likely: Literal["site", "date"] | None = Field(
        None, description="A use that may suit it better."
    )
    missing: int
    distinct: int
    auroc: float | None = Field(
        None, description="How well this column alone tells the classes apart; 0.5 is chance."
    )


class Review(BaseModel):
    """The warnings about a table, how it was read, and what became of each column."""

    warnings: list[Notice]
    read: FileReading
    columns: list[ColumnReview]


class DataWarning(UserWarning):
    """A `Notice` about a table, as the library raises it."""


def warn_of(notices: Iterable[Notice]) -> None:
    """Raise each as a `DataWarning`, at the line that called this function's caller."""
    for notice in notices:
        warnings.warn(f"{notice.message} [{notice.code}]", DataWarning, stacklevel=3)

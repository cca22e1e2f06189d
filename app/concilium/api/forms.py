"""The multipart forms that carry a file."""

from fastapi import UploadFile
from pydantic import Field
from pydantic_core import from_json

from concilium.errors import InvalidInput
from concilium.services.parsing import parse
from concilium.services.shapes import Name
from concilium.tables.files.delimited import FORMATS
from concilium.tables.schema import DatasetOptions, ReadOptions


class FileForm(ReadOptions):
    file: UploadFile = Field(description=f"{FORMATS}, gzipped or not.")

    def content(self) -> bytes:
        return self.file.file.read()

    def read_options(self) -> ReadOptions:
        """The form's fields that override the reader."""
        return ReadOptions(**{name: getattr(self, name) for name in ReadOptions.model_fields})


class DatasetForm(FileForm):
    name: Name = Field(examples=["liver"])
    target: str = Field(description="The column that holds the diagnosis.")
    patient: str | None = Field(None, description="The column that tells patients apart.")
    patient_pattern: str | None = Field(
        None, description="A regular expression that finds the patient within that column."
    )
    no_patient: bool = Field(False, description="No column tells patients apart: look for none.")
    site: str | None = Field(None, description="The column of hospitals, clinics or centres.")
    date: str | None = Field(None, description="The column of dates, or of days from any start.")
    context: list[str] = Field([], description="Columns to evaluate by, and never learn from.")
    ignore: list[str] = Field([], description="Columns that must not be features.")
    columns: str = Field(
        "{}",
        description="JSON: for a column, what the file cannot say.",
        examples=['{"glucose": {"missing_values": [0], "unit": "mg/dL"}}'],
    )
    labels: str = Field(
        "{}",
        description="JSON: classes to `rename` (or merge), to `exclude`, and that are `normal`.",
        examples=['{"rename": {"0": "well", "1": "ill"}, "normal": ["well"]}'],
    )
    dry_run: bool = Field(False, description="Read and check the file, and store nothing.")

    def options(self) -> DatasetOptions:
        """The form's fields as a dataset's options, with those in JSON parsed."""
        plain = self.model_dump(include=set(DatasetOptions.model_fields))
        nested = {name: _json(name, getattr(self, name)) for name in ("columns", "labels")}
        return parse(DatasetOptions, plain | nested | {"read": self.read_options()})


def _json(field: str, text: str) -> object:
    try:
        return from_json(text)
    except ValueError as error:
        raise InvalidInput(f"{field} is not JSON: {error}.", field=field) from None

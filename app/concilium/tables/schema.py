"""What a table's columns are, and what a user may say about them."""

import codecs
import re
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, field_validator, model_validator

FeatureType = Literal["number", "category"]
Censored = Literal["limit", "missing"]
DateOrder = Literal["dmy", "mdy", "ymd"]
# One end may be open: [0, null].
Limits = tuple[FiniteFloat | None, FiniteFloat | None]
ShortText = Annotated[str, Field(max_length=500)]

_CHARACTER_SETS = re.compile("ascii|utf-[813]|cp|iso|mac|euc|gb|big5|shift|koi8|tis")


class Notice(BaseModel):
    """A warning about a dataset or a case."""

    model_config = ConfigDict(frozen=True)

    feature: str | None = None
    code: str
    message: str


class Feature(BaseModel):
    """One input of a model, as it was in the training table."""

    model_config = ConfigDict(frozen=True)

    name: str
    type: FeatureType
    missing: int = Field(0, description="Rows with no value.")
    categories: list[str] | None = None
    min: float | None = None
    max: float | None = None
    unit: str | None = None
    limits: Limits | None = Field(None, description="A value outside them is refused.")
    missing_values: list[str] | None = Field(None, description="Codes that stand for no value.")
    censored: Censored | None = None
    case_sensitive: bool | None = None
    informative_missing: bool | None = Field(
        None, description="Whether the model may learn from the absence of a value."
    )
    test: str | None = Field(None, description="The test that gives it; by default, its own.")
    cost: float | None = Field(None, description="Of the whole test; by default, 1.")
    binary: bool | None = Field(None, description="Whether it is a number that is only 0 or 1.")
    usual: tuple[float, float] | None = Field(
        None, description="A value outside this range is named as a likely slip."
    )


class Schema(BaseModel):
    """The columns of a dataset, and so of every model trained on it."""

    model_config = ConfigDict(frozen=True)

    target: str
    classes: list[str]
    normal: list[str] = []
    features: list[Feature]
    patient: str | None = None
    patient_pattern: str | None = None
    site: str | None = Field(None, description="The context column that holds each row's site.")
    date: str | None = Field(None, description="The context column that orders the rows in time.")
    context: list[Feature] = Field([], description="Kept for evaluation, and never learned from.")
    unused: list[str] = Field(
        [], description="The file's other columns. A case may hold them, to no effect."
    )


class Options(BaseModel):
    """A misspelt option is refused; a code may be typed as a number or as text."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, hide_input_in_errors=True
    )


class ColumnOptions(Options):
    """What the file cannot say about one column."""

    type: FeatureType | None = Field(
        None, description="Also keeps a column taken for an identifier, a date or text."
    )
    missing_values: list[ShortText] = Field([], max_length=100)
    not_missing: list[ShortText] = Field(
        [], max_length=100, description="Real values that look like gaps, such as NA or 999."
    )
    informative_missing: bool = False
    limits: Limits | None = None
    unit: ShortText | None = None
    censored: Censored | None = Field(
        None, description="Read a result such as <0.3 as its limit, or as missing."
    )
    case_sensitive: bool = Field(False, description="Keep categories such as AA and Aa apart.")
    test: ShortText | None = Field(None, description="Features of one test are ordered together.")
    cost: FiniteFloat | None = Field(None, gt=0, description="Of the whole test, in any one unit.")

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        if self.type == "category" and (self.limits or self.censored):
            raise ValueError("limits and censored are for numbers")
        low, high = self.limits or (None, None)
        if low is not None and high is not None and low > high:
            raise ValueError("limits are [lowest, highest]")
        return self


class Labels(Options):
    """Changes to the target's classes. Renaming two labels to one name merges them."""

    rename: dict[ShortText, ShortText] = Field({}, max_length=1000)
    exclude: list[ShortText] = Field(
        [], max_length=1000, description='Labels whose rows are dropped; "" drops unlabelled rows.'
    )
    normal: list[ShortText] = Field(
        [], max_length=1000, description="Risk is one minus the probability of these classes."
    )


class ReadOptions(Options):
    """Overrides of what the reader would work out from the file."""

    sheet: ShortText | None = None
    encoding: ShortText | None = None
    delimiter: str | None = Field(None, pattern=r'^[^"\r\n]$')
    decimal: Literal[".", ","] | None = None
    date_order: DateOrder | None = Field(None, description="Of day, month and year in 01/02/2024.")
    header_row: int | None = Field(
        None, ge=0, le=1_000_000, description="Counted from 1; 0 if the file has no header."
    )
    skip_rows: list[int] = Field([], max_length=10_000, description="Units, totals, footnotes.")
    pad_rows: bool = Field(False, description="Read the cells that a short row lacks as missing.")

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, name: str | None) -> str | None:
        try:
            # Python also has codecs for escapes, host names and compression.
            if name is None or _CHARACTER_SETS.match(codecs.lookup(name).name):
                return name
        except LookupError:
            pass
        raise ValueError("not a known character set, such as utf-8 or windows-1250")


class DatasetOptions(Options):
    """How a table becomes a dataset: docs/datasets.md explains each."""

    target: str
    patient: str | None = None
    patient_pattern: ShortText | None = Field(
        None, description="A regular expression that finds the patient within that column."
    )
    no_patient: bool = Field(False, description="No column tells patients apart: look for none.")
    site: str | None = None
    date: str | None = None
    context: list[str] = []
    ignore: list[str] = []
    columns: dict[str, ColumnOptions] = {}
    labels: Labels = Labels()
    read: ReadOptions = ReadOptions()

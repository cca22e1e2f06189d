"""Columns that are no features: identifiers, dates and free text."""

import re

import numpy as np

from concilium.tables.columns.cells import WITH_UNIT, Kind
from concilium.tables.columns.spelling import name_words
from concilium.tables.files.table import Column
from concilium.tables.schema import Notice

_SUBJECT = "patient|pat|pt|subject|subj|person|participant|study"
_THING = "record|case|sample|specimen|encounter|admission|hadm|stay|row|serial|file|first|last|full"
_ID_NAME = re.compile(
    rf"({_SUBJECT}|{_THING})(code)?(id|identifier|no|nr|nbr|num|number|name|key)"
    rf"|({_SUBJECT})code|id({_SUBJECT})"
    r"|id|pid|mrn|ssn|uuid|guid|patient|subject|participant|name|surname|(medicalrecord|nhs)number"
)
_COUNTS = [["no"], ["nr"], ["nbr"], ["num"], ["number"]]
_DATE_WORDS = {"date", "datum", "dob", "birthdate", "datetime", "timestamp"}
_NOTE_WORDS = {"note", "notes", "comment", "comments", "remark", "remarks"}
_COMPACT_DATE = r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])$"
_STEM = r"^(.+)[-_][^-_]+$"


def left_out(column: Column) -> Notice | None:
    """Why the column cannot be a feature, if it cannot."""
    if column.distinct < 2:
        return None
    if _is_date(column):
        return leaving(column, "date", "holds dates or times", "Derive an age or a duration.")
    if _is_free_text(column):
        return leaving(column, "free_text", "holds free text")
    if _is_identifier(column):
        return leaving(column, "identifier", "looks like an identifier", _patient_hint(column))
    return None


def leaving(column: Column, code: str, reason: str, advice: str = "") -> Notice:
    advice = advice or f"`columns.{column.name}.type` keeps it."
    message = f"'{column.name}' {reason} and is left out. {advice}"
    return Notice(feature=column.name, code=code, message=message)


def _all_numeric(column: Column) -> bool:
    return bool(column.cells.numeric[column.present].all())


def _is_date(column: Column) -> bool:
    if not _all_numeric(column):
        return column.rows_with(column.of_kind(Kind.DATE)) > column.filled / 2
    least = column.cells.point[column.present].min()
    if least > 10_000 and _DATE_WORDS.intersection(name_words(column.name)):
        return True  # days or seconds since an epoch
    return bool(least > 1e7 and column.cells.matching(_COMPACT_DATE)[column.present].all())


def _is_free_text(column: Column) -> bool:
    if column.rows_with(column.of_kind(Kind.WORD)) <= column.filled / 2:
        return False
    variety = column.distinct / column.filled
    if variety < 0.2:
        return False
    if _NOTE_WORDS.intersection(name_words(column.name)):
        return True
    wordy = column.cells.matching(r"\S+\s+\S+\s+\S+\s+\S")[column.present].mean() > 0.5
    return bool(wordy and (column.distinct > 20 or (variety > 0.8 and column.distinct > 2)))


def _is_identifier(column: Column) -> bool:
    numeric = _all_numeric(column)
    if numeric and (column.cells.point[column.present] % 1 != 0).any():
        return False
    words, variety = name_words(column.name), column.distinct / column.filled
    # `admission_number` may count a patient's admissions, where `admission_id` cannot.
    many = 50 if words[-1:] in _COUNTS and not re.match(_SUBJECT, "".join(words)) else 10
    if _ID_NAME.fullmatch("".join(words)) and (column.distinct >= many or variety > 0.5):
        return True
    if words[-1:] == ["id"] and variety > 0.5:
        return True
    if numeric and variety == 1 and _is_serial(column):
        return True
    # Measurements with stray text among them are for the type check to refuse.
    measured = column.of_kind(Kind.NUMBER, Kind.CENSORED) | column.cells.matching(WITH_UNIT)
    if column.rows_with(measured & column.present) > column.filled / 2:
        return False
    return column.distinct >= 20 and variety > 0.7


def _is_serial(column: Column) -> bool:
    """Whole numbers, all different, that count the rows or are no way to write a measurement."""
    values = column.cells.point[column.index][column.present[column.index]]
    rows, least, most = len(values), values.min(), values.max()
    if rows < 20:
        return False
    dense = most - least < 1.2 * rows and (least <= 1 or most >= 150)
    ascending = rows >= 100 and (np.diff(values) > 0).all()
    padded = column.of_kind(Kind.PADDED).any()
    return bool(padded or dense or ascending or (least >= 1e7 and most < 10 * least))


def _patient_hint(column: Column) -> str:
    advice = "If it holds the patient, {}, so that one person's rows share a fold."
    if column.distinct < column.filled:
        return advice.format(f"name it as `patient` ({column.distinct:,} people)")
    stems = column.cells.text.filter(column.present).str.extract(_STEM)
    if not stems.null_count() and 10 <= stems.n_unique() <= column.filled / 1.5:
        found = f"`patient_pattern` {_STEM} ({stems.n_unique():,} people)"
        return advice.format(f"name it as `patient` with the {found}")
    return ""

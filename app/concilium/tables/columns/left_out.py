"""Columns that are no features: identifiers, dates and free text.

An identifier is told by its name and its values together. Neither is enough: `hospital_number`
and `platelet_number` may hold the same digits, and `hospital_id` three values or three thousand.
"""

import re
from enum import Enum, auto

import numpy as np

from concilium.tables.columns.cells import WITH_UNIT, Kind
from concilium.tables.columns.dates import are_compact_dates
from concilium.tables.columns.spelling import name_words
from concilium.tables.files.table import Column
from concilium.tables.schema import Notice


class Identifies(Enum):
    """What an identifier tells apart. The earlier it stands, the better it marks the patient."""

    PERSON = auto()
    FULL_NAME = auto()
    RECORD = auto()  # A visit or a sample: one patient's, who may have others.
    UNKNOWN = auto()
    NO_PATIENT = auto()  # A doctor, a first name, a postcode.


_PERSON = "patient(en)?|pa[cz]iente|subject|subj|sujet|person|participant|proband(en)?|respondent"
_OWNER = (
    f"{_PERSON}|pat|pt|sub|individual|member|client|volunteer|animal|chart|medicalrecord|medrec|mrn?"
    "|nhs|chi|dossier|folder|socialsecurity|national|healthcard"
)
_PLACE = "hospital|hosp|unit|clinic"
_RECORD = (
    "study|record|file|case|fall|visit|encounter|enc|admission|adm|hadm|(icu)?stay|episode|sample"
    "|specimen|accession|exam|scan|image|slide|lesion|order|request|account|claim|row|serial"
    "|sequence|registry|registration|enroll?ment|randomi[sz]ation|screening"
)
_ID = "u?id|identifier|identification|key"
_NUMBER = "no|nr|nbr|num|number|nummer|numero"
_MARK = f"({_ID}|{_NUMBER}|code|ref|reference)+"
_PERSON_IDS = "mrn|ssn|uhid|empi|seqn|pesel"
_SHORT_IDS = {"urn", "bsn", "cpr", "nhc", "ipp"}  # These may also stand for a finding.
_OTHER_PEOPLE = (
    "doctor|dr|physician|clinician|surgeon|consultant|nurse|provider|operator|reader|rater|gp"
    "|staff|technician|radiologist|pathologist"
)
_NOT_PATIENTS = re.compile(
    rf"{_OTHER_PEOPLE}|{_PLACE}|site|cent(re|er)|ward|room|bed|department|facility|practice|region"
    r"|zip|post(al|code)?|type|source|disposition|diag\w*|dx|icd|drg|cpt|loinc|snomed|drug|atc"
    r"|medication|procedure|test|gene|batch|lot|plate|device|machine|scanner|day|week|month|year|age"
)
_COUNTED = re.compile(
    r"counts?|total|of|per|cells?|cop(y|ies)|colon(y|ies)|cfu|platelets?|plt|[wr]bc|\w+(cyte|phil)s?"
)
_PART_OF_NAME = "first|last|middle|given|family|maiden|sur|fore|nick|vor|nach"
_PERSONAL_NAME = (
    f"({_PART_OF_NAME}|f|l|{_OTHER_PEOPLE}|mother|father|parent|guardian|spouse|kin|contact)s?names?"
    f"|name({_PART_OF_NAME})|pr[eé]nom|apellidos?|cognome|initials"
)
_FULL_NAME = f"({_PERSON}|pat|pt|client)?s?(full)?name|(name(of)?|nom|nome|nombre)({_PERSON})?"
_CONTACT = f"(e?mail|(tele)?phone|address|street)({_NUMBER}|address)?"
# Words that only happen to end like `ptid` and `eid`.
_ORDINARY = {"acid", "lipid", "fluid", "covid", "valid", "rapid", "solid", "mid", "sid"}
_DATE_WORDS = {"date", "datum", "dob", "birthdate", "datetime", "timestamp"}
_NOTE_WORDS = {"note", "notes", "comment", "comments", "remark", "remarks"}
_STEM = r"^(.+)[-_][^-_]+$"


def left_out(column: Column) -> Notice | None:
    """Why the column cannot be a feature, if it cannot."""
    if column.distinct < 2:
        return None
    if identifies(column):
        return leaving(column, "identifier", "looks like an identifier", _patient_hint(column))
    if _is_date(column):
        advice = "If it says when the patient was seen, name it as `date`, to test on later rows."
        return leaving(column, "date", "holds dates or times", f"{advice} Or derive an age.")
    if _is_free_text(column):
        return leaving(column, "free_text", "holds free text")
    return None


def leaving(column: Column, code: str, reason: str, advice: str = "") -> Notice:
    """The warning that a column is left out."""
    advice = advice or f"`columns.{column.name}.type` keeps it."
    message = f"'{column.name}' {reason} and is left out. {advice}"
    return Notice(feature=column.name, code=code, message=message)


def identifies(column: Column) -> Identifies | None:
    """None unless the column is an identifier."""
    numbers = column.cells.point[column.present]
    if column.distinct < 2 or (_all_numeric(column) and (numbers % 1 != 0).any()):
        return None
    words = [w for w in name_words(re.sub("(?i)#|n[°º]", " no ", column.name)) if not w.isdigit()]
    if found := _as_person(column, words):  # Whose id may well look like a date: 12-03-45.
        return found
    if _is_date(column) or _is_free_text(column):
        return None
    found = _as_record(column, words) or _by_mark(column, words) or _by_values(column, words)
    if found is Identifies.UNKNOWN and any(map(_NOT_PATIENTS.fullmatch, words)):
        return Identifies.NO_PATIENT if _variety(column) > 0.5 else None
    return found


def _ends_as(words: list[str], pattern: str) -> bool:
    """Words may be joined, and others may stand before them: `USUBJID`, `anon_pat_no`."""
    return any(re.fullmatch(pattern, "".join(words[-count:])) for count in range(1, 6))


def _as_person(column: Column, words: list[str]) -> Identifies | None:
    """The plainer the name, the less is asked of the values."""
    if _ends_as(words, f"u?({_PERSON})s?({_ID})|{_PERSON_IDS}"):
        return Identifies.PERSON
    if not _has_values(column, 5):
        return None
    whole, wide = "".join(words), _is_wide(column)
    if _ends_as(words, _CONTACT) and wide:
        return Identifies.NO_PATIENT
    if not _all_numeric(column) and _ends_as(words, _PERSONAL_NAME):
        return Identifies.NO_PATIENT
    if not _all_numeric(column) and re.fullmatch(_FULL_NAME, whole):
        return Identifies.FULL_NAME
    if re.fullmatch(f"({_PERSON})({_NUMBER})?", whole):
        return Identifies.PERSON
    if not _has_values(column, 10):
        return None
    named = _ends_as(words, f"u?({_OWNER})s?{_MARK}|({_ID}|{_NUMBER})({_OWNER})|pid")
    named |= wide and whole in _SHORT_IDS
    # A patient's number at a hospital has many values, and the hospital's own has few.
    at_place = _ends_as(words, f"({_PLACE}){_MARK}")
    own = _variety(column) > 0.25 or (wide and column.distinct >= 20 and _ends_as(words, _NUMBER))
    return Identifies.PERSON if named or (at_place and own) else None


def _as_record(column: Column, words: list[str]) -> Identifies | None:
    whole = "".join(words)
    if _ends_as(words, f"({_RECORD})({_ID}|name)|({_ID})({_RECORD})") or whole in ("id", "uid"):
        found = _has_values(column, 10)
    elif _ends_as(words, f"({_RECORD}){_MARK}"):
        # `admission_number` may count a patient's admissions, where `admission_id` cannot.
        found = _has_values(column, 10 if _is_wide(column) else 50)
    elif re.fullmatch(f"{_RECORD}|barcode", whole):
        found = _is_wide(column) and column.distinct >= 20 and _variety(column) > 0.5
    else:
        return None
    few_rows_each = _variety(column) >= 0.1 or whole == "id"
    return (Identifies.RECORD if few_rows_each else Identifies.UNKNOWN) if found else None


def _by_mark(column: Column, words: list[str]) -> Identifies | None:
    """An unknown word beside `id` or `number`."""
    if not words or any(map(_COUNTED.fullmatch, words)):
        return None
    last, varied = words[-1], _variety(column) > 0.5
    if re.fullmatch(f"{_ID}|[gu]uid", last) or words[0] == "id":
        found = varied or _has_small_groups(column)
    elif re.fullmatch(_MARK, last):
        found = _is_wide(column) and _has_small_groups(column)
    else:
        joined = re.fullmatch(r"\w{1,3}id", last) and last not in _ORDINARY
        found = bool(joined) and _has_small_groups(column) and (varied or _is_wide(column))
    return Identifies.UNKNOWN if found else None


def _by_values(column: Column, words: list[str]) -> Identifies | None:
    if not _has_small_groups(column):
        return None
    if _all_numeric(column):
        counted = any(map(_COUNTED.fullmatch, words))
        return Identifies.UNKNOWN if not counted and _is_serial(column) else None
    # Measurements with stray text among them are for the type check to refuse.
    measured = column.of_kind(Kind.NUMBER, Kind.CENSORED, Kind.SIGNED, Kind.PAIR, Kind.ERROR)
    measured |= column.present & column.cells.matching(WITH_UNIT)
    if column.rows_with(measured) > column.filled / 2:
        return None
    texts = column.cells.text.filter(column.present)
    prefixes = texts.str.extract(r"^(\p{L}+[-_ ]?)\d+$")
    one_series = not prefixes.null_count() and prefixes.n_unique() == 1
    one_series &= not any(map(_NOT_PATIENTS.fullmatch, words))
    if one_series or texts.str.contains(r"^[0-9a-fA-F-]{16,}$").all():
        return Identifies.UNKNOWN
    if _variety(column) <= 0.7:
        return None
    return Identifies.UNKNOWN if texts.str.contains(r"\d").all() else Identifies.NO_PATIENT


def _is_serial(column: Column) -> bool:
    """Whole numbers that count the rows or the patients, or are no way to write a measurement."""
    values = column.cells.point[column.index][column.present[column.index]]
    least, most, steps = values.min(), values.max(), np.diff(values)
    if (least >= 1e7 and most < 10 * least) or (least >= 1e4 and most < 1.2 * least):
        return True
    dense = most - least < 1.2 * column.distinct
    if column.distinct < column.filled:
        return bool(dense and (steps >= 0).all() and (least == 1 or least >= 100))
    ascending = len(values) >= 100 and (steps > 0).all()
    padded = column.of_kind(Kind.PADDED).any()
    return bool(padded or ascending or (dense and (least <= 1 or most >= 150)))


def _variety(column: Column) -> float:
    return column.distinct / column.filled


def _has_values(column: Column, fewest: int) -> bool:
    """Whether it has so many different values, or as many as a small table leaves room for."""
    return column.distinct >= fewest or _variety(column) > 0.5


def _has_small_groups(column: Column) -> bool:
    """Many values with few rows each, as patients have."""
    return column.distinct >= 20 and _variety(column) >= 0.05


def _is_wide(column: Column) -> bool:
    """Whether every value is longer than a count or a position would be."""
    return bool((column.cells.text.filter(column.present).str.len_chars() >= 4).all())


def _all_numeric(column: Column) -> bool:
    return bool(column.cells.numeric[column.present].all())


def _is_date(column: Column) -> bool:
    if not _all_numeric(column):
        return column.rows_with(column.of_kind(Kind.DATE)) > column.filled / 2
    least = column.cells.point[column.present].min()
    if least > 10_000 and _DATE_WORDS.intersection(name_words(column.name)):
        return True  # days or seconds since an epoch
    return bool(least > 1e7 and are_compact_dates(column))


def _is_free_text(column: Column) -> bool:
    if column.rows_with(column.of_kind(Kind.WORD)) <= column.filled / 2:
        return False
    variety = _variety(column)
    if variety < 0.2:
        return False
    if _NOTE_WORDS.intersection(name_words(column.name)):
        return True
    wordy = column.cells.matching(r"\S+\s+\S+\s+\S+\s+\S")[column.present].mean() > 0.5
    return bool(wordy and (column.distinct > 20 or (variety > 0.8 and column.distinct > 2)))


def _patient_hint(column: Column) -> str:
    stems = column.cells.text.filter(column.present).str.extract(_STEM)
    if stems.null_count() or not 10 <= stems.n_unique() <= column.distinct / 1.5:
        return ""
    return (
        f"If it holds the patient, name it as `patient` with the `patient_pattern` {_STEM} "
        f"({stems.n_unique():,} people), so that one person's rows share a fold."
    )

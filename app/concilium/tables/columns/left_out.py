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


_PERSON = "patient(en|s)?|pa[cz]iente|subject|subj|sujet|person|participant|proband(en)?|respondent"
_OWNER = (
    f"{_PERSON}|pat|pt|sub|individual|member|client|volunteer|animal|chart|medicalrecord|medrec|mrn?"
    "|nhs|chi|dossier|folder|insurance|socialsecurity|national|health(card)?"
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
_PERSON_IDS = "mrn|ssn|uhid|urn|empi|pid|seqn|pesel|bsn|cpr|nhc|ipp"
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
_PERSONAL = re.compile(
    rf"({_PART_OF_NAME}|f|l|{_OTHER_PEOPLE}|mother|father|parent|guardian|spouse|kin|contact)s?names?"
    rf"|name({_PART_OF_NAME})|pr[eé]nom|apellidos?|cognome|initials"
    rf"|(e?mail|(tele)?phone|address|street)({_NUMBER}|address)?"
)
_FULL_NAME = re.compile(
    rf"({_PERSON}|pat|pt|client)?s?(full)?name|(name(of)?|nom|nome|nombre)({_PERSON})?"
)
# Words that only happen to end like `ptid` and `eid`.
_ORDINARY = {"acid", "lipid", "fluid", "covid", "valid", "rapid", "solid", "mid", "sid"}
_DATE_WORDS = {"date", "datum", "dob", "birthdate", "datetime", "timestamp"}
_NOTE_WORDS = {"note", "notes", "comment", "comments", "remark", "remarks"}
_STEM = r"^(.+)[-_][^-_]+$"


def left_out(column: Column) -> Notice | None:
    """Why the column cannot be a feature, if it cannot."""
    if column.distinct < 2:
        return None
    if _is_date(column):
        advice = "If it says when the patient was seen, name it as `date`, to test on later rows."
        return leaving(column, "date", "holds dates or times", f"{advice} Or derive an age.")
    if _is_free_text(column):
        return leaving(column, "free_text", "holds free text")
    if identifies(column):
        return leaving(column, "identifier", "looks like an identifier", _patient_hint(column))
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
    if _is_date(column) or _is_free_text(column):
        return None
    words = [w for w in name_words(re.sub("(?i)#|n[°º]", " no ", column.name)) if not w.isdigit()]
    found = _by_known_name(column, words) or _by_mark(column, words) or _by_values(column, words)
    if found is Identifies.UNKNOWN and any(map(_NOT_PATIENTS.fullmatch, words)):
        return Identifies.NO_PATIENT if _variety(column) > 0.5 else None
    return found


def _by_known_name(column: Column, words: list[str]) -> Identifies | None:
    """Words may be joined, and others may stand before them: `USUBJID`, `anon_pat_no`."""
    tails = ["".join(words[at:]) for at in range(len(words))]

    def named(pattern: str, fewest: int) -> bool:
        varied = column.distinct >= fewest or _variety(column) > 0.5
        return varied and any(re.fullmatch(pattern, tail) for tail in tails)

    if not _all_numeric(column):
        if named(_PERSONAL.pattern, 5):
            return Identifies.NO_PATIENT
        if _FULL_NAME.fullmatch("".join(words)) and named(".+", 5):
            return Identifies.FULL_NAME
    elif named(rf"(tele)?phone({_NUMBER})?", 5):
        return Identifies.NO_PATIENT
    alone = len(words) == 1 and named(_PERSON, 5)
    if alone or named(f"u?({_OWNER}){_MARK}|({_ID}|{_NUMBER})({_OWNER})|{_PERSON_IDS}", 5):
        return Identifies.PERSON
    if named(f"({_PLACE}){_MARK}", 10):  # The patient's number there, or the hospital's own?
        own_number = named(f".*({_NUMBER})", 20) and _is_wide(column)
        return Identifies.PERSON if own_number or _variety(column) > 0.25 else None
    # `admission_number` may count a patient's admissions, where `admission_id` cannot.
    numbered = named(f"({_RECORD}){_MARK}", 10 if _is_wide(column) else 50)
    if numbered or named(f"({_RECORD})({_ID}|name)|({_ID})({_RECORD})", 10):
        return Identifies.RECORD if _variety(column) >= 0.1 else Identifies.UNKNOWN
    bare = named("u?u?id|guid", 10) or (named(f"{_RECORD}|barcode", 20) and _is_wide(column))
    return Identifies.RECORD if bare and len(words) == 1 else None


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

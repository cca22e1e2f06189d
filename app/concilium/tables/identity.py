"""Who is who: a row's or a case's patient, which answers are one case, what a model has seen.

Folds, validation, the gate, monitoring, outcomes, extension, search and erasure all ask here.
"""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

import msgspec
import numpy as np
from numpy.typing import NDArray

from concilium.arrays import Bools, Ints
from concilium.errors import InvalidInput
from concilium.tables.columns.spelling import tidy
from concilium.tables.schema import Schema

if TYPE_CHECKING:
    import polars as pl

    from concilium.tables.dataset import Dataset

NOBODY = ""
"""In `Dataset.patients`, a row whose patient is not known."""

MOST_ID_CHARACTERS = 200

# How a dataset of format 1 marks such a row.
_STAND_IN = "\x01"
# A spreadsheet or a data frame writes the identifier 17 as 17.0.
_WHOLE = re.compile(r"([0-9]+)\.0")
_RESPELT: WeakKeyDictionary[Dataset, NDArray[Any]] = WeakKeyDictionary()


def normal_id(text: str) -> str:
    """The one spelling of a patient's or a case's id; empty if it is blank.

    Letter case and leading zeros are kept, since record systems tell patients apart by them.
    """
    if not (text.isascii() and text.replace("-", "").isalnum()):
        text = tidy(unicodedata.normalize("NFKC", tidy(text)))
        if whole := _WHOLE.fullmatch(text):
            return whole[1]
    return text


def found_by(pattern: str, texts: pl.Series) -> pl.Series:
    """The pattern's first group, or its whole match. The engine runs in linear time."""
    return texts.str.extract(pattern, 1).fill_null(texts.str.extract(pattern, 0))


def patient_of_case(
    schema: Schema, patient_id: str | None, features: Mapping[str, object]
) -> str | None:
    """A case names its patient by `patient_id`, or as its table did, in the patient column."""
    given = normal_id(patient_id) if patient_id else NOBODY
    if schema.patient is None or (cell := features.get(schema.patient)) is None:
        return given or None
    named = patient_in(cell, schema.patient_pattern)
    if named is None:
        raise InvalidInput(f"'{schema.patient}' accepts a patient's id.", field=schema.patient)
    # One of the two could be neither found nor erased.
    if given and named and given not in (named, normal_id(str(cell))):
        raise InvalidInput(
            f"patient_id and '{schema.patient}' name different patients. Send only one of them.",
            field="patient_id",
        )
    return named or given or None


def patient_in(cell: object, pattern: str | None) -> str | None:
    """The id in a value of the patient column: `NOBODY` if it is missing, None if it is no id."""
    # Imported here, so that a model can be loaded and asked without the reader of tables.
    import polars as pl

    from concilium.tables.columns.cells import MISSING

    if isinstance(cell, bool) or not isinstance(cell, str | int | float):
        return None
    text = normal_id(str(cell))
    if not text or text.lower() in MISSING:
        return NOBODY
    if pattern:
        text = normal_id(found_by(pattern, pl.Series([text]))[0] or "")
    return text if 0 < len(text) <= MOST_ID_CHARACTERS else None


class Asked(NamedTuple):
    """An answer, as far as its record says what it was about."""

    id: str
    model: str
    version: int
    caller: str
    case_id: str | None
    patient_id: str | None
    features: bytes


class OneCase(NamedTuple):
    """The answers about one case, oldest first."""

    patient: str | None
    answers: list[Asked]


def cases(answers: Iterable[Asked]) -> list[OneCase]:
    """Tell apart the cases among one model's answers under one case id, which callers reuse.

    Answers that name one patient are one case. An answer that names none goes on from its
    caller's previous one; but where that names none either, only if their values are alike.
    """
    runs: list[list[Asked]] = []
    patients: list[str | None] = []
    open_runs: dict[str, int] = {}
    for answer in sorted(answers):
        at = open_runs.get(answer.caller)
        if at is None or not _goes_on(answer, runs[at][-1], patients[at]):
            at = open_runs[answer.caller] = len(runs)
            runs.append([])
            patients.append(None)
        runs[at].append(answer)
        patients[at] = patients[at] or answer.patient_id
    found: dict[str | int, OneCase] = {}
    for at, (run, patient) in enumerate(zip(runs, patients, strict=True)):
        found.setdefault(patient or at, OneCase(patient, [])).answers.extend(run)
    return [OneCase(patient, sorted(answers)) for patient, answers in found.values()]


def _goes_on(answer: Asked, previous: Asked, patient: str | None) -> bool:
    if patient:
        return answer.patient_id in (None, patient)
    # A correction changes a value or two, and a work-up fills gaps. Another patient changes most.
    now, before = (msgspec.json.decode(each.features) for each in (answer, previous))
    both = [name for name in now if now[name] is not None and before.get(name) is not None]
    return sum(now[name] != before[name] for name in both) <= max(1, len(both) / 2)


def patient_ids(dataset: Dataset) -> NDArray[Any]:
    """Each row's patient, or `NOBODY`.

    A stored dataset is sealed by its digest, so ids of earlier releases are respelt here.
    """
    if dataset.patients is None:
        return np.full(len(dataset.y), NOBODY, dtype=object)
    if dataset not in _RESPELT:
        stored = list(map(str, dataset.patients.tolist()))
        ids = {text: NOBODY if text[:1] == _STAND_IN else normal_id(text) for text in set(stored)}
        _RESPELT[dataset] = np.array([ids[text] for text in stored], dtype=object)
    return _RESPELT[dataset]


def patients_of(dataset: Dataset) -> set[str]:
    """The patients that the dataset names."""
    return set(patient_ids(dataset).tolist()) - {NOBODY}


def names_every_patient(dataset: Dataset) -> bool:
    """Whether `groups` are patients, so that a count of them may be called a count of patients."""
    return dataset.patients is not None and bool((patient_ids(dataset) != NOBODY).all())


def rows_of(patients: Iterable[str], dataset: Dataset) -> Bools:
    """Which rows are those patients'."""
    wanted = set(patients) - {NOBODY}
    return np.array([patient in wanted for patient in patient_ids(dataset)], dtype=bool)


def groups(dataset: Dataset) -> Ints:
    """A number from 0 for each row; rows with one number are taken for one patient's.

    A row with no patient goes with the rows that have the same values, unless the table is coarse.
    """
    ids = patient_ids(dataset)
    named = ids != NOBODY
    numbers = np.zeros(len(ids), dtype=np.int64)
    patients, numbers[named] = np.unique(ids[named], return_inverse=True)
    if not named.all():
        keys = np.arange(len(ids)) if dataset.coarse else dataset.row_keys
        distinct, alike = np.unique(keys, return_inverse=True)
        owners = len(patients) + np.arange(len(distinct))
        owners[alike[named]] = numbers[named]
        numbers[~named] = owners[alike[~named]]
    return np.unique(numbers, return_inverse=True)[1].astype(np.int64)


class Seen(NamedTuple):
    """For each of some rows, what a model has met of it in training."""

    row: Bools
    patient: Bools

    @property
    def either(self) -> Bools:
        """The rows that cannot test the model."""
        return self.row | self.patient


def seen(rows: Dataset, training: Dataset, taken_in: Bools | None = None) -> Seen:
    """Both must be coded for the same schema.

    Where the rows are confirmed cases, `taken_in` says which of them were added to `training`.
    """
    places = twins(rows, training)
    row, patient = places >= 0, share_a_patient(rows, training)
    # In a coarse table equal values prove nothing: it takes the patient too, or the whole table.
    if training.coarse and (taken_in is not None or not _repeats(rows, training, places)):
        owned = set(_owned(training))
        row = patient & np.array([pair in owned for pair in _owned(rows)], dtype=bool)
    return Seen(row if taken_in is None else row | taken_in, patient)


def twins(rows: Dataset, training: Dataset) -> Ints:
    """For each row, a training row with the same values, its own patient's if possible; or -1.

    In a coarse table many patients have the same values, so there a training row is the twin of
    one row at most: the third with some values is paired with the third.
    """
    places: dict[object, int] = {}
    if training.coarse:
        places.update((pair, place) for place, pair in enumerate(_numbered(training)))
        return np.array([places.get(pair, -1) for pair in _numbered(rows)], np.int64)
    for place, (key, patient) in enumerate(_owned(training)):
        places[key] = places[key, patient] = place
    return np.array([places.get(pair, places.get(pair[0], -1)) for pair in _owned(rows)], np.int64)


def share_a_patient(rows: Dataset, training: Dataset) -> Bools:
    """Which rows are of patients that `training` names."""
    return rows_of(patients_of(training), rows)


def _repeats(rows: Dataset, training: Dataset, places: Ints) -> bool:
    """Whether one of the two tables holds all of the other, labels included."""
    paired = places >= 0
    is_whole = paired.sum() >= min(len(rows.y), len(training.y))
    return bool(is_whole) and np.array_equal(rows.y[paired], training.y[places[paired]])


def _owned(dataset: Dataset) -> Iterator[tuple[int, str]]:
    return zip(dataset.row_keys.tolist(), patient_ids(dataset), strict=True)


def _numbered(dataset: Dataset) -> Iterator[tuple[int, int]]:
    times = Counter[int]()
    for key in dataset.row_keys.tolist():
        times[key] += 1
        yield key, times[key]

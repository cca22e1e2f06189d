"""Which rows of one dataset are rows of another. Both must be coded for the same schema."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from concilium.arrays import Bools, Ints
from concilium.tables.dataset import Dataset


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


def patient_ids(dataset: Dataset) -> list[str | None]:
    return [None] * len(dataset.y) if dataset.patients is None else list(dataset.patients)


def patients_of(dataset: Dataset) -> set[str | None]:
    return set(patient_ids(dataset)) - {None}


def share_a_patient(rows: Dataset, training: Dataset) -> Bools:
    known = patients_of(training)
    return np.array([patient in known for patient in patient_ids(rows)])


def _owned(dataset: Dataset) -> Iterator[tuple[int, str | None]]:
    return zip(dataset.row_keys.tolist(), patient_ids(dataset), strict=True)


def _numbered(dataset: Dataset) -> Iterator[tuple[int, int]]:
    seen = Counter[int]()
    for key in dataset.row_keys.tolist():
        seen[key] += 1
        yield key, seen[key]

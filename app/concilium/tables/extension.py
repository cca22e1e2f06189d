"""A dataset with more rows at its end."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from concilium.arrays import Floats
from concilium.tables.dataset import Dataset
from concilium.tables.identity import patient_ids
from concilium.tables.schema import Feature

# No patient id starts with a control character, so these stand-ins can be nobody's.
_ANONYMOUS = "\x01"


class NewRow(NamedTuple):
    values: list[float]  # coded as in `Dataset.X`
    label: int
    patient: str | None


def already_held(dataset: Dataset, rows: Sequence[NewRow]) -> list[bool]:
    """Whether the dataset has each row's values, under the same patient or under none."""
    added = _as_dataset(dataset, rows)
    named = [name or None for name in patient_ids(dataset)]
    held = set(zip(dataset.row_keys.tolist(), named, strict=True))
    keys = {key for key, _ in held}
    if dataset.coarse:  # Equal values alone prove nothing.
        held, keys = {pair for pair in held if pair[1]}, set()
    return [
        key in keys
        if row.patient is None
        else not held.isdisjoint([(key, row.patient), (key, None)])
        for key, row in zip(added.row_keys.tolist(), rows, strict=True)
    ]


def extend(dataset: Dataset, rows: Sequence[NewRow]) -> Dataset:
    """Rows with no patient keep the default rule: see `Dataset.groups`."""
    added = _as_dataset(dataset, rows)
    X, y = np.vstack([dataset.X, added.X]), np.concatenate([dataset.y, added.y])
    features = list(map(_redescribed, dataset.schema.features, X.T))
    schema = dataset.schema.model_copy(update={"features": features})
    if dataset.patients is None and not any(row.patient for row in rows):
        return Dataset(schema, X, y)
    named = [*patient_ids(dataset), *(row.patient for row in rows)]
    keys = range(len(y)) if dataset.coarse else Dataset(schema, X, y).row_keys.tolist()
    patients = [name or f"{_ANONYMOUS}{key}" for name, key in zip(named, keys, strict=True)]
    return Dataset(schema, X, y, np.array(patients, dtype=object))


def _as_dataset(like: Dataset, rows: Sequence[NewRow]) -> Dataset:
    X = np.array([row.values for row in rows]).reshape(len(rows), like.X.shape[1])
    return Dataset(like.schema, X, np.array([row.label for row in rows], dtype=np.int64))


def _redescribed(feature: Feature, column: Floats) -> Feature:
    known = column[~np.isnan(column)]
    facts: dict[str, float] = {"missing": len(column) - len(known)}
    if feature.type == "number" and len(known):
        facts |= {"min": float(known.min()), "max": float(known.max())}
    return feature.model_copy(update=facts)

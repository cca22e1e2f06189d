"""A dataset with cases added at its end, or with rows taken out."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from concilium.arrays import Bools, Floats, Ints
from concilium.errors import InvalidInput
from concilium.tables.cases import CaseEncoder, usual_range
from concilium.tables.context import code_context
from concilium.tables.dataset import Dataset
from concilium.tables.identity import NOBODY, patient_ids
from concilium.tables.schema import Feature, Schema

# So many far values of one feature are no slips: its unit has changed.
FAR_VALUES_OF_A_NEW_UNIT = 3


class Labelled(NamedTuple):
    """A case as it was sent, with its diagnosis."""

    values: Mapping[str, object]
    label: str
    patient: str | None


def as_rows(schema: Schema, cases: Sequence[Labelled]) -> tuple[Ints, Dataset]:
    """Which of the cases the schema's columns and classes can hold, and those as a dataset."""
    encoder, rows = CaseEncoder(schema.features, schema.unused), {}
    for place, case in enumerate(cases):
        if case.label in schema.classes:
            with suppress(InvalidInput):
                rows[place] = encoder.encode(case.values).row
    fitting = [cases[place] for place in rows]
    grown, context = code_context(schema, [case.values for case in fitting])
    dataset = Dataset(
        grown,
        np.array(list(rows.values())).reshape(len(rows), len(schema.features)),
        np.array([schema.classes.index(case.label) for case in fitting], dtype=np.int64),
        np.array([case.patient or NOBODY for case in fitting], dtype=object),
        context=context,
    )
    return np.array(list(rows), dtype=np.int64), dataset


def strays(features: Sequence[Feature], X: Floats) -> Bools:
    """(rows, features): the values that may be in another unit than the features' own.

    Taking them in would widen the range, and silence the warning for good. Where a unit has
    changed, some values in the new one are only a little outside the range, and they count too.
    """
    found = np.zeros(X.shape, dtype=bool)
    for at, (feature, column) in enumerate(zip(features, X.T, strict=True)):
        if feature.min is not None and feature.max is not None:
            low, high = usual_range(feature)
            found[:, at] = (column < low) | (column > high)
            if found[:, at].sum() >= FAR_VALUES_OF_A_NEW_UNIT:
                found[:, at] |= (column < feature.min) | (column > feature.max)
    return found


def already_held(dataset: Dataset, added: Dataset) -> Bools:
    """Whether the dataset has each row's values, under the same patient or under none."""
    held = set(zip(dataset.row_keys.tolist(), patient_ids(dataset), strict=True))
    keys = {key for key, _ in held}
    if dataset.coarse:  # Equal values alone prove nothing.
        held, keys = {pair for pair in held if pair[1]}, set()
    found = [
        not held.isdisjoint([(key, patient), (key, NOBODY)]) if patient else key in keys
        for key, patient in zip(added.row_keys.tolist(), patient_ids(added), strict=True)
    ]
    return np.array(found, dtype=bool)


def extend(dataset: Dataset, added: Dataset) -> Dataset:
    """`added` comes from `as_rows` for this dataset's schema."""
    patients = np.concatenate([patient_ids(dataset), patient_ids(added)])
    joined = Dataset(
        added.schema,
        np.vstack([dataset.X, added.X]),
        np.concatenate([dataset.y, added.y]),
        patients if any(patients) else None,
        context=np.vstack([dataset.context, added.context]),
    )
    return redescribed(joined)


def redescribed(dataset: Dataset) -> Dataset:
    """With its columns' ranges and counts of missing values as its rows now have them."""
    schema = dataset.schema
    columns = {
        "features": list(map(_redescribed, schema.features, dataset.X.T)),
        "context": list(map(_redescribed, schema.context, dataset.context.T)),
    }
    return replace(dataset, schema=schema.model_copy(update=columns))


def _redescribed(feature: Feature, column: Floats) -> Feature:
    known = column[~np.isnan(column)]
    facts: dict[str, float] = {"missing": len(column) - len(known)}
    if feature.type == "number" and len(known):
        facts |= {"min": float(known.min()), "max": float(known.max())}
    return feature.model_copy(update=facts)

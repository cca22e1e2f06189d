"""A dataset with cases added at its end, or with rows taken out."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from concilium.arrays import Bools, Floats, Ints
from concilium.errors import InvalidInput
from concilium.tables.cases import CaseEncoder, usual_range, with_scales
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


class Extensible(NamedTuple):
    """A dataset whose last rows are the cases with these keys."""

    dataset: Dataset
    keys: list[str]

    def without(self, keys: set[str], places: Sequence[int] = ()) -> "Extensible":
        """Less the cases with those keys, and the rows at those places."""
        keep = np.array([True] * self.registered + [key not in keys for key in self.keys], bool)
        keep[list(places)] = False
        kept = [
            key for key, is_kept in zip(self.keys, keep[self.registered :], strict=True) if is_kept
        ]
        return Extensible(self.dataset.take(keep), kept)

    @property
    def registered(self) -> int:
        """How many rows came from the file."""
        return len(self.dataset.y) - len(self.keys)

    def by_key(self) -> dict[str, object]:
        """For each case, something that changes if its row does."""
        last = self.dataset.take(np.arange(self.registered, len(self.dataset.y)))
        columns = (last.row_keys, last.y, patient_ids(last), map(bytes, last.context))
        return dict(zip(self.keys, zip(*columns, strict=True), strict=True))


class Codable(NamedTuple):
    places: Ints  # Of the cases that the schema's columns and classes can hold.
    dataset: Dataset
    bounded: int  # How many of them had a value such as ">700".


def as_rows(schema: Schema, cases: Sequence[Labelled]) -> Codable:
    """A table has no cell for a bound. It is missing, unless its column reads it as its limit."""
    encoder, rows, bounded = CaseEncoder(schema.features, schema.unused), {}, 0
    for place, case in enumerate(cases):
        if case.label in schema.classes:
            with suppress(InvalidInput):
                coded = encoder.encode(case.values)
                rows[place], bounded = coded.row, bounded + bool(coded.bounds)
                for column, _ in coded.bounds or ():
                    coded.row[column] = np.nan
    fitting = [cases[place] for place in rows]
    grown, context = code_context(schema, [case.values for case in fitting])
    dataset = Dataset(
        grown,
        np.array(list(rows.values())).reshape(len(rows), len(schema.features)),
        np.array([schema.classes.index(case.label) for case in fitting], dtype=np.int64),
        _named([case.patient or NOBODY for case in fitting]),
        context=context,
    )
    return Codable(np.array(list(rows), dtype=np.int64), dataset, bounded)


def measured(dataset: Dataset) -> Schema:
    """The schema, with the ranges that a model trained on just these rows would go by."""
    schema = redescribed(dataset).schema
    return schema.model_copy(update={"features": with_scales(schema.features, dataset.X)})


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
    return Dataset(
        added.schema,
        np.vstack([dataset.X, added.X]),
        np.concatenate([dataset.y, added.y]),
        _named([*patient_ids(dataset), *patient_ids(added)]),
        context=np.vstack([dataset.context, added.context]),
    )


def redescribed(dataset: Dataset) -> Dataset:
    """With its columns' ranges and counts of missing values as its rows now have them."""
    schema = dataset.schema
    columns = {
        "features": list(map(_redescribed, schema.features, dataset.X.T)),
        "context": list(map(_redescribed, schema.context, dataset.context.T)),
    }
    return replace(dataset, schema=schema.model_copy(update=columns))


def _named(patients: list[str]) -> NDArray[Any] | None:
    return np.array(patients, dtype=object) if any(patients) else None


def _redescribed(feature: Feature, column: Floats) -> Feature:
    known = column[~np.isnan(column)]
    facts: dict[str, object] = {"missing": len(column) - len(known), "usual": None, "binary": None}
    if feature.type == "number" and len(known):
        facts |= {"min": float(known.min()), "max": float(known.max())}
    return feature.model_copy(update=facts)

"""Audit records as rows that a model can score."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
import numpy as np
from pydantic_core import from_json

from concilium.arrays import Floats, Ints
from concilium.diagnosis.model import Model
from concilium.errors import InvalidInput
from concilium.tables.dataset import Dataset
from concilium.tables.schema import Schema


class CodedRecords(NamedTuple):
    places: Ints  # Which of the records the model accepts.
    X: Floats


def coded_for(model: Model, records: Sequence[Any]) -> CodedRecords:
    rows = {}
    for place, record in enumerate(records):
        with suppress(InvalidInput):
            rows[place] = model.encoder.encode(from_json(record.features)).row
    X = np.array(list(rows.values())).reshape(len(rows), len(model.schema.features))
    return CodedRecords(np.array(list(rows), dtype=np.int64), X)


def given_probabilities(schema: Schema, records: Sequence[Any]) -> Floats:
    """(records, classes), as the callers received them."""
    given = [
        list(msgspec.json.decode(record.answer)["probabilities"].values()) for record in records
    ]
    return np.array(given).reshape(len(records), len(schema.classes))


def with_outcomes(schema: Schema, records: Sequence[Any], X: Floats) -> Dataset:
    y = np.array([schema.classes.index(record.diagnosis) for record in records], dtype=np.int64)
    return Dataset(schema, X, y, np.array(list(map(person_of, records)), dtype=object))


def person_of(record: Any) -> str:
    """The best that the record tells of whom it is about."""
    if record.patient_id:
        return f"patient {record.patient_id}"
    return f"case {record.case_id}" if record.case_id else str(record.id)


def latest_of_each(records: Sequence[Any]) -> list[Any]:
    """Of records that come newest first. One patient, asked about all day, is not a trend."""
    latest: dict[str, Any] = {}
    for record in records:
        latest.setdefault(person_of(record), record)
    return list(latest.values())

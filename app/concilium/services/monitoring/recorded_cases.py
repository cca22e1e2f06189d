"""Audit records as rows that a model can score, and the cases among them that were confirmed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
import numpy as np
import sqlalchemy as sa
from sqlalchemy.orm import Session

from concilium.arrays import Floats, Ints
from concilium.diagnosis.model import Model
from concilium.errors import InvalidInput
from concilium.evaluation.monitoring.harm import Answers
from concilium.services.records.cases import Cases, first_id
from concilium.storage.rows.records import OutcomeRow
from concilium.tables.cases import Case
from concilium.tables.identity import OneCase
from concilium.tables.schema import Schema


class ConfirmedCase(NamedTuple):
    case: OneCase
    diagnosis: str | None  # None if it was withdrawn.
    confirmed_by: str
    key: str  # What a dataset remembers its row by.
    keys: set[str]  # With any that it had before two cases turned out to be one.


def confirmed_cases(session: Session, model: str, since: str = "") -> list[ConfirmedCase]:
    """Those that got an outcome since that id."""
    query = sa.select(OutcomeRow.__table__).where(OutcomeRow.model == model, OutcomeRow.id >= since)
    outcomes = session.execute(query.order_by(OutcomeRow.id)).all()
    cases = Cases(session)
    by_answer = cases.of_answers({outcome.prediction_id for outcome in outcomes})
    found: dict[str, ConfirmedCase] = {}
    keys = defaultdict[str, set[str]](set)
    for outcome in outcomes:
        case = by_answer.get(outcome.prediction_id)
        if case and cases.is_of(model, case):
            its_keys = keys[first_id(case)]
            its_keys.add(outcome.case)
            if outcome.current:
                found[first_id(case)] = ConfirmedCase(
                    case, outcome.diagnosis, outcome.created_by, outcome.case, its_keys
                )
    return list(found.values())


class Watched(NamedTuple):
    """What monitoring reads of an answer."""

    id: str
    features: bytes
    answer: bytes


class CodedRecords(NamedTuple):
    places: Ints  # Which of the records the model accepts.
    cases: list[Case]
    X: Floats


def coded_for(model: Model, records: Sequence[Watched]) -> CodedRecords:
    cases = {}
    for place, record in enumerate(records):
        with suppress(InvalidInput):
            cases[place] = model.encoder.encode(values_of(record.features), may_be_empty=True)
    X = np.array([case.row for case in cases.values()])
    places = np.array(list(cases), dtype=np.int64)
    return CodedRecords(places, list(cases.values()), X.reshape(-1, len(model.schema.features)))


def values_of(features: bytes) -> Mapping[str, Any]:
    return msgspec.json.decode(features, type=dict[str, Any])


class _Given(msgspec.Struct):
    probabilities: dict[str, float]
    prediction_set: list[str]
    flag: bool = False


def given_answers(schema: Schema, records: Sequence[Watched]) -> Answers:
    given = [msgspec.json.decode(record.answer, type=_Given) for record in records]
    shape = (len(records), len(schema.classes))
    sets = [[name in each.prediction_set for name in schema.classes] for each in given]
    return Answers(
        np.array([list(each.probabilities.values()) for each in given]).reshape(shape),
        np.array(sets, dtype=bool).reshape(shape),
        np.array([each.flag for each in given], dtype=bool),
    )

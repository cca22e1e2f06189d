"""Confirmed cases as the next version of a model's dataset."""

from typing import Any

import numpy as np
import sqlalchemy as sa
from pydantic_core import from_json

from concilium.errors import Conflict, InvalidInput
from concilium.services.access.actors import Actor
from concilium.services.lookups import find_dataset, find_version, training_set
from concilium.services.registry.datasets import DatasetDetail, Datasets
from concilium.storage.database import Database
from concilium.storage.rows.records import OutcomeRow, PredictionRow
from concilium.tables.cases import CaseEncoder
from concilium.tables.checks.review import Review
from concilium.tables.dataset import Dataset
from concilium.tables.extension import NewRow, already_held, extend
from concilium.tables.registration import Prepared
from concilium.tables.schema import Notice, Schema

_CURRENT = (
    sa.select(
        OutcomeRow.case, OutcomeRow.diagnosis, PredictionRow.features, PredictionRow.patient_id
    )
    .join(PredictionRow)
    .where(OutcomeRow.current)
    .order_by(OutcomeRow.id)
)


class ConfirmedCases:
    def __init__(self, database: Database, datasets: Datasets) -> None:
        self._database = database
        self._datasets = datasets

    def add_to_dataset(self, model: str, actor: Actor) -> DatasetDetail:
        """A case that an earlier call added is replaced, so it stands once, as now confirmed."""
        with self._database.reading() as session:
            newest = find_dataset(session, training_set(find_version(session, model)).name)
            review, earlier = Review.model_validate(newest.review), newest.confirmed_cases
            outcomes = session.execute(_CURRENT.where(OutcomeRow.model == model)).all()
        dataset = self._datasets.load(newest.name, newest.version)
        kept, kept_cases = _without(dataset, earlier, {outcome.case for outcome in outcomes})
        confirmed = [outcome for outcome in outcomes if outcome.diagnosis is not None]
        fitting = _coded(dataset.schema, confirmed)
        held = already_held(kept, list(fitting.values()))
        new = {case: row for (case, row), old in zip(fitting.items(), held, strict=True) if not old}
        extended = extend(kept, list(new.values()))
        warnings = _notices(len(confirmed), len(fitting), len(new))
        if _content(extended) == _content(dataset):
            reasons = " ".join(notice.message for notice in warnings[1:])
            raise Conflict(f"No confirmed case is new to '{newest.name}'. {reasons}".strip())
        warnings += [each for each in review.warnings if not each.code.startswith("confirmed")]
        prepared = Prepared(extended, review.model_copy(update={"warnings": warnings}))
        return self._datasets.store(newest.name, prepared, actor, [*kept_cases, *new])


def _content(dataset: Dataset) -> list[tuple[int, int]]:
    return sorted(zip(dataset.row_keys.tolist(), dataset.y.tolist(), strict=True))


def _without(dataset: Dataset, cases: list[str], replaced: set[str]) -> tuple[Dataset, list[str]]:
    """`cases` names the dataset's last rows."""
    keep = [True] * (len(dataset.y) - len(cases)) + [case not in replaced for case in cases]
    return dataset.take(np.array(keep)), [case for case in cases if case not in replaced]


def _coded(schema: Schema, outcomes: list[Any]) -> dict[str, NewRow]:
    """Those that the dataset's columns and classes can hold."""
    encoder, rows = CaseEncoder(schema.features, schema.unused), {}
    for outcome in outcomes:
        try:
            case = encoder.encode(from_json(outcome.features))
        except InvalidInput:
            continue
        # One wrong unit would widen the training range, and silence that warning for good.
        is_usual = all(notice.code != "out_of_range" for notice in case.notices)
        if is_usual and outcome.diagnosis in schema.classes:
            label = schema.classes.index(outcome.diagnosis)
            rows[outcome.case] = NewRow(case.row, label, outcome.patient_id)
    return rows


def _notices(confirmed: int, fitting: int, new: int) -> list[Notice]:
    counts = [
        ("confirmed", new, "are the last rows. They are no random sample of patients."),
        (
            "confirmed_unfit",
            confirmed - fitting,
            "were left out: they do not fit the columns or classes, or hold a value far outside "
            "the training range.",
        ),
        ("confirmed_twice", fitting - new, "were left out: the table has those rows already."),
    ]
    return [
        Notice(code=code, message=f"{count:,} confirmed cases {fate}")
        for code, count, fate in counts
        if count or code == "confirmed"
    ]

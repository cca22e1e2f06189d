"""Confirmed cases as the next version of a model's dataset, or as a dataset of their own."""

from collections import Counter
from typing import Annotated, NamedTuple

import numpy as np
import sqlalchemy as sa
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from concilium.errors import Conflict, InvalidInput
from concilium.services.access.actors import Actor
from concilium.services.lookups import find_version, training_set
from concilium.services.monitoring.recorded_cases import ConfirmedCase, confirmed_cases, values_of
from concilium.services.records.actions import record_action
from concilium.services.records.successors import Successor
from concilium.services.registry.datasets import DatasetDetail, Datasets
from concilium.services.shapes import RequestBody
from concilium.storage.database import Database
from concilium.storage.rows.records import ActionRow
from concilium.tables import extension
from concilium.tables.checks.review import ColumnReview, FileReading, Review
from concilium.tables.columns.spelling import counted, listing
from concilium.tables.extension import Extensible
from concilium.tables.registration import Prepared, review_again
from concilium.tables.schema import Notice, Schema

_LEAVE_OUT = "model.leave_out_callers"


class ExtendRequest(RequestBody):
    without: Annotated[list[str], Field(max_length=100)] | None = Field(
        None,
        description="Callers, by name or id, whose answers and confirmations are left out. "
        "By default, the same as last time.",
    )


class Supplier(BaseModel):
    """A caller's part in the confirmed cases."""

    caller: str
    asked: int = Field(description="Cases whose values it sent.")
    confirmed: int = Field(description="Cases whose diagnosis it gave.")
    left_out: bool


class Changes(BaseModel):
    """How the dataset's confirmed cases change."""

    added: int
    corrected: int
    removed: int = Field(description="Withdrawn, erased, or now left out.")
    callers: list[Supplier]


class Waiting(Changes):
    dataset: str
    warnings: list[Notice]


class Extended(Changes, DatasetDetail):
    pass


class _Plan(NamedTuple):
    waiting: Waiting
    rows: Extensible
    successor: Successor


class ConfirmedCases:
    def __init__(self, database: Database, datasets: Datasets) -> None:
        self._database = database
        self._datasets = datasets

    def waiting(self, model: str, without: list[str] | None = None) -> Waiting:
        """What `add_to_dataset` would do."""
        return self._plan(model, without).waiting

    def add_to_dataset(
        self, model: str, actor: Actor, without: list[str] | None = None
    ) -> Extended:
        """A case that an earlier call added is replaced, so it stands once, as now confirmed."""
        waiting, rows, successor = self._plan(model, without)
        name = waiting.dataset
        if without is not None:  # For later calls too, whether or not this one changes a row.
            left_out = [each.caller for each in waiting.callers if each.left_out]
            with self._database.writing() as session:
                record_action(session, actor, _LEAVE_OUT, model, without=left_out)
        if not (waiting.added or waiting.corrected or waiting.removed):
            reasons = " ".join(notice.message for notice in waiting.warnings[1:])
            raise Conflict(f"No confirmed case is new to '{name}'. {reasons}".strip())
        stored = successor.store(rows, actor, waiting.warnings)
        changes = waiting.model_dump(include=set(Changes.model_fields))
        return Extended(**dict(stored), **changes)

    def as_table(self, model: str, version: int) -> tuple[Prepared, list[str]]:
        """The confirmed cases alone, in that version's columns, and their keys."""
        with self._database.reading() as session:
            schema = Schema.model_validate(find_version(session, model, version).schema)
            cases = confirmed_cases(session, model)
            chosen, _, notices = _chosen(cases, _last_left_out(session, model))
        rows, more = _fitting(schema, chosen, [])
        if not rows.keys:
            reasons = " ".join(notice.message for notice in notices + more)
            raise Conflict(f"'{model}' has no confirmed case to learn from. {reasons}".strip())
        dataset = extension.redescribed(rows.dataset)
        warnings = [_last(len(rows.keys)), *notices, *more]
        columns = [
            ColumnReview(name=each.name, role=role, type=each.type, missing=0, distinct=0)
            for role, features in (("feature", schema.features), ("context", schema.context))
            for each in features
        ]
        review = Review(warnings=warnings, read=FileReading(format="records"), columns=columns)
        return Prepared(dataset, review_again(dataset, review)), rows.keys

    def _plan(self, model: str, without: list[str] | None) -> _Plan:
        with self._database.reading() as session:
            served = find_version(session, model)
            name, unasked = training_set(served).name, served.schema["unused"]
        successor = Successor(self._database, self._datasets, name)
        with self._database.reading() as session:
            cases = confirmed_cases(session, model)
            left_out = _last_left_out(session, model) if without is None else _named(without, cases)
        before = successor.before
        kept = successor.unerased.without({key for case in cases for key in case.keys})
        # By the range of the registered rows, which confirmed cases must not stretch bit by bit.
        schema = extension.measured(kept.without(set(kept.keys)).dataset)
        chosen, callers, notices = _chosen(cases, left_out)
        fitting, more = _fitting(schema, chosen, unasked)
        held = extension.already_held(kept.dataset, fitting.dataset)
        new = fitting.without(set(), np.flatnonzero(held).tolist())
        after = Extensible(extension.extend(kept.dataset, new.dataset), kept.keys + new.keys)
        more += _left_out("twice", int(held.sum()), "the table has those rows already")
        old, now = before.by_key(), after.by_key()
        added = len(now.keys() - old.keys())
        waiting = Waiting(
            dataset=name,
            added=added,
            corrected=sum(now[key] != old[key] for key in now.keys() & old.keys()),
            removed=len(before.dataset.y) + added - len(after.dataset.y),
            callers=callers,
            warnings=[_last(len(after.keys)), *notices, *more],
        )
        return _Plan(waiting, after, successor)


def _suppliers(case: ConfirmedCase) -> tuple[str, str]:
    return case.case.answers[-1].caller, case.confirmed_by


def _last_left_out(session: Session, model: str) -> set[str]:
    choices = sa.select(ActionRow.details).filter_by(action=_LEAVE_OUT, subject=model)
    last = session.scalar(choices.order_by(ActionRow.id.desc()).limit(1))
    return set(last["without"] if last else ())


def _named(names: list[str], cases: list[ConfirmedCase]) -> set[str]:
    """The callers, which are recorded as `name (id)`, that bear these names or ids."""
    callers, found = {caller for case in cases for caller in _suppliers(case)}, set()
    for name in filter(None, names):
        bearers = {each for each in callers if name in (each, *each[:-1].rpartition(" (")[::2])}
        if not bearers:
            raise InvalidInput(f"No confirmed case came from '{name[:80]}'.", field="without")
        found |= bearers
    return found


def _chosen(
    cases: list[ConfirmedCase], left_out: set[str]
) -> tuple[list[ConfirmedCase], list[Supplier], list[Notice]]:
    standing = [case for case in cases if case.diagnosis is not None]
    asked, confirmed = (Counter(_suppliers(case)[part] for case in standing) for part in (0, 1))
    callers = [
        Supplier(
            caller=each, asked=asked[each], confirmed=confirmed[each], left_out=each in left_out
        )
        for each in sorted({*asked, *confirmed, *left_out})
    ]
    chosen = [case for case in standing if left_out.isdisjoint(_suppliers(case))]
    whose = f"they came from {listing(sorted(left_out))}"
    return chosen, callers, _left_out("caller", len(standing) - len(chosen), whose)


def _fitting(
    schema: Schema, cases: list[ConfirmedCase], unasked: list[str]
) -> tuple[Extensible, list[Notice]]:
    """`unasked` names columns that the model does without, and so its cases may lack."""
    gaps = {feature.name: None for feature in schema.features if feature.name in unasked}
    labelled = [
        extension.Labelled(
            {**gaps, **values_of(each.case.answers[-1].features)},
            str(each.diagnosis),
            each.case.patient,
        )
        for each in cases
    ]
    places, dataset, bounded = extension.as_rows(schema, labelled)
    strays = extension.strays(schema.features, dataset.X)
    far = np.flatnonzero(strays.any(axis=1)).tolist()
    names = [schema.features[at].name for at in np.flatnonzero(strays.any(axis=0))]
    notices = [
        *_left_out("unfit", len(cases) - len(places), "they do not fit the columns or classes"),
        *_left_out(
            "unfit",
            len(far),
            f"they are outside the table's range in {listing(names)}. Check the unit",
        ),
    ]
    if bounded:
        message = (
            f"In {counted(bounded, 'confirmed case')}, a value that was only known to lie beyond a "
            "limit is missing. Register its column with `censored: limit` to keep the limit."
        )
        notices.append(Notice(code="confirmed_bounded", message=message))
    return Extensible(dataset, [cases[at].key for at in places]).without(set(), far), notices


def _last(count: int) -> Notice:
    cases = counted(count, "confirmed case")
    message = f"The table ends with {cases}. Those are no random sample of patients."
    return Notice(code="confirmed", message=message)


def _left_out(code: str, count: int, reason: str) -> list[Notice]:
    message = f"Left out {counted(count, 'confirmed case')}: {reason}."
    return [Notice(code=f"confirmed_{code}", message=message)] if count else []

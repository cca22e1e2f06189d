"""Ids get one spelling, and a case one patient. A record may name a record system's user."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

from concilium.storage.rows.base import new_id
from concilium.tables import identity

revision = "0004"
down_revision = "0003"

_PAGE = 5000
_ANSWERS = sa.table("predictions", *map(sa.column, identity.Asked._fields))
_OUTCOMES = sa.table(
    "outcomes", *map(sa.column, ("id", "case", "prediction_id")), sa.column("current", sa.Boolean)
)
_VERSIONS = sa.table(
    "versions", *map(sa.column, ("model", "version")), sa.column("schema", sa.JSON)
)


def upgrade() -> None:
    op.add_column("predictions", sa.Column("user_id", sa.String()))
    _respell_ids()
    _separate_cases()


def _respell_ids() -> None:
    versions = op.get_bind().execute(sa.select(_VERSIONS))
    schemas = {(model, number): schema for model, number, schema in versions}
    for answer in _every_answer():
        schema = schemas.get((answer.model, answer.version), {})
        case_id, patient = (
            identity.normal_id(text or "") or None for text in (answer.case_id, answer.patient_id)
        )
        if patient is None and schema.get("patient"):
            cell = json.loads(answer.features).get(schema["patient"])
            patient = identity.patient_in(cell, schema.get("patient_pattern")) or None
        if (case_id, patient) != (answer.case_id, answer.patient_id):
            _update(_ANSWERS, answer.id, case_id=case_id, patient_id=patient)


def _every_answer() -> Iterator[Any]:
    query, last = sa.select(_ANSWERS).order_by("id").limit(_PAGE), ""
    while page := op.get_bind().execute(query.where(_ANSWERS.c.id > last)).all():
        yield from page
        last = page[-1].id


def _separate_cases() -> None:
    """Where patients shared a case, the one confirmed last had replaced the others' diagnoses."""
    bind = op.get_bind()
    confirmed = sa.select(_ANSWERS.c.case_id).where(
        _ANSWERS.c.id.in_(sa.select(_OUTCOMES.c.prediction_id))
    )
    under = defaultdict(list)
    for row in bind.execute(sa.select(_ANSWERS).where(_ANSWERS.c.case_id.in_(confirmed))):
        under[row.model, row.case_id].append(identity.Asked._make(row))
    cases = [case for answers in under.values() for case in identity.cases(answers)]
    owners = {answer.id: place for place, case in enumerate(cases) for answer in case.answers}
    keys: dict[int, str] = {}
    taken = set()
    # Newest first, so the case whose row a dataset holds keeps the key that the dataset knows.
    for outcome in bind.execute(sa.select(_OUTCOMES).order_by(_OUTCOMES.c.id.desc())).all():
        if (owner := owners.get(outcome.prediction_id)) is None:
            continue
        if owner not in keys:
            keys[owner] = new_id() if outcome.case in taken else outcome.case
            taken.add(outcome.case)
            if (keys[owner], True) != (outcome.case, outcome.current):
                _update(_OUTCOMES, outcome.id, case=keys[owner], current=True)
        elif outcome.current:  # Respelling has made two cases one.
            _update(_OUTCOMES, outcome.id, current=False)
        elif outcome.case in taken and outcome.case != keys[owner]:
            _update(_OUTCOMES, outcome.id, case=keys[owner])


def _update(table: sa.TableClause, id_: str, **values: object) -> None:
    op.execute(sa.update(table).where(table.c.id == id_).values(values))

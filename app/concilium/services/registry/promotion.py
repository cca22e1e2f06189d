"""The conditions under which a version becomes the served one."""

from sqlalchemy.orm import Session

from concilium.errors import Conflict
from concilium.evaluation.monitoring.gate import Gate
from concilium.services.access.actors import Actor
from concilium.services.ehr.bindings import bindings_of
from concilium.services.lookups import find_model
from concilium.services.records.actions import record_action
from concilium.storage.rows.base import Json
from concilium.storage.rows.registry import VersionRow
from concilium.tables.schema import Schema


def serve(session: Session, row: VersionRow, actor: Actor | str) -> None:
    model = find_model(session, row.model)
    previous = model.served_version
    if previous != row.version:
        require_bound(session, row.model, row.schema)
        model.promotions = [*model.promotions, row.version]
        record_action(
            session, actor, "model.promote", row.model, version=row.version, previous=previous
        )


def require_bound(session: Session, name: str, schema: Json) -> None:
    """A model that answers from the health record must be able to go on doing so."""
    bindings = bindings_of(session, name)
    if gaps := bindings and bindings.gaps(Schema.model_validate(schema)):
        raise Conflict(f"The bindings of '{name}' do not cover that version. {' '.join(gaps)}")


def serve_if_fit(session: Session, row: VersionRow, gate: Gate | None) -> str:
    """For a job that was asked to promote its version. Returns what was done, and why."""
    try:
        if gate and not gate.passed:
            raise Conflict(" ".join(gate.reasons))
        if gate and gate.against != find_model(session, row.model).served_version:
            raise Conflict(
                f"It was compared with version {gate.against}, which is no longer served."
            )
        serve(session, row, row.created_by)
    except Conflict as refusal:
        details = {"version": row.version, "reason": refusal.message}
        record_action(session, row.created_by, "model.hold_back", row.model, **details)
        return f"Not promoted. {refusal.message}"
    return " ".join(["Promoted.", *(gate.reasons if gate else [])])

"""The conditions under which a version becomes the served one."""

from collections.abc import Iterator

from sqlalchemy.orm import Session

from concilium.errors import Conflict
from concilium.evaluation.monitoring.gate import Gate, no_better_than_chance
from concilium.evaluation.results import Estimate
from concilium.services.access.actors import Actor
from concilium.services.ehr.bindings import bindings_of
from concilium.services.lookups import find_model, find_version
from concilium.services.records.actions import record_action
from concilium.services.registry.approvals import Approvals, awaiting
from concilium.storage.rows.base import Json, now
from concilium.storage.rows.registry import JobRow, ModelRow, VersionRow
from concilium.tables.columns.compatibility import breaking_changes
from concilium.tables.schema import Schema


def serve(session: Session, row: VersionRow, actor: Actor | str, approvals: Approvals) -> None:
    """Promote the version, as part of the caller's transaction."""
    model = find_model(session, row.model)
    previous = model.served_version
    if previous != row.version:
        require_bound(session, row.model, row.schema)
        approvals.require(model, row)
        switch(model, [*model.promotions, row.version])
        record_action(
            session, actor, "model.promote", row.model, version=row.version, previous=previous
        )


def switch(model: ModelRow, promotions: list[int]) -> None:
    """Serve the last of these. A shadow's trial ends once it has been served."""
    if model.shadow_version in (model.served_version, promotions[-1]):
        model.shadow_version = None
    model.promotions, model.served_since = promotions, now()


def require_bound(session: Session, name: str, schema: Json) -> None:
    """A model that answers from the health record must be able to go on doing so."""
    bindings = bindings_of(session, name)
    if gaps := bindings and bindings.gaps(Schema.model_validate(schema)):
        raise Conflict(f"The bindings of '{name}' do not cover that version. {' '.join(gaps)}")


def serve_if_fit(session: Session, row: VersionRow, job: JobRow, approvals: Approvals) -> str:
    """For a job that was asked to promote its version. Returns what was done, and why."""
    gate = Gate.model_validate(row.gate) if row.gate else None
    try:
        if objections := list(_objections(session, row, job, gate)):
            raise Conflict(" ".join(objections))
        serve(session, row, job.created_by, approvals)
    except Conflict as refusal:
        details = {"version": row.version, "reason": refusal.message}
        record_action(session, job.created_by, "model.hold_back", row.model, **details)
        return f"Not promoted. {refusal.message}"
    return " ".join(["Promoted.", *(gate.reasons if gate else [])])


def _objections(session: Session, row: VersionRow, job: JobRow, gate: Gate | None) -> Iterator[str]:
    model = find_model(session, row.model)
    if gate is None:
        yield from no_better_than_chance({k: Estimate(**v) for k, v in row.metrics.items()})
        if model.served_version:
            served = find_version(session, row.model)
            yield from breaking_changes(Schema(**served.schema), Schema(**row.schema))
    elif not gate.passed:
        yield from gate.reasons
    if gate and gate.against != model.served_version:
        yield f"It was compared with version {gate.against}, which is no longer served."
    elif model.chosen_at and model.chosen_at > job.created_at:
        yield "Someone chose which version is served after this job was asked for."
    if job.task.get("needs_approval"):
        yield awaiting(row)

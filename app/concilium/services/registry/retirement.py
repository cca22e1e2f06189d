"""Deleting a version, and retiring a model so that its name can start afresh.

Each is part of the caller's transaction.
"""

from itertools import groupby

from sqlalchemy.orm import Session

from concilium.services.access.actors import Actor
from concilium.services.access.keys import forget_model
from concilium.services.ehr.bindings import drop_bindings
from concilium.services.lookups import LIVE_VERSIONS, UNFINISHED_JOBS, last_number
from concilium.services.records.actions import record_action
from concilium.storage.rows.base import now
from concilium.storage.rows.registry import ModelRow, VersionRow


def delete_version(session: Session, model: ModelRow, row: VersionRow, actor: Actor) -> list[str]:
    """Returns the blobs to release. Ranges, quantiles and warnings can all be a patient's value."""
    blob_ids = list(filter(None, [row.blob_id, row.held_out_id]))
    row.blob_id = row.held_out_id = row.gate = None
    row.schema = {part: row.schema[part] for part in ("target", "classes")}
    row.origin = row.origin | {"dataset_warnings": []}
    row.report, row.reference, row.validation_rows = {}, {}, []
    if model.shadow_version == row.version:
        model.shadow_version = None
    # Neighbours that become equal merge, so that a rollback always changes what is served.
    others = (other for other in model.promotions if other != row.version)
    model.promotions = [kept for kept, _ in groupby(others)]
    record_action(session, actor, "version.delete", model.name, version=row.version)
    return blob_ids


def retire(session: Session, model: ModelRow, actor: Actor) -> list[str]:
    """Returns the blobs to release. Only the numbering and the records remain."""
    rows = session.scalars(LIVE_VERSIONS.filter_by(model=model.name)).all()
    blob_ids = [each for row in rows for each in delete_version(session, model, row, actor)]
    for job in session.scalars(UNFINISHED_JOBS.filter_by(model=model.name)).all():
        job.status, job.finished_at, job.error = "cancelled", now(), "The model was retired."
        record_action(session, actor, "job.cancel", job.id)
    drop_bindings(session, model.name, actor)
    forget_model(session, model.name, actor)
    record_action(session, actor, "model.retire", model.name, card=model.card)
    model.card, model.served_since, model.retired_at = {}, None, now()
    model.first_version = last_number(session, model.name) + 1
    return blob_ids

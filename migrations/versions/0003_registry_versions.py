"""Versions gain held-out predictions, validations, provenance and approval."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from concilium.storage.rows.base import UtcTime

revision = "0003"
down_revision = "0002"

_TIME = sa.DateTime(timezone=True)


def _table(name: str, *plain: str, json: str = "", times: str = "") -> sa.TableClause:
    return sa.table(
        name,
        *map(sa.column, plain),
        *(sa.column(column, sa.JSON(none_as_null=True)) for column in json.split()),
        *(sa.column(column, UtcTime) for column in times.split()),
    )


_ACTIONS = _table("actions", "id", "actor", "action", "subject", json="details", times="at")
_DATASETS = _table("datasets", "id", "name", "version", "digest")
_JOBS = _table(
    "jobs",
    *("id", "kind", "status", "model", "version", "dataset_id", "created_by"),
    json="task result",
    times="finished_at",
)
_KEYS = _table("keys", "id", json="models", times="created_at revoked_at")
_MODELS = _table(
    "models", "name", "first_version", json="card promotions", times="served_since retired_at"
)
_VERSIONS = _table(
    "versions",
    *("model", "version", "job_id", "dataset_id", "blob_id", "created_by"),
    json="origin schema report reference gate",
    times="created_at",
)


def upgrade() -> None:
    _add_columns()
    _let_jobs_lack_a_dataset()
    _add_validations()
    changes = ("model.promote", "model.rollback", "version.import", "version.delete")
    actions = _rows(sa.select(_ACTIONS).where(_ACTIONS.c.action.in_(changes)).order_by("id"))
    _complete_versions(actions)
    for model in _rows(sa.select(_MODELS)):
        _complete_model(model, [action for action in actions if action.subject == model.name])
    for job in _rows(sa.select(_JOBS.c.id, _JOBS.c.task).filter_by(kind="train")):
        if job.task.get("against"):
            _update(_JOBS, {"id": job.id}, task=job.task | {"purpose": "retrain"})


def _add_columns() -> None:
    op.add_column("datasets", sa.Column("patients", sa.Integer()))
    op.add_column("datasets", sa.Column("options", sa.JSON()))
    for name in ("served_since", "chosen_at", "retired_at"):
        op.add_column("models", sa.Column(name, _TIME))
    op.add_column(
        "models", sa.Column("first_version", sa.Integer(), nullable=False, server_default="1")
    )
    op.add_column(
        "versions", sa.Column("calibration_ids", sa.JSON(), nullable=False, server_default="[]")
    )
    op.add_column("versions", sa.Column("held_out_id", sa.String()))
    op.add_column("versions", sa.Column("approval", sa.JSON()))


def _let_jobs_lack_a_dataset() -> None:
    # SQLite alters a column by copying its table, and cannot drop a table that rows refer to.
    links = _rows(sa.select(_VERSIONS.c.model, _VERSIONS.c.version, _VERSIONS.c.job_id))
    _update(_VERSIONS, {}, job_id=None)
    with op.batch_alter_table("jobs") as jobs:
        jobs.alter_column("dataset_id", existing_type=sa.String(), nullable=True)
    for model, version, job_id in links:
        _update(_VERSIONS, {"model": model, "version": version}, job_id=job_id)


def _add_validations() -> None:
    validations = op.create_table(
        "validations",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("model", sa.String(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("dataset", sa.String(), nullable=False),
        sa.Column("dataset_version", sa.Integer(), nullable=False),
        sa.Column("dataset_digest", sa.String(), nullable=False),
        sa.Column("report", sa.JSON(), nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("created_by", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(
            ["model", "version"],
            ["versions.model", "versions.version"],
            name=op.f("fk_validations_model"),
        ),
        sa.PrimaryKeyConstraint("id", "model", "version", name=op.f("pk_validations")),
    )
    job, dataset, version = _JOBS.c, _DATASETS.c, _VERSIONS.c
    done = sa.select(
        *(job.id, job.model, job.version, dataset.name, dataset.version, dataset.digest),
        *(job.result, job.finished_at, job.created_by),
    ).where(
        (job.kind == "validate") & (job.status == "succeeded") & (job.dataset_id == dataset.id),
        (job.model == version.model) & (job.version == version.version),
        version.blob_id.is_not(None),
    )
    op.execute(validations.insert().from_select(list(validations.columns), done))


def _complete_versions(actions: list[Any]) -> None:
    """Say who trained or imported each, and empty the rows of those that were deleted."""
    sources = {
        (action.subject, action.details["version"]): action.details["source"]
        for action in actions
        if action.action == "version.import"
    }
    light = [column for column in _VERSIONS.c if column.name not in ("report", "reference")]
    for row in _rows(sa.select(*light)):
        at, by = row.created_at.isoformat(), row.created_by
        origin = row.origin | {"trained_at": at, "trained_by": by, "changes": []}
        if row.dataset_id is None:
            model, _, number = sources[row.model, row.version].rpartition(", version ")
            arrival = {
                "kind": "imported",
                "model": model,
                "version": int(number),
                "at": at,
                "by": by,
            }
            origin |= {"trained_at": None, "trained_by": None, "changes": [arrival]}
        emptied: dict[str, Any] = {}
        if row.blob_id is None:
            origin["dataset_warnings"] = []
            schema = {part: row.schema[part] for part in ("target", "classes")}
            emptied = {"schema": schema, "report": {}, "reference": {}, "gate": None}
        _update(_VERSIONS, {"model": row.model, "version": row.version}, origin=origin, **emptied)


def _complete_model(model: Any, actions: list[Any]) -> None:
    served = [each.at for each in actions if each.action in ("model.promote", "model.rollback")]
    own = sa.select(_VERSIONS.c.version, _VERSIONS.c.blob_id).filter_by(model=model.name)
    versions = _rows(own)
    if served and model.promotions:
        _update(_MODELS, {"name": model.name}, served_since=served[-1])
    # Only retiring a model deletes its served version.
    elif served and not any(row.blob_id for row in versions):
        _retire(model, actions[-1], max(row.version for row in versions) + 1)


def _retire(model: Any, deletion: Any, next_version: int) -> None:
    """What retiring does now. The card moves to the record of actions, which has the bindings."""
    name, at = model.name, deletion.at
    _update(_MODELS, {"name": name}, card={}, retired_at=at, first_version=next_version)
    op.execute(sa.delete(_table("bindings", "model")).filter_by(model=name))
    record = {"action": "model.retire", "details": {"card": model.card}}
    next_id = f"{int(deletion.id, 16) + 1:028x}"
    op.execute(_ACTIONS.insert().values(deletion._asdict() | record | {"id": next_id}))
    for key in _rows(sa.select(_KEYS).filter_by(revoked_at=None).where(_KEYS.c.created_at < at)):
        if name in (key.models or ()):
            others = [other for other in key.models if other != name]
            _update(_KEYS, {"id": key.id}, **({"models": others} if others else {"revoked_at": at}))


def _rows(query: sa.Select[Any]) -> list[Any]:
    return list(op.get_bind().execute(query))


def _update(table: sa.TableClause, which: dict[str, Any], **values: Any) -> None:
    op.execute(table.update().filter_by(**which).values(values))

"""Erasures are remembered, wiping is durable work, and PostgreSQL keeps the trail on shelves."""

import sqlalchemy as sa
from alembic import op

from concilium.storage.rows.base import new_id

revision = "0005"
down_revision = "0004"

_FIRST_SHELF = "predictions_000000001"
# The planner's statistics would quote these.
_PRIVATE = {
    "predictions": ("user_id", "case_id", "patient_id", "features", "answer", "votes"),
    "outcomes": ("case",),
    "card_feedback": ("reason", "comment"),
    "blob_parts": ("content",),
}


def upgrade() -> None:
    op.drop_index("ix_outcomes_case", "outcomes")
    op.create_table(
        "erasures",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("by", sa.String(), nullable=False),
        sa.Column("patients", sa.Integer(), nullable=False),
        sa.Column("records", sa.Integer(), nullable=False),
        sa.Column("held", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_erasures")),
    )
    leftovers = op.create_table(
        "leftovers",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("table_name", sa.String(), nullable=False),
        sa.Column("obstacle", sa.String(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_leftovers")),
    )
    # An earlier erasure may have failed to wipe, so a database that has been used is wiped once.
    tables = ["outcomes", "card_feedback", "blob_parts", "datasets", "versions"]
    if op.get_bind().dialect.name == "postgresql":
        tables += [_FIRST_SHELF, *_drop_statistics()]
        _shelve()
    if op.get_bind().scalar(sa.text("SELECT count(*) FROM actions")):
        op.bulk_insert(leftovers, [{"id": new_id(), "table_name": table} for table in tables])


def _drop_statistics() -> list[str]:
    """Returns the catalogue that held them, if there were any."""
    sampled = sa.text(
        "SELECT count(*) FROM pg_stats "
        "WHERE schemaname = current_schema AND tablename = ANY (:tables)"
    )
    were_any = op.get_bind().scalar(sampled, {"tables": list(_PRIVATE)})
    for table, columns in _PRIVATE.items():
        _stop_sampling(table, columns)
        # Restating a column's type is the one way for its owner to delete its statistics.
        types = {
            each["name"]: each["type"] for each in sa.inspect(op.get_bind()).get_columns(table)
        }
        restated = (f'ALTER "{column}" TYPE {types[column]}' for column in columns)
        op.execute(f"ALTER TABLE {table} {', '.join(restated)}")
    return ["pg_statistic"] if were_any else []


def _stop_sampling(table: str, columns: tuple[str, ...]) -> None:
    changes = ", ".join(f'ALTER "{column}" SET STATISTICS 0' for column in columns)
    op.execute(f"ALTER TABLE {table} {changes}")


def _shelve() -> None:
    """The table becomes the first shelf, under an empty one with its name and its indexes."""
    for table in ("outcomes", "card_feedback"):
        op.drop_constraint(f"fk_{table}_prediction_id", table)
    definitions = sa.text(
        "SELECT indexname, indexdef FROM pg_indexes"
        " WHERE schemaname = current_schema AND tablename = 'predictions'"
    )
    indexes = op.get_bind().execute(definitions).all()
    op.rename_table("predictions", _FIRST_SHELF)
    op.execute(f"CREATE TABLE predictions (LIKE {_FIRST_SHELF})")
    for name, definition in indexes:
        op.execute(f'ALTER INDEX "{name}" RENAME TO "first_{name}"')
        if name == "pk_predictions":
            op.create_primary_key(name, "predictions", ["id"])
        else:
            op.execute(definition)
    _stop_sampling("predictions", _PRIVATE["predictions"])
    op.execute(f"ALTER TABLE {_FIRST_SHELF} INHERIT predictions")
    op.execute(f"CREATE VIEW new_predictions AS TABLE {_FIRST_SHELF}")

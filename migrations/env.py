"""Run by Alembic on the connection that `concilium.storage.migrate` opens and locks."""

from alembic import context

from concilium.storage.rows.base import Base


def is_ours(name: str | None, kind: str, _parents: object) -> bool:
    """On SQLite the job queue's tables share our file, and migrate themselves."""
    return kind != "table" or name in Base.metadata.tables


context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Base.metadata,
    include_name=is_ours,
    render_as_batch=True,
)
context.run_migrations()

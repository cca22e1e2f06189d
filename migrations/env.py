"""Run by Alembic on the connection that `concilium.storage.migrate` opens and locks."""

import sqlalchemy as sa
from alembic import context

from concilium.storage.rows.base import Base


def is_ours(name: str | None, kind: str, _parents: object) -> bool:
    """On SQLite the job queue's tables share our file, and migrate themselves."""
    return kind != "table" or name in Base.metadata.tables


def is_compared(thing: object, *_: object) -> bool:
    """On PostgreSQL the records are on shelves, where no foreign key can follow them."""
    if isinstance(thing, sa.ForeignKeyConstraint) and thing.referred_table.name == "predictions":
        return context.get_bind().dialect.name == "sqlite"
    return True


context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Base.metadata,
    include_name=is_ours,
    include_object=is_compared,
    render_as_batch=True,
)
context.run_migrations()

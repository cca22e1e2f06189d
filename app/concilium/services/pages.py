"""Long lists are read newest first, a page at a time."""

from typing import Any, TypeVar

import sqlalchemy as sa
from pydantic import Field
from sqlalchemy.orm import InstrumentedAttribute

from concilium.services.names import Order

Query = TypeVar("Query", bound=sa.Select[Any])


class Page(Order):
    limit: int = Field(100, ge=1, le=1000)
    before: str | None = Field(
        None, pattern="^[0-9a-f]{28}$", description="The last id of the previous page."
    )

    def of(self, query: Query, id_column: InstrumentedAttribute[str]) -> Query:
        if self.before:
            query = query.where(id_column < self.before)
        return query.order_by(id_column.desc()).limit(self.limit)

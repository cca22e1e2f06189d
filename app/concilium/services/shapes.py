"""The shapes of what callers give and are shown: names, numbers, requests and pages."""

import re
from typing import Annotated, Any, TypeVar

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy.orm import InstrumentedAttribute

from concilium.errors import InvalidInput

NAME_PATTERN = r"^[a-z0-9_-]{1,64}$"
LAST_VERSION = 2**31 - 1

Name = Annotated[str, Field(pattern=NAME_PATTERN)]
VersionNumber = Annotated[int, Field(ge=1, le=LAST_VERSION)]
# One line of text: PostgreSQL cannot store NUL, and a terminal obeys the other control characters.
Label = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]*$")]


class RequestBody(BaseModel):
    """Something that a caller asks for. A misspelt field is refused, not ignored."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)


class View(BaseModel):
    """Something that a caller is shown, read from the row's attributes of the same names."""

    model_config = ConfigDict(from_attributes=True)


def check_name(name: str) -> None:
    if not re.fullmatch(NAME_PATTERN, name):
        raise InvalidInput("A name holds 1 to 64 lower-case letters, digits, - or _.", field="name")


Query = TypeVar("Query", bound=sa.Select[Any])


class Paging(RequestBody):
    """Long lists are read newest first, a page at a time."""

    limit: int = Field(100, ge=1, le=1000)
    before: str | None = Field(
        None, pattern="^[0-9a-f]{28}$", description="The last id of the previous page."
    )

    def of(self, query: Query, id_column: InstrumentedAttribute[str]) -> Query:
        if self.before:
            query = query.where(id_column < self.before)
        return query.order_by(id_column.desc()).limit(self.limit)

"""Pydantic's validation errors as ours: they name the field and never quote its value."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from concilium.errors import InvalidInput

Parsed = TypeVar("Parsed", bound=BaseModel)
Fault = Mapping[str, Any]

MOST_FAULTS = 50
# Pydantic reports a value that fits no type of a union once for each, under the type's name.
_TYPE_NAME = re.compile(r"constrained-\w+|[\w-]+\[.*\]|float|int|str|bool")


def parse(kind: type[Parsed], value: object) -> Parsed:
    """`value` is JSON if it is bytes."""
    try:
        if isinstance(value, bytes):
            return kind.model_validate_json(value)
        return kind.model_validate(value)
    except ValidationError as error:
        raise invalid_input(error.errors(include_input=False)) from None


def invalid_input(faults: Sequence[Fault]) -> InvalidInput:
    """One refusal for pydantic's errors."""
    restated = (_restated(fault) for fault in _unions_joined(faults[:MOST_FAULTS]))
    return InvalidInput.of([fault for some in restated for fault in some])


def _unions_joined(faults: Sequence[Fault]) -> Iterator[Fault]:
    for place, group in groupby(faults, lambda fault: tuple(fault["loc"][:-1])):
        alike = list(group)
        if place and len(alike) > 1 and _TYPE_NAME.fullmatch(str(alike[0]["loc"][-1])):
            first, *others = (fault["msg"] for fault in alike)
            ways = [first, *(re.sub(r"^\w+ should (be )?", "", other) for other in others)]
            yield {"loc": place, "msg": ", or ".join(ways)}
        else:
            yield from alike


def _restated(fault: Fault) -> Iterator[InvalidInput]:
    """A validator of ours may have raised several faults, each with a field of its own."""
    cause = fault.get("ctx", {}).get("error")
    if isinstance(cause, InvalidInput):
        found = [(each.where.get("field"), each.message) for each in cause.faults or [cause]]
    else:
        found = [(None, fault["msg"].removeprefix("Value error, "))]
    for inner, message in found:
        field = ".".join(str(step)[:80] for step in (*fault["loc"], inner) if step is not None)
        text = message.rstrip(".") + "."
        if field:
            yield InvalidInput(text if inner else f"{field}: {text}", field=field)
        else:
            yield InvalidInput(text)

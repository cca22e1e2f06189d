"""Pydantic's validation errors as ours: they name the field and never quote its value."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from concilium.errors import InvalidInput

Parsed = TypeVar("Parsed", bound=BaseModel)
MOST_FAULTS_SHOWN = 5


def parse(kind: type[Parsed], value: object) -> Parsed:
    """`value` is JSON if it is bytes."""
    try:
        if isinstance(value, bytes):
            return kind.model_validate_json(value)
        return kind.model_validate(value)
    except ValidationError as error:
        raise invalid_input(error.errors(include_input=False)) from None


def invalid_input(faults: Sequence[Mapping[str, Any]]) -> InvalidInput:
    shown = [_restated(fault) for fault in faults[:MOST_FAULTS_SHOWN]]
    message = " ".join(fault.message for fault in shown)
    return InvalidInput(message, **shown[0].where)


def _restated(fault: Mapping[str, Any]) -> InvalidInput:
    cause = fault.get("ctx", {}).get("error")
    inner = cause.where.get("field") if isinstance(cause, InvalidInput) else None
    field = ".".join(str(step)[:80] for step in (*fault["loc"], inner) if step is not None)
    text = fault["msg"].removeprefix("Value error, ").rstrip(".") + "."
    if not field:
        return InvalidInput(text)
    return InvalidInput(text if inner else f"{field}: {text}", field=field)

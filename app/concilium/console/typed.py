"""Numbers as people type them, with a decimal point or a decimal comma."""

import re

from concilium.errors import InvalidInput

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,3})?")
_WHOLE = re.compile(r"[-+]?\d{1,18}")
_THOUSANDS_OR_DECIMALS = re.compile(r"[-+]?(?!0)\d{1,3},\d{3}")
_LONGEST = 50


def read_number(text: str, field: str, label: str | None = None) -> float | None:
    """None for an empty field. A whole number comes back as an int."""
    text = _plain(text)
    if not text:
        return None
    if not is_number(text):
        problem = "takes a number such as 1250, 0.5 or 0,5, with no unit and no thousands mark"
    elif _THOUSANDS_OR_DECIMALS.fullmatch(text):
        problem = (
            "has a comma that could separate thousands or decimals. "
            "Leave it out for thousands, or use a point for decimals"
        )
    else:
        return int(text) if _WHOLE.fullmatch(text) else float(text.replace(",", "."))
    raise InvalidInput(f"'{label or field}' {problem}.", field=field)


def is_number(text: str) -> bool:
    return len(text) <= _LONGEST and _NUMBER.fullmatch(_plain(text)) is not None


def as_typed(value: object) -> str:
    """A value as it could be typed back: in full, and with no thousands mark."""
    if isinstance(value, float):
        return f"{value:.12g}"
    return "" if value is None else str(value)


def _plain(text: str) -> str:
    return text.strip().replace("\N{MINUS SIGN}", "-")

"""Numbers, bounds, percentages and lists as people type them.

A refusal is shown beside its field, so it does not name the field.
"""

import re
from decimal import Decimal

from concilium.errors import InvalidInput

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,3})?")
_WHOLE = re.compile(r"[-+]?\d{1,18}")
_THOUSANDS_OR_DECIMALS = re.compile(r"[-+]?(?!0)\d{1,3},\d{3}")
_BOUND = re.compile(r"([<>]=?)(.*\S)")
_SIGNS = str.maketrans({"\N{MINUS SIGN}": "-", "≤": "<=", "≥": ">="})
_LONGEST = 50


def read_number(text: str) -> float | None:
    """None for an empty field. A whole number comes back as an int."""
    text = _plain(text)
    if not text:
        return None
    if not is_number(text):
        raise InvalidInput(
            "Type a number such as 1250, 0.5 or 0,5, with no unit and no thousands mark."
        )
    if _THOUSANDS_OR_DECIMALS.fullmatch(text):
        raise InvalidInput(
            "The comma could separate thousands or decimals. "
            "Leave it out for thousands, or use a point for decimals."
        )
    return int(text) if _WHOLE.fullmatch(text) else float(text.replace(",", "."))


def read_result(text: str) -> str | float | None:
    """A number, or a bound such as `> 0,5` in the form that a case takes it: `>0.5`."""
    if bound := _BOUND.fullmatch(_plain(text)):
        return bound[1] + as_typed(read_number(bound[2]))
    return read_number(text)


def read_percent(text: str, least: float = 0) -> float | None:
    """As a share. A number under 1 may have been meant as one, so it needs its % sign."""
    percent = read_number(text.removesuffix("%"))
    if percent is None:
        return None
    if not (least <= percent < 100 and percent):
        start = f"from {least}" if least else "above 0 and"
        raise InvalidInput(f"Type a percentage, {start} {'to ' if least else ''}under 100.")
    if percent <= 1 and not text.endswith("%"):
        raise InvalidInput(
            f"This field is in percent. Type {as_typed(100.0 * percent)} for "
            f"{as_typed(100.0 * percent)} in 100, or {text}% if you do mean {text} in 100."
            if percent < 1
            else "This field is in percent. Type 1% if you mean 1 in 100."
        )
    return round(percent / 100, 12)


def read_codes(text: str) -> list[str]:
    """A list, split at semicolons if it has any, and otherwise at commas or between numbers."""
    if ";" not in text and "," in text and is_number(text):
        raise InvalidInput(
            "This could be one code or two. Put a semicolon between two codes, "
            "or after a single one that has a decimal comma."
        )
    codes = text.split(";" if ";" in text else ",")
    if len(codes) == 1 and all(map(is_number, text.split())):
        codes = text.split()
    return [_plain(code) for code in codes if code.strip()]


def is_number(text: str) -> bool:
    """Whether it has the look of one, with either decimal mark."""
    return len(text) <= _LONGEST and _NUMBER.fullmatch(_plain(text)) is not None


def as_typed(value: object) -> str:
    """A value as it could be typed back: in full, and with no thousands mark."""
    if isinstance(value, float):
        digits = Decimal(f"{value:.15g}")
        return format(digits, "f" if abs(digits.adjusted()) < 20 else "g")
    return "" if value is None else str(value)


def _plain(text: str) -> str:
    return text.strip().translate(_SIGNS)

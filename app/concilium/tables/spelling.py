"""When two spellings mean the same name, category or label."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches

# `None` is absent on purpose: it is a real answer to "which symptoms?".
MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "?", "\\n", "."})

_CODE = re.compile(r"(0|-?[1-9][0-9]*)[.,]0+")
_LISTED = 12


def tidy(text: str) -> str:
    """One Unicode form, and single plain spaces between words only."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def plain_code(text: str) -> str:
    """`1.0` is the code `1`, while `007` stays as it is."""
    code = _CODE.fullmatch(text)
    return code[1] if code else text


def fold(text: str) -> str:
    """The key that all spellings of one name or category share."""
    return plain_code(tidy(text)).casefold()


def listing(names: Iterable[str]) -> str:
    quoted = [f"'{name[:80]}'" for name in names]
    more = len(quoted) - _LISTED
    return ", ".join(quoted[:_LISTED]) + (f" and {more} more" if more > 0 else "")


def nearest(name: str, known: Iterable[str]) -> str:
    """The known name most like `name`, however unlike that is."""
    by_key = {fold(candidate[:80]): candidate for candidate in known}
    matches = get_close_matches(fold(name[:80]), by_key, n=1, cutoff=0)
    return by_key[matches[0]] if matches else ""

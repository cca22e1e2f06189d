"""When two spellings mean the same name, category or label."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from difflib import SequenceMatcher
from heapq import nlargest
from itertools import pairwise

TRUTHS = {"true": True, "false": False}

# Control characters and invisible marks that exports and pasting leave behind.
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\u200b\u200e\u200f\u2060\ufeff]")
_WHOLE = re.compile(r"(0|-?[1-9][0-9]*)(?:\.0+|,00?)")
_DECIMAL_COMMA = re.compile(r"^(-?[0-9]+),([0-9]+)$")
_CAMEL_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
# A word processor or a phone curls quotation marks and lengthens hyphens.
_TYPED = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2013\u2014\u2212", "''\"\"----")
_LISTED = 12


def tidy(text: str) -> str:
    """One Unicode form, and single plain spaces between words only."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


def plain(text: str) -> str:
    """How a category or label is shown: `1.0` is the code `1`, while `007` stays as it is."""
    text = tidy(text)
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else text


def fold(text: str, case_sensitive: bool = False) -> str:
    """The key that all spellings of one category or label share."""
    key = plain(text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_TYPED))
    key = _DECIMAL_COMMA.sub(r"\1.\2", key.rstrip(".") or key)
    return key if case_sensitive else key.casefold()


def name_key(name: str) -> str:
    """`Blood pressure` and `blood_pressure` are one column."""
    return fold(name).replace("_", " ")


def name_words(name: str) -> list[str]:
    """`PatientID` and `patient_id` are both [patient, id]; `age2` and `AGEGroup` start with age."""
    return re.findall(r"[^\W\d_]+|\d+", _CAMEL_JOINT.sub(" ", name).lower())


def match_names(wanted: Iterable[str], own: Iterable[str]) -> dict[str, str]:
    """Each wanted name's spelling among `own`. Letter case counts only where it tells two apart."""
    asked, present = set(wanted), set(own)
    matches = {name: name for name in asked & present}
    spare = defaultdict(list)
    for name in present - asked:
        spare[name_key(name)].append(name)
    rivals = Counter(map(name_key, asked - present))
    for name in asked - present:
        if rivals[key := name_key(name)] == 1 and len(spare[key]) == 1:
            matches[name] = spare[key][0]
    return matches


def merge_spellings(
    texts: list[str], counts: list[int], case_sensitive: bool = False
) -> tuple[list[str], list[int]]:
    """The distinct values, each in its commonest spelling, and where each text is among them."""
    keys = [fold(text, case_sensitive) for text in texts]
    spellings: dict[str, Counter[str]] = {key: Counter() for key in sorted(keys, key=_natural)}
    for key, text, count in zip(keys, texts, counts, strict=True):
        spellings[key][plain(text)] += count
    places = {key: place for place, key in enumerate(spellings)}
    names = [max(sorted(used), key=used.__getitem__) for used in spellings.values()]
    return names, [places[key] for key in keys]


def _natural(key: str) -> tuple[str, str]:
    """Sorts `2` before `10`."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(12), key), key


def listing(names: Iterable[str]) -> str:
    """The first few names in quotation marks, for a message."""
    quoted = [f"'{name[:80]}'" for name in names]
    more = len(quoted) - _LISTED
    return ", ".join(quoted[:_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def counted(count: int, noun: str) -> str:
    """`1 row`, `1,200 rows`."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def nearest(name: str, known: Iterable[str]) -> str:
    """The known name most like `name`, however unlike that is."""
    typed = name[:80].casefold()
    pairs = set(pairwise(typed))
    # difflib is slow, so it judges only the names that share most pairs of letters.
    close = nlargest(20, known, key=lambda other: _overlap(pairs, other))
    return max(close, key=lambda other: _likeness(typed, other), default="")


def _overlap(pairs: set[tuple[str, str]], name: str) -> float:
    return len(pairs.intersection(pairwise(name.casefold()))) / (len(pairs) + len(name) + 1)


def _likeness(typed: str, name: str) -> float:
    return SequenceMatcher(None, typed, name[:80].casefold()).ratio()

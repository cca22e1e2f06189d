"""Features that look like a site or a date, and so may be meant as context."""

import re
from typing import Literal

from concilium.tables.columns.features import CodedColumn
from concilium.tables.columns.spelling import name_words
from concilium.tables.schema import Notice

_SITE = re.compile(
    r"(study)?(site|cent(re|er|ro)|hosp(ital)?|clinic|facility|institut(e|ion)?|inst|practice|klinik"
    r"|zentrum|h[oô]pital|ward|location|laboratory|lab|cohort|dataset|country)(id|name|code|no)?"
)
_FILLERS = {"id", "name", "code", "no", "nr", "num", "number", "key", "identifier", "of"}
_ALONE = {"source", "origin", "database", "study", "trial", "region", "city"}
# The site of a tumour is a finding, and time in hospital a measurement.
_NO_SITE = re.compile(
    r"tumou?r|cancer|primary|anatom\w*|body|lesion|biopsy|injection|infection|fracture|surgical|pain"
    r"|wound|ulcer|bleed\w*|metasta\w*|disease|injury|stenosis|sample|specimen|in|at|to|from"
    r"|days?|time|num|prior|previous"
)
_PLACE_NAME = re.compile(r"(?i)\b(hospital|clinic|cent(re|er)|infirmary|klinik\w*)\b")
_WHEN = {"date", "day", "week", "month", "quarter", "year"}
_NO_DATE = {"per", "age", "birth", "born", "life", "packs", "pack", "gestational", "gestation"}


def likely_use(column: CodedColumn) -> Literal["site", "date"] | None:
    """What a feature's name and values suggest that it is, other than a finding."""
    feature = column.feature
    if feature.type == "number" and (column.levels % 1).any():
        return None
    words = [word for word in name_words(feature.name) if not word.isdigit()]
    if _is_site(column, [word for word in words if word not in _FILLERS]):
        return "site"
    return "date" if feature.type == "number" and _is_date(column, words) else None


def likely_context(name: str, use: str) -> Notice:
    """The warning that a likely site or date is a feature."""
    why = {
        "site": "A model that learns from it cannot answer for any other site. Name it as `site` "
        "to judge each site by a model that never saw it",
        "date": "Later patients will lie outside its range. Name it as `date` to test the model "
        "on later rows",
    }
    message = f"'{name}' looks like a {use}, and is used as a predictor. {why[use]}."
    return Notice(feature=name, code=f"likely_{use}", message=message)


def _is_site(column: CodedColumn, words: list[str]) -> bool:
    names = column.feature.categories or []
    if {name.lower() for name in names} & {"yes", "true"}:
        return False
    if 2 * sum(1 for name in names if _PLACE_NAME.search(name)) > len(names):
        return True
    if not words or any(map(_NO_SITE.fullmatch, words)):
        return False
    return bool(_SITE.fullmatch(words[-1])) or words[0] == "site" or "".join(words) in _ALONE


def _is_date(column: CodedColumn, words: list[str]) -> bool:
    if _NO_DATE.intersection(words):
        return False
    if column.levels[0] >= 1900 and column.levels[-1] <= 2100:
        return any("year" in word or word in ("yr", "date") for word in words)
    return len(column.levels) >= 10 and bool(_WHEN.intersection(words[-1:]))

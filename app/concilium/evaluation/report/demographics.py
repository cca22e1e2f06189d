"""Which columns describe who a patient is, as far as their names say."""

from collections.abc import Sequence

from concilium.tables.columns.spelling import name_words
from concilium.tables.schema import Feature

AGE_WORDS = {"age"}
DEMOGRAPHIC_WORDS = [{"sex", "gender", "male", "female"}, AGE_WORDS, {"race"}, {"ethnicity"}]


def demographic(columns: Sequence[Feature]) -> list[str]:
    """The shortest name wins: `Age` rather than `Age at first pregnancy`."""
    names = sorted((column.name for column in columns), key=len)
    found = (
        [name for name in names if words.intersection(name_words(name))]
        for words in DEMOGRAPHIC_WORDS
    )
    return list(dict.fromkeys(matches[0] for matches in found if matches))

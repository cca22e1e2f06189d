"""Which columns to split the report by, and into which groups."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from concilium.arrays import Bools, Floats
from concilium.errors import InvalidInput
from concilium.tables.columns.spelling import name_words
from concilium.tables.schema import Feature, Schema

AGE_WORDS = {"age"}
DEMOGRAPHIC_WORDS = [{"sex", "gender", "male", "female"}, AGE_WORDS, {"race"}, {"ethnicity"}]
AGE_BANDS = [18, 40, 65, 80]
MAX_LEVELS = 6
MAX_CATEGORIES = 20


def subgroup_columns(schema: Schema, named: Sequence[str]) -> list[int]:
    """The features that look demographic by name, then those that were asked for."""
    names = [feature.name for feature in schema.features]
    for name in named:
        if name not in names:
            raise InvalidInput(f"The subgroup {name!r} is not a feature.", field="subgroups")
    return [names.index(name) for name in dict.fromkeys([*demographic_features(schema), *named])]


def demographic_features(schema: Schema) -> list[str]:
    """The shortest name wins: `Age` rather than `Age at first pregnancy`."""
    names = sorted((feature.name for feature in schema.features), key=len)
    found = (
        [name for name in names if words.intersection(name_words(name))]
        for words in DEMOGRAPHIC_WORDS
    )
    return list(dict.fromkeys(matches[0] for matches in found if matches))


def split(feature: Feature, values: Floats) -> list[tuple[str, Bools]]:
    """Named groups that hold every row once."""
    known = values[~np.isnan(values)]
    levels = np.unique(known)
    if feature.categories is not None:
        groups = _categories(feature.categories, values, known)
    elif len(levels) <= MAX_LEVELS:
        groups = [(f"{level:g}", values == level) for level in levels]
    else:
        groups = _bands(values, _edges(feature, known))
    groups.append(("(missing)", np.isnan(values)))
    return [(name, rows) for name, rows in groups if rows.any()]


def _categories(categories: list[str], values: Floats, known: Floats) -> list[tuple[str, Bools]]:
    counts = np.bincount(known.astype(np.int64))
    largest = np.sort(np.argsort(-counts, kind="stable")[:MAX_CATEGORIES])
    rest = ~np.isin(values, largest) & ~np.isnan(values)
    return [*((categories[code], values == code) for code in largest), ("(all others)", rest)]


def _edges(feature: Feature, known: Floats) -> list[float]:
    """The usual bands for what looks like an age in years; otherwise quartiles, rounded."""
    in_years = known.max() <= 125 and len(np.unique(np.digitize(known, AGE_BANDS))) > 1
    if AGE_WORDS.intersection(name_words(feature.name)) and in_years:
        return [*AGE_BANDS]
    above_least = known[known > known.min()]  # for a column that is mostly zero
    quartiles = np.quantile(known, [0.25, 0.5, 0.75], method="higher")
    return sorted({float(f"{edge:.4g}") for edge in np.maximum(quartiles, above_least.min())})


def _bands(values: Floats, edges: list[float]) -> list[tuple[str, Bools]]:
    between = [
        (f"{low:g} to under {high:g}", (low <= values) & (values < high))
        for low, high in pairwise(edges)
    ]
    first, last = edges[0], edges[-1]
    return [(f"under {first:g}", values < first), *between, (f"{last:g} and over", values >= last)]

"""The context that cases carry: a site, a date and other values that no answer depends on."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from concilium.arrays import Floats
from concilium.tables.cases import accepted_range, category_codes, code_key
from concilium.tables.columns.cells import MISSING
from concilium.tables.columns.dates import CALENDAR, iso_days
from concilium.tables.columns.spelling import fold, plain
from concilium.tables.schema import Feature, Schema


def code_context(schema: Schema, cases: Sequence[Mapping[str, object]]) -> tuple[Schema, Floats]:
    """The cases' context as `Dataset.context` holds it, and the schema that reads it.

    A site or category that the schema has not seen is added after the known ones, whose codes
    stay. A value that is absent or unreadable is NaN: context never costs a case its answer.
    """
    features, context = [], np.empty((len(cases), len(schema.context)))
    for at, feature in enumerate(schema.context):
        blanks = {None, "", *map(fold, [*MISSING, *(feature.missing_values or ())])}
        blanks -= category_codes(feature).keys()
        given = [case.get(feature.name) for case in cases]
        values = [None if code_key(value) in blanks else value for value in given]
        if feature.type == "category":
            feature, context[:, at] = _categories(feature, values)
        else:
            context[:, at] = [_number(feature, value) for value in values]
        features.append(feature)
    return schema.model_copy(update={"context": features}), context


def _categories(feature: Feature, values: list[object]) -> tuple[Feature, list[float]]:
    categories, codes = list(feature.categories or ()), category_codes(feature) | {None: math.nan}
    keys = [code_key(value, bool(feature.case_sensitive)) for value in values]
    for key, value in zip(keys, values, strict=True):
        if key not in codes:
            codes[key] = len(categories)
            categories.append(plain(str(value)))
    return feature.model_copy(update={"categories": categories}), [codes[key] for key in keys]


def _number(feature: Feature, value: object) -> float:
    if feature.unit == CALENDAR:
        return iso_days(str(value))
    low, high = accepted_range(feature)
    with suppress(ValueError):
        if isinstance(value, str | int | float) and low <= (number := float(value)) <= high:
            return number
    return math.nan

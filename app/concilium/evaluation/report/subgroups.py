"""Which columns to split the report by, into which groups, and one group's figures."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from concilium.arrays import Bools, Floats
from concilium.errors import InvalidInput
from concilium.evaluation.held_out import HeldOut
from concilium.evaluation.report.demographics import AGE_WORDS, demographic
from concilium.evaluation.statistics.bootstrap import Bootstrap, Figure
from concilium.evaluation.statistics.calibration import observed_to_expected
from concilium.evaluation.statistics.metrics import measure
from concilium.evaluation.statistics.utility import coverage, flag_figures
from concilium.tables.columns.dates import CALENDAR, show_day
from concilium.tables.columns.spelling import name_words
from concilium.tables.schema import Feature, Schema

AGE_BANDS = [18, 40, 65, 80]
MAX_LEVELS = 6
MAX_CATEGORIES = 20
# Figures on fewer rows say little about the model, and too much about those patients.
MIN_GROUP_ROWS = 10


def group_figures(sample: Bootstrap, held_out: HeldOut, rows: Bools) -> dict[str, Figure]:
    """Every metric of these rows; none if they are too few."""
    if rows.sum() < MIN_GROUP_ROWS:
        return {}
    part, events = sample.take(rows), held_out.events[rows]
    figures = measure(part, held_out.probabilities[rows])
    figures["observed_to_expected"] = observed_to_expected(part, events, held_out.risk[rows])
    if held_out.sets is not None:
        figures["coverage"] = coverage(part, held_out.sets[rows])
    if held_out.flags is not None:
        figures |= flag_figures(part, events, held_out.flags[rows])
    return figures


def class_counts(held_out: HeldOut, rows: Bools) -> dict[str, int]:
    """How many of these rows each class has; nothing if they are too few."""
    classes = held_out.dataset.schema.classes
    counts = np.bincount(held_out.dataset.y[rows], minlength=len(classes)).tolist()
    return dict(zip(classes, counts, strict=True)) if rows.sum() >= MIN_GROUP_ROWS else {}


def subgroup_columns(schema: Schema, named: Sequence[str]) -> list[str]:
    """The features and context that look demographic by name, then those that were asked for."""
    columns = [*schema.features, *schema.context]
    if unknown := set(named) - {column.name for column in columns}:
        message = f"The subgroup {min(unknown)!r} is not a feature or a context column."
        raise InvalidInput(message, field="subgroups")
    return list(dict.fromkeys([*demographic(columns), *named]))


def split(feature: Feature, values: Floats) -> list[tuple[str, Bools]]:
    """Named groups that hold every row once."""
    known = values[~np.isnan(values)]
    levels = np.unique(known)
    show = partial(show_day, feature) if feature.unit == CALENDAR else "{:g}".format
    if feature.categories is not None:
        groups = _categories(feature.categories, values, known)
    elif len(levels) <= MAX_LEVELS:
        groups = [(show(level), values == level) for level in levels]
    else:
        groups = _bands(values, _edges(feature, known), show)
    groups.append(("(missing)", np.isnan(values)))
    return [(name, rows) for name, rows in groups if rows.any()]


def _categories(categories: list[str], values: Floats, known: Floats) -> list[tuple[str, Bools]]:
    counts = np.bincount(known.astype(np.int64))
    largest = np.sort(np.argsort(-counts, kind="stable")[:MAX_CATEGORIES])
    rest = ~np.isin(values, largest) & ~np.isnan(values)
    return [*((categories[code], values == code) for code in largest), ("(all others)", rest)]


def _edges(feature: Feature, known: Floats) -> list[float]:
    """The usual bands for what looks like an age in years; otherwise quartiles, rounded."""
    in_years = np.quantile(known, 0.99) <= 125 and len(np.unique(np.digitize(known, AGE_BANDS))) > 1
    if AGE_WORDS.intersection(name_words(feature.name)) and in_years:
        return [*AGE_BANDS]
    above_least = known[known > known.min()]  # for a column that is mostly zero
    quartiles = np.quantile(known, [0.25, 0.5, 0.75], method="higher")
    return sorted({float(f"{edge:.4g}") for edge in np.maximum(quartiles, above_least.min())})


def _bands(
    values: Floats, edges: list[float], show: Callable[[float], str]
) -> list[tuple[str, Bools]]:
    between = [
        (f"{show(low)} to under {show(high)}", (low <= values) & (values < high))
        for low, high in pairwise(edges)
    ]
    first = f"under {show(edges[0])}", values < edges[0]
    return [first, *between, (f"{show(edges[-1])} and over", values >= edges[-1])]

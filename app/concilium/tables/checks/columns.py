"""Warnings about single features."""

from collections.abc import Collection, Iterator

import numpy as np

from concilium.arrays import Ints
from concilium.tables.columns.features import CodedColumn
from concilium.tables.columns.spelling import name_words
from concilium.tables.schema import Notice

# A G statistic that chance passes once in 50,000 tests; a table has columns times classes of them.
_SURPRISING = 18
_GIVES_AWAY = 0.98


def check_column(column: CodedColumn, y: Ints, classes: list[str]) -> Iterator[Notice]:
    """Gaps that go with the label, codes read as quantities, and too many categories."""
    findings = {
        "missing_with_label": _missing_with_label(column, y, classes),
        "numeric_codes": _numeric_codes(column),
        "many_categories": _many_categories(column),
    }
    name = column.feature.name
    for code, finding in findings.items():
        if finding:
            yield Notice(feature=name, code=code, message=f"'{name}' {finding}")


def check_leaks(aurocs: dict[str, float], sparse: Collection[str]) -> Iterator[Notice]:
    """A column that alone is near perfect, or far ahead of all the others.

    The `sparse` ones are judged on other rows than the rest, so they are not ranked among them.
    """
    ranked = sorted((aurocs[name] for name in aurocs if name not in sparse), reverse=True)
    advice = "If it is not known before the diagnosis is made, name it in `ignore`."
    for name, auroc in aurocs.items():
        if auroc >= _GIVES_AWAY:
            message = f"'{name}' all but gives the label away: alone, its AUROC is {auroc:.2f}."
            yield Notice(feature=name, code="leak", message=f"{message} {advice}")
        elif name not in sparse and len(ranked) > 2 and auroc >= max(0.85, ranked[1] + 0.1):
            message = (
                f"'{name}' stands out: alone, its AUROC is {auroc:.2f}, the next {ranked[1]:.2f}."
            )
            yield Notice(feature=name, code="possible_leak", message=f"{message} {advice}")


def _missing_with_label(column: CodedColumn, y: Ints, classes: list[str]) -> str | None:
    missing = column.feature.missing
    if not missing:
        return None
    absent = np.bincount(y[column.places < 0], minlength=len(classes))
    sizes = np.bincount(y, minlength=len(classes))
    table = np.array(
        [[absent, missing - absent], [sizes - absent, len(y) - missing - sizes + absent]]
    )
    expected = table.sum(axis=0, keepdims=True) * table.sum(axis=1, keepdims=True) / len(y)
    surprise = 2 * (table * np.log(np.maximum(table, 1) / expected)).sum(axis=(0, 1))
    inside, outside = absent / sizes, (missing - absent) / (len(y) - sizes)
    marked = (surprise > _SURPRISING) & (inside - outside > 0.1)
    if not marked.any():
        return None
    worst = int(np.argmax(surprise * marked))
    use = (
        "The model learns from that, as declared: be sure that it holds where the model is used."
        if column.feature.informative_missing
        else "Whether it was measured goes with the label; the model does not learn from that."
    )
    return (
        f"is missing in {inside[worst]:.0%} of the '{classes[worst]}' rows and "
        f"{outside[worst]:.0%} of the others. {use}"
    )


def _numeric_codes(column: CodedColumn) -> str | None:
    feature = column.feature
    if feature.type != "number" or len(column.levels) < 3 or (column.levels % 1).any():
        return None
    if not {"id", "code", "type", "icd", "zip"}.intersection(name_words(feature.name)[-1:]):
        return None
    return (
        "is read as a quantity, but is named like a code. If its order means nothing, set "
        f'`columns.{feature.name}.type` to "category".'
    )


def _many_categories(column: CodedColumn) -> str | None:
    count, rows = len(column.feature.categories or ()), len(column.places) - column.feature.missing
    if count < 30 or rows >= 10 * count:
        return None
    return (
        f"has {count:,} categories in {rows:,} rows, too few each to learn from. Group them, or "
        "name it as `patient` if that is what it holds."
    )

"""The target column to classes."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from concilium.arrays import Bools, Ints
from concilium.errors import InvalidInput, TooLarge
from concilium.tables.columns.cells import Kind
from concilium.tables.columns.spelling import counted, fold, merge_spellings
from concilium.tables.files import limits
from concilium.tables.files.table import Column
from concilium.tables.schema import Labels, Notice


class Target(NamedTuple):
    """`y` covers the rows that are `kept`."""

    classes: list[str]
    normal: list[str]
    y: Ints
    kept: Bools
    notices: list[Notice]


def read_target(column: Column, labels: Labels) -> Target:
    """The classes, in their commonest spellings, once renamed and excluded."""
    _check_class_count(column, column.distinct // 100)
    present = iter(column.short_texts())
    texts = [next(present) if labelled else "" for labelled in column.present]
    keys = [fold(text) for text in texts]
    rename = {fold(old): new for old, new in labels.rename.items()}
    names = [rename.get(key, text) for key, text in zip(keys, texts, strict=True)]
    _check_known(labels.rename, {"", *keys}, column, "labels.rename")
    _check_known(labels.exclude, {"", *keys, *map(fold, names)}, column, "labels.exclude")
    excluded = set(map(fold, labels.exclude))
    kept = np.array([excluded.isdisjoint((k, fold(n))) for k, n in zip(keys, names, strict=True)])
    _check_labelled(column, kept & np.array([not fold(name) for name in names]))

    used = [name for name, keep in zip(names, kept, strict=True) if keep]
    classes, places = merge_spellings(used, column.counts[kept].tolist())
    by_text = np.full(len(texts), -1)
    by_text[kept] = places
    rows = kept[column.index]
    _check_learnable(column, len(classes), int(rows.sum()))
    normal = _normal(classes, [rename.get(fold(name), name) for name in labels.normal], column)
    message = f"`labels.exclude` dropped {counted(column.rows_with(~kept), 'row')}."
    notices = [] if kept.all() else [Notice(code="rows_excluded", message=message)]
    return Target(classes, normal, by_text[column.index][rows], rows, notices)


def _normal(classes: list[str], names: list[str], column: Column) -> list[str]:
    _check_known(names, set(map(fold, classes)), column, "labels.normal")
    keys = set(map(fold, names))
    if len(keys) == len(classes):
        raise InvalidInput("`labels.normal` names every class.", option="labels.normal")
    return [label for label in classes if fold(label) in keys]


def _check_known(names: Iterable[str], known: set[str], column: Column, option: str) -> None:
    for name in names:
        if fold(name) not in known:
            raise InvalidInput(
                f"`{option}` names the label '{name}', which no row of '{column.name}' has.",
                column=column.name,
                option=option,
            )


def _check_labelled(column: Column, unlabelled: Bools) -> None:
    if unlabelled.all():
        raise InvalidInput(
            f"The target '{column.name}' is empty in every row.",
            column=column.name,
            option="target",
        )
    if unlabelled.any():
        words = unlabelled & (column.cells.kind == Kind.MISSING)
        real = f" If a word such as NA is a class, list it in `columns.{column.name}.not_missing`."
        raise column.fault(
            unlabelled,
            "the target is missing",
            'Fill it in, add "" to `labels.exclude` to drop unlabelled rows, or list a row of '
            "units or totals in `skip_rows`." + real * bool(words.any()),
            "labels.exclude",
        )


def _check_learnable(column: Column, classes: int, rows: int) -> None:
    if classes < 2:
        problem = f"has {'only one class' if classes else 'no class left'}; a model needs two"
    elif classes > rows / 2:
        problem = (
            f"has {classes:,} classes in {rows:,} rows: too few rows to learn from, "
            "or it is a measurement or an identifier"
        )
    else:
        return _check_class_count(column, classes)
    raise InvalidInput(
        f"The target '{column.name}' {problem}.", column=column.name, option="target"
    )


def _check_class_count(column: Column, classes: int) -> None:
    if classes > limits.MAX_CLASSES:
        raise TooLarge(
            f"The target '{column.name}' has more than {limits.MAX_CLASSES} classes, which is the "
            "limit. Merge them with `labels.rename`, or choose another `target`.",
            column=column.name,
            option="target",
        )

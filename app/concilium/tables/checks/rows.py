"""Warnings about a dataset's rows and classes."""

from collections.abc import Iterator

import numpy as np

from concilium.tables.columns.spelling import counted
from concilium.tables.dataset import Dataset
from concilium.tables.schema import Notice

_RARE = 20
_EVENTS_A_FEATURE = 10
_COARSE = Notice(
    code="coarse_features",
    message="The features have so few values that most rows have duplicates, some perhaps with "
    "conflicting labels, by chance. They count as different patients unless `patient` is set.",
)


def check_rows(dataset: Dataset) -> Iterator[Notice]:
    yield from [_COARSE] if dataset.coarse else _repeats(dataset)
    yield from _rare_classes(dataset)
    yield from _few_events(dataset)


def _repeats(dataset: Dataset) -> Iterator[Notice]:
    classes = len(dataset.schema.classes)
    alike = np.unique(dataset.row_keys, return_inverse=True)[1]
    distinct = np.unique(alike * classes + dataset.y)
    if duplicates := len(dataset.y) - len(distinct):
        folds = "Identical rows share a fold" if dataset.patients is None else "Folds go by patient"
        yield Notice(
            code="duplicate_rows",
            message=f"{counted(duplicates, 'duplicate row')}: the same features and label as an "
            f"earlier row. All are kept. {folds}.",
        )
    if conflicts := int((np.bincount(distinct // classes)[alike] > 1).sum()):
        yield Notice(
            code="conflicting_labels",
            message=f"{conflicts:,} rows have conflicting labels: another row has the same "
            "features and a different label, so no model can get both right.",
        )


def _rare_classes(dataset: Dataset) -> Iterator[Notice]:
    rare = [
        f"'{label}' ({counted(rows, 'row')})"
        for label, rows in dataset.class_counts.items()
        if rows < _RARE
    ]
    if rare:
        yield Notice(
            code="rare_class",
            message=f"Too rare to learn or to test reliably: {', '.join(rare)}. "
            "`labels.rename` merges classes and `labels.exclude` drops them.",
        )


def _few_events(dataset: Dataset) -> Iterator[Notice]:
    events = len(dataset.y) - max(dataset.class_counts.values())
    features = len(dataset.schema.features)
    if events < _EVENTS_A_FEATURE * features:
        yield Notice(
            code="few_events",
            message=f"Few events: {counted(events, 'row')} outside the largest class for "
            f"{counted(features, 'feature')}, where {_EVENTS_A_FEATURE} a feature is the usual "
            "minimum. Expect wide intervals, and prefer fewer features.",
        )

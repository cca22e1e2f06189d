"""Warnings about a dataset's rows and classes."""

from collections.abc import Iterator

import numpy as np

from concilium.tables.checks.sample_size import few_patients, patients_by_class
from concilium.tables.columns.spelling import counted
from concilium.tables.dataset import Dataset
from concilium.tables.schema import Notice

_RARE = 20
_COARSE = Notice(
    code="coarse_features",
    message="The features have so few values that most rows have duplicates, some perhaps with "
    "conflicting labels, by chance. They count as different patients unless `patient` is set.",
)


def check_rows(dataset: Dataset) -> Iterator[Notice]:
    """Repeated rows, and classes or a whole table with too few patients."""
    yield from [_COARSE] if dataset.coarse else _repeats(dataset)
    yield from _rare_classes(dataset)
    yield from few_patients(dataset)


def _repeats(dataset: Dataset) -> Iterator[Notice]:
    classes = len(dataset.schema.classes)
    alike = np.unique(dataset.row_keys, return_inverse=True)[1]
    distinct = np.unique(alike * classes + dataset.y)
    if duplicates := len(dataset.y) - len(distinct):
        folds = "Folds go by patient" if dataset.schema.patient else "Identical rows share a fold"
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
    """A patient's many rows are no more evidence of a class than one."""
    sizes, unit = dataset.class_counts, "row"
    if dataset.schema.patient:
        sizes = dict(zip(sizes, patients_by_class(dataset).tolist(), strict=True))
        unit = "patient"
    if rare := [f"'{label}' ({counted(n, unit)})" for label, n in sizes.items() if n < _RARE]:
        yield Notice(
            code="rare_class",
            message=f"Too rare to learn or to test reliably: {', '.join(rare)}. "
            "`labels.rename` merges classes and `labels.exclude` drops them.",
        )

"""Which rows train and which test, when whole sites or the latest rows are held out.

No patient is ever on both sides of a split.
"""

from typing import NamedTuple

import numpy as np

from concilium.arrays import Bools
from concilium.diagnosis.recipe import Recipe, designs_for
from concilium.ensembles.splits import stratified_folds
from concilium.errors import InvalidInput
from concilium.evaluation.results import DesignName
from concilium.tables.checks.sample_size import patients_by_class
from concilium.tables.columns.spelling import counted
from concilium.tables.dataset import Dataset

_SITES_ALONE = 8  # Up to so many, each site is a fold. More share five.
_SHARED_FOLDS = 5
_LATEST = 0.25  # The share of patients that is tested by time.


class Split(NamedTuple):
    training: Bools
    test: Bools


class Plan(NamedTuple):
    """A design. Random folds have no `splits` here, because every job has them anyway."""

    name: DesignName
    splits: list[Split]
    notes: list[str]


def plan_for(dataset: Dataset, recipe: Recipe) -> Plan:
    """The recipe's design, or else the first that these rows allow."""
    notes = []
    for name in [recipe.validation] if recipe.validation else designs_for(dataset.schema):
        if name == "random":
            break
        splits = _by_site(dataset, recipe.seed) if name == "site" else _by_time(dataset)
        if fault := _fault(dataset, name, splits):
            if recipe.validation:
                raise InvalidInput(fault, field="validation")
            notes.append(fault)
            continue
        return Plan(name, splits, notes + _left_out(name, splits))
    return Plan("random", [], notes)


def _by_site(dataset: Dataset, seed: int) -> list[Split]:
    """A patient of two sites is tested at each, by a model that has none of their rows."""
    sites = dataset.column(str(dataset.schema.site))[1]
    known, folds = ~np.isnan(sites), np.full(len(sites), -1)
    distinct, folds[known] = np.unique(sites[known], return_inverse=True)
    if len(distinct) < 2:
        return []
    if len(distinct) > _SITES_ALONE:
        folds[known] = stratified_folds(dataset.y[known], sites[known], _SHARED_FOLDS, seed)
    tests = [folds == fold for fold in range(folds.max() + 1)]
    return [Split(known & ~_shares_a_patient(dataset, test), test) for test in tests]


def _by_time(dataset: Dataset) -> list[Split]:
    """One cut, at the day from which about a quarter of the patients were first seen."""
    days = dataset.column(str(dataset.schema.date))[1]
    first_seen = np.full(dataset.groups.max() + 1, np.nan)
    np.fmin.at(first_seen, dataset.groups, days)
    starts, patients = np.unique(first_seen[~np.isnan(first_seen)], return_counts=True)
    if len(starts) < 2:
        return []
    later = 1 - patients.cumsum()[:-1] / patients.sum()
    cut = starts[1 + np.abs(later - _LATEST).argmin()]
    return [Split(days < cut, (days >= cut) & ~_shares_a_patient(dataset, days < cut))]


def _shares_a_patient(dataset: Dataset, rows: Bools) -> Bools:
    return np.isin(dataset.groups, dataset.groups[rows])


def _fault(dataset: Dataset, name: DesignName, splits: list[Split]) -> str | None:
    start = f"Validation by {name} is not possible"
    if not splits:
        return f"{start}: it takes patients from two {'sites' if name == 'site' else 'dates'}."
    for training, _ in splits:
        if np.count_nonzero(patients_by_class(dataset.take(training)) > 2) < 2:
            return (
                f"{start}: without {'one of the sites' if name == 'site' else 'the latest rows'}, "
                "fewer than two classes have three patients to learn from."
            )
    return None


def _left_out(name: DesignName, splits: list[Split]) -> list[str]:
    unused = int(np.sum(~np.any(splits, axis=(0, 1))))
    why = "with no site" if name == "site" else "with no date, or of earlier patients who returned"
    return [f"Validation by {name} leaves out {counted(unused, 'row')} {why}."] if unused else []

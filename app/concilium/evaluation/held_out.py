"""What a model said about rows that it had not seen: the only input of a report."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from concilium.arrays import Bools, Floats, Ints
from concilium.evaluation.results import DesignName, Effect
from concilium.tables.dataset import Dataset


@dataclass(frozen=True)
class Ladder:
    """A logistic model's answers from ever more tests, which each fold put in order for itself."""

    counts: list[int]
    """Rising to the number of all tests."""
    probabilities: Floats
    """(counts, rows, classes)"""
    by_fold: list[list[str]]
    """Each fold's tests, best first."""
    order: list[str]
    """The order that all rows give."""
    used: int
    """How many of them the model itself reads."""


@dataclass(frozen=True)
class Withheld:
    """The answers for a sample of the rows, with the most telling tests taken as not known."""

    tests: int
    """How many were withheld."""
    of: int
    rows: Ints
    """Places in the dataset of the `HeldOut` that holds this."""
    probabilities: Floats
    sets: Bools
    flags: Bools | None


@dataclass(frozen=True)
class HeldOut:
    """After training, the arrays are from random folds, and so cover every row.

    A stricter design, where the dataset allows one, is in `apart`.
    """

    dataset: Dataset
    probabilities: Floats
    """(rows, classes), in the order of `dataset.schema.classes`."""
    sets: Bools | None = None
    """(rows, classes): the prediction sets."""
    flags: Bools | None = None
    """(rows,): whether the operating point raised its flag."""
    folds: Ints | None = None
    """(rows,): the fold that held each row out. None for an external dataset."""
    baseline: Floats | None = None
    """(rows, classes): the method `logistic` on the same folds."""
    importance: Floats | None = None
    """(folds, features): the rise in log loss when a feature is shuffled; NaN if not read."""
    diversity: dict[str, float | None] | None = None
    notes: list[str] = field(default_factory=list)
    coverage: float | None = None
    """The share of each class that the sets promise to hold."""
    uncalibrated: list[str] = field(default_factory=list)
    """Classes with too few rows to calibrate their sets."""
    flagged_classes: list[str] = field(default_factory=list)
    """The classes that a flag is meant to catch. By default, all that are not normal."""
    prevalence: dict[str, float] | None = None
    """Each class's share at the site of use. Rows are weighted to match it."""
    overlap: int | None = None
    """For an external dataset, how many rows were left out for being in the training set too."""
    returning: int | None = 0
    """How many of those were other visits of the training set's patients; None without ids."""
    rows: Ints | None = None
    """(rows,): each row's place in the registered dataset, unless they are all of it."""
    design: DesignName = "random"
    """How `folds` were drawn."""
    apart: "HeldOut | None" = None
    """The same method's answers for sites that it had not seen, or for the latest rows."""
    original: Floats | None = None
    """(rows, classes): for a recalibration, the probabilities before it."""
    ladder: Ladder | None = None
    withheld: list[Withheld] = field(default_factory=list)
    parameters: int | None = None
    """For a trained model, how many a plain regression on its candidate features would have."""
    effects: list[Effect] = field(default_factory=list)
    """For the method `logistic`, the odds ratios of the model itself."""

    @property
    def headline(self) -> "HeldOut":
        """The answers that a report leads with."""
        return self.apart or self

    @cached_property
    def predicted(self) -> Ints:
        return np.asarray(self.probabilities.argmax(axis=1))

    @property
    def weights(self) -> Floats | None:
        """Row weights that give each class its stated share."""
        if self.prevalence is None:
            return None
        y = self.dataset.y
        shares = np.array([self.prevalence[name] for name in self.dataset.schema.classes])
        return np.asarray(shares[y] / np.bincount(y)[y])

    @property
    def classes_to_catch(self) -> list[str]:
        """Empty where nobody has said which classes are disease."""
        schema = self.dataset.schema
        abnormal = [name for name in schema.classes if name not in schema.normal]
        return self.flagged_classes or (abnormal if schema.normal else [])

    @cached_property
    def event_classes(self) -> list[str]:
        """`classes_to_catch`, or else all but the commonest."""
        counts = self.dataset.class_counts
        commonest = max(counts, key=counts.__getitem__)
        return self.classes_to_catch or [name for name in counts if name != commonest]

    @cached_property
    def events(self) -> Bools:
        """(rows,): which have one of the `event_classes`."""
        return self.among(self.event_classes)[self.dataset.y]

    @cached_property
    def risk(self) -> Floats:
        """(rows,): the probability of the `event_classes` together."""
        return np.asarray(self.probabilities[:, self.among(self.event_classes)].sum(axis=1))

    def among(self, classes: list[str]) -> Bools:
        """(classes,): which are among those named."""
        return np.array([name in classes for name in self.dataset.schema.classes])

"""Fitting members and their calibration on some of a dataset's folds."""

from collections import defaultdict
from collections.abc import Callable
from math import comb
from threading import Lock
from typing import NamedTuple

import numpy as np

from concilium.arrays import Bools, Floats
from concilium.diagnosis.fitting.calibrating import fit_calibration, keep_calibration
from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.scoring.calibration import Calibration
from concilium.diagnosis.scoring.cutoffs import Cutoffs
from concilium.diagnosis.scoring.preprocessing import Preprocessor
from concilium.diagnosis.scoring.voter import Voter, over_all_classes
from concilium.ensembles.splits import stratified_folds
from concilium.errors import InvalidInput
from concilium.tables.dataset import Dataset

N_FOLDS = 5
_FEWEST_FOLDS = 3  # One to train on, one to calibrate on and one to test on.

LeftOut = frozenset[int]


class Members(NamedTuple):
    voter: Voter
    left_out: LeftOut
    out_of_fold: Floats | None  # for the training rows, if the method calibrates itself


class Fitted(NamedTuple):
    voter: Voter
    calibration: Calibration
    cutoffs: Cutoffs

    def predict_proba(self, X: Floats) -> Floats:
        return self.calibration.apply(self.voter.predict_proba(X))


class Fitter:
    """The inner folds of a fit are the outer folds that it trains on.

    So members fitted without folds i and j calibrate two models, the one tested on i and the
    one tested on j, and a whole nested validation takes 16 fits instead of 36.
    """

    def __init__(
        self, dataset: Dataset, recipe: Recipe, on_fit: Callable[[int], None], n_jobs: int
    ) -> None:
        """`on_fit` is told after each fit how many fits a whole validation takes."""
        recipe.check(dataset.schema)
        if len(np.unique(dataset.y)) < 2:
            raise InvalidInput("Training needs rows of at least two classes.", field="target")
        self.dataset, self.recipe, self._on_fit, self._n_jobs = dataset, recipe, on_fit, n_jobs
        self.folds = stratified_folds(dataset.y, dataset.groups, N_FOLDS, recipe.seed)
        self.n_folds = int(self.folds.max()) + 1
        if self.n_folds < _FEWEST_FOLDS:
            raise InvalidInput(
                f"Training needs at least {_FEWEST_FOLDS} different patients, and this dataset has "
                f"{self.n_folds}. Identical rows count as one patient, unless a `patient` column "
                "tells them apart.",
                field="patient",
            )
        self._votes: dict[LeftOut, Floats] = {}
        self._locks: dict[LeftOut, Lock] = defaultdict(Lock)

    def members(self, *left_out: int) -> Members:
        """Preprocessing and members, fitted on all folds but these."""
        key = frozenset(left_out)
        training = self.dataset.take(self._rows(key))
        learned = np.array(list(training.class_counts.values())) > 0
        preprocessor, Z = Preprocessor.fit(training.schema.features, training.X, self.recipe.seed)
        estimator = self.recipe.method_params().build(self.recipe.seed, self._n_jobs)
        served = None
        if estimator.calibrates_itself and np.isnan(training.X).any():
            served = preprocessor.transform(training.X)
        estimator.fit(Z, training.y, groups=training.groups, served=served)
        voter = Voter(preprocessor, estimator.packed_, learned)
        if estimator.calibrates_itself:
            self._on_fit(1 + self.n_folds)
            return Members(voter, key, over_all_classes(estimator.oof_probabilities_, learned))
        self._votes[key] = np.zeros((len(self.folds), len(learned)))
        self._votes[key][~self._rows(key)] = voter.predict_proba(self.dataset.X[~self._rows(key)])
        self._on_fit(1 + self.n_folds + comb(self.n_folds, 2))
        return Members(voter, key, None)

    def calibrate(self, members: Members) -> Fitted:
        """Calibration and cutoffs, from out-of-fold votes on the members' own training rows."""
        training = self.dataset.take(self._rows(members.left_out))
        if members.out_of_fold is None:
            votes = self._out_of_fold(members.left_out)
            calibration = fit_calibration(votes, training)
        else:
            votes, calibration = members.out_of_fold, keep_calibration(training)
        cutoffs = Cutoffs.fit(calibration.apply(votes), training, self.recipe)
        return Fitted(members.voter, calibration, cutoffs)

    def _out_of_fold(self, left_out: LeftOut) -> Floats:
        votes = np.zeros((len(self.folds), len(self.dataset.schema.classes)))
        # Each thread starts past its own fold, and so seldom waits for a fit that another needs.
        for fold in np.roll(range(self.n_folds), -max(left_out, default=0)).tolist():
            if fold not in left_out:
                rows = self.folds == fold
                votes[rows] = self._votes_without(left_out | {fold})[rows]
        return votes[self._rows(left_out)]

    def _votes_without(self, left_out: LeftOut) -> Floats:
        """(all rows, classes), of which only the rows in the folds left out mean anything."""
        present = np.unique(self.dataset.y[self._rows(left_out)])
        if len(present) == 1:
            return np.eye(len(self.dataset.schema.classes))[np.repeat(present, len(self.folds))]
        with self._locks[left_out]:
            if left_out not in self._votes:
                self.members(*left_out)
        return self._votes[left_out]

    def _rows(self, left_out: LeftOut) -> Bools:
        return ~np.isin(self.folds, list(left_out))

"""Fitting members and their calibration on some of a dataset's folds."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from math import comb
from threading import Lock
from typing import NamedTuple

import numpy as np

from concilium.arrays import Bools, Floats
from concilium.diagnosis.fitting.calibrating import (
    fit_adjustment,
    fit_calibration,
    keep_calibration,
)
from concilium.diagnosis.fitting.mixing import fit_mixture
from concilium.diagnosis.fitting.selection import Candidates
from concilium.diagnosis.fitting.withholding import Trial, pooled, try_withholding
from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.scoring.cutoffs import Cutoffs
from concilium.diagnosis.scoring.mixture import Mixture
from concilium.diagnosis.scoring.predictor import Predictor
from concilium.diagnosis.scoring.preprocessing import Preprocessor
from concilium.diagnosis.scoring.voter import Voter, over_all_classes
from concilium.ensembles.splits import stratified_folds
from concilium.errors import InvalidInput
from concilium.tables.dataset import Dataset

N_FOLDS = 5
_FEWEST_FOLDS = 3  # One to train on, one to calibrate on and one to test on.

LeftOut = frozenset[int]


class OutOfFold(NamedTuple):
    """Uncalibrated votes on rows that the members had not seen, whole and with values withheld."""

    votes: Floats
    trials: list[Trial]


class Members(NamedTuple):
    voter: Voter
    mixture: Mixture
    features: set[str]
    left_out: LeftOut
    out_of_fold: OutOfFold | None  # for the training rows, if the method calibrates itself


class Fitted(NamedTuple):
    predictor: Predictor
    cutoffs: Cutoffs
    features: set[str]  # Those that it reads.


class Fitter:
    """The inner folds of a fit are the outer folds that it trains on.

    So members fitted without folds i and j calibrate two models, the one tested on i and the
    one tested on j, and a whole nested validation takes 16 fits instead of 36.
    """

    def __init__(
        self,
        dataset: Dataset,
        recipe: Recipe,
        n_jobs: int,
        on_fit: Callable[[int], None] | None = None,
    ) -> None:
        """`on_fit` is told after each fit how many fits a whole validation takes."""
        recipe.check(dataset.schema)
        if len(np.unique(dataset.y)) < 2:
            raise InvalidInput("Training needs rows of at least two classes.", field="target")
        self.dataset, self.recipe, self._n_jobs = dataset, recipe, n_jobs
        self.candidates = Candidates(dataset.schema, recipe)
        self._on_fit = on_fit or (lambda fits_in_all: None)
        self.folds = stratified_folds(dataset.y, dataset.groups, N_FOLDS, recipe.seed)
        self.n_folds = int(self.folds.max()) + 1
        if self.n_folds < _FEWEST_FOLDS:
            raise InvalidInput(
                f"Training needs at least {_FEWEST_FOLDS} different patients, and this dataset has "
                f"{self.n_folds}. Identical rows count as one patient, unless a `patient` column "
                "tells them apart.",
                field="patient",
            )
        self._votes: dict[LeftOut, dict[int, OutOfFold]] = {}  # For each fold left out.
        self._locks: dict[LeftOut, Lock] = defaultdict(Lock)

    def on(self, rows: Bools) -> "Fitter":
        """For a dataset of only these rows, with folds of its own."""
        return Fitter(self.dataset.take(rows), self.recipe, self._n_jobs)

    def fit(self, *left_out: int) -> Fitted:
        """A whole model, fitted on all folds but these."""
        return self.calibrate(self.members(*left_out))

    def members(self, *left_out: int) -> Members:
        """The choice of tests, preprocessing and members, fitted on all folds but these."""
        key = frozenset(left_out)
        features = self.candidates.chosen(self.dataset.take(self._rows(key)))
        dataset = self.candidates.only(self.dataset, features)
        training = dataset.take(self._rows(key))
        learned = np.array(list(training.class_counts.values())) > 0
        preprocessor, Z = Preprocessor.fit(training.schema.features, training.X, self.recipe.seed)
        estimator = self.recipe.method_params().build(self.recipe.seed, self._n_jobs)
        served = None
        if estimator.calibrates_itself and np.isnan(training.X).any():
            served = preprocessor.transform(training.X)
        estimator.fit(Z, training.y, groups=training.groups, served=served)
        voter, mixture = Voter(preprocessor, estimator.packed_, learned), fit_mixture(training)
        # Its own inner folds have helped to choose the tests, and would flatter it.
        if estimator.calibrates_itself and not self.candidates.selects:
            trials = []
            for fold, ensemble in enumerate(estimator.without_):
                held, inner = estimator.folds_ == fold, replace(voter, ensemble=ensemble)
                trials += self._try(inner, fit_mixture(training.take(~held)), training, held, fold)
            votes = over_all_classes(estimator.oof_probabilities_, learned)
            self._on_fit(1 + self.n_folds)
            return Members(voter, mixture, features, key, OutOfFold(votes, trials))
        self._votes[key] = {
            fold: OutOfFold(
                voter.predict_proba(dataset.X[self.folds == fold]),
                self._try(voter, mixture, dataset, self.folds == fold, fold),
            )
            for fold in key
        }
        self._on_fit(1 + self.n_folds + comb(self.n_folds, 2))
        return Members(voter, mixture, features, key, None)

    def calibrate(self, members: Members) -> Fitted:
        """Calibration and cutoffs, from out-of-fold votes on the members' own training rows."""
        training = self.dataset.take(self._rows(members.left_out))
        votes, trials = members.out_of_fold or self._out_of_fold(members.left_out)
        calibration = keep_calibration(training)
        if not self.recipe.method_params().build(0, 1).calibrates_itself:
            calibration = fit_calibration(votes, training)
        elif self.candidates.selects:
            tempered = fit_adjustment(calibration.apply(votes), training)
            calibration = replace(tempered, offset=calibration.offset)
        partial = pooled(trials, calibration)
        cutoffs = Cutoffs.fit(calibration.apply(votes), partial, training, self.recipe)
        return Fitted(
            Predictor(members.voter, calibration, members.mixture), cutoffs, members.features
        )

    def _try(
        self, voter: Voter, mixture: Mixture, rows: Dataset, unseen: Bools, fold: int
    ) -> list[Trial]:
        seed = self.recipe.seed + fold
        return try_withholding(voter, mixture, rows, np.flatnonzero(unseen), unseen.mean(), seed)

    def _out_of_fold(self, left_out: LeftOut) -> OutOfFold:
        votes, trials = np.zeros((len(self.folds), len(self.dataset.schema.classes))), {}
        # Each thread starts past its own fold, and so seldom waits for a fit that another needs.
        for fold in np.roll(range(self.n_folds), -max(left_out, default=0)).tolist():
            if fold not in left_out:
                votes[self.folds == fold], trials[fold] = self._votes_for(fold, left_out | {fold})
        in_order = [trial for fold in sorted(trials) for trial in trials[fold]]
        return OutOfFold(votes[self._rows(left_out)], in_order)

    def _votes_for(self, fold: int, left_out: LeftOut) -> OutOfFold:
        present = np.unique(self.dataset.y[self._rows(left_out)])
        if len(present) == 1:
            return OutOfFold(np.eye(len(self.dataset.schema.classes))[present], [])
        with self._locks[left_out]:
            if left_out not in self._votes:
                self.members(*left_out)
        return self._votes[left_out][fold]

    def _rows(self, left_out: LeftOut) -> Bools:
        return ~np.isin(self.folds, list(left_out))

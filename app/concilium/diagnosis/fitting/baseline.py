"""The method `logistic` beside every model: on the model's own tests, and on fewer or more."""

from typing import NamedTuple

import numpy as np

from concilium.arrays import Floats
from concilium.diagnosis.fitting.calibrating import keep_calibration
from concilium.diagnosis.fitting.mixing import fit_mixture
from concilium.diagnosis.fitting.selection import Candidates
from concilium.diagnosis.fitting.withholding import predict_fold
from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.scoring.predictor import Predictor
from concilium.diagnosis.scoring.preprocessing import Preprocessor
from concilium.diagnosis.scoring.voter import Voter
from concilium.ensembles.logistic import fit_additive
from concilium.ensembles.task import Task
from concilium.tables.dataset import Dataset


class Rivals(NamedTuple):
    """For the rows of one fold."""

    baseline: Floats  # (rows, classes)
    steps: Floats  # (rows, counts of tests, classes)
    order: list[str]


def rivals(training: Dataset, test: Dataset, recipe: Recipe) -> Rivals:
    """The tests are put in order on the training rows alone."""
    candidates = Candidates(training.schema, recipe)
    order = candidates.order(training)
    steps = {}
    for count in candidates.counts:
        names = candidates.features_of(order, count)
        learned, tested = (candidates.only(rows, names) for rows in (training, test))
        steps[count] = _logistic(learned, tested, recipe)
    return Rivals(steps[candidates.used], np.stack(list(steps.values()), axis=1), order)


def _logistic(training: Dataset, test: Dataset, recipe: Recipe) -> Floats:
    """Through the scoring path of any model, so that it too averages over gaps."""
    preprocessor, Z = Preprocessor.fit(training.schema.features, training.X, recipe.seed)
    present, y = np.unique(training.y, return_inverse=True)
    task = Task(Z, y, len(present), training.groups, np.random.default_rng(recipe.seed), None)
    learned = np.isin(np.arange(len(training.schema.classes)), present)
    voter, calibration = (
        Voter(preprocessor, fit_additive(task), learned),
        keep_calibration(training),
    )
    if not np.isnan(test.X).any():
        return calibration.apply(voter.predict_proba(test.X))
    predictor = Predictor(voter, calibration, fit_mixture(training))
    return predict_fold(predictor, test.X).probabilities

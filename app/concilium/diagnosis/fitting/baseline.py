"""A plain logistic model, for the report to stand beside every ensemble."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from concilium.arrays import Floats, Ints
from concilium.diagnosis.fitting.calibrating import keep_calibration
from concilium.diagnosis.scoring.preprocessing import Preprocessor
from concilium.diagnosis.scoring.voter import over_all_classes
from concilium.ensembles.splits import stratified_folds
from concilium.tables.dataset import Dataset

_PENALTIES = (0.01, 0.1, 1.0, 10.0)  # scikit-learn's C, so the strongest first.
_LONG_TABLE = 10_000  # Rows beyond which the penalty hardly matters.


def logistic_baseline(preprocessor: Preprocessor, training: Dataset, X: Floats) -> Floats:
    """Probabilities for X. The penalty is cross-validated, or wide tables would be an easy win."""
    scaler = StandardScaler(copy=False)
    Z = scaler.fit_transform(preprocessor.transform(training.X))
    penalty = 1.0 if len(Z) > _LONG_TABLE else _choose_penalty(Z, training)
    unseen = scaler.transform(preprocessor.transform(X))
    probabilities = _predict(Z, training.y, penalty, unseen, len(training.schema.classes))
    return keep_calibration(training).apply(probabilities)


def _choose_penalty(Z: Floats, training: Dataset) -> float:
    y, n_classes = training.y, len(training.schema.classes)
    folds = stratified_folds(y, training.groups, 3, seed=0)
    best, least = _PENALTIES[0], np.inf
    for penalty in _PENALTIES:
        loss = 0.0
        for held in (folds == fold for fold in np.unique(folds)):
            found = _predict(Z[~held], y[~held], penalty, Z[held], n_classes)
            loss -= np.log(found[np.arange(len(found)), y[held]] + 1e-4).sum()
        if loss >= least:
            break
        best, least = penalty, loss
    return best


def _predict(Z: Floats, y: Ints, penalty: float, unseen: Floats, n_classes: int) -> Floats:
    learned = np.bincount(y, minlength=n_classes) > 0
    if learned.sum() == 1:
        return over_all_classes(np.ones((len(unseen), 1)), learned)
    model = LogisticRegression(C=penalty, max_iter=2000).fit(Z, y)
    return over_all_classes(model.predict_proba(unseen), learned)

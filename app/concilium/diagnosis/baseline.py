"""A plain logistic model, for the report to stand beside every ensemble."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from concilium.arrays import Floats
from concilium.diagnosis.calibration_fit import keep_calibration
from concilium.diagnosis.preprocessing import Preprocessor
from concilium.diagnosis.voter import over_all_classes
from concilium.tables.dataset import Dataset


def logistic_baseline(preprocessor: Preprocessor, training: Dataset, X: Floats) -> Floats:
    """Probabilities for X, from standardized features and scikit-learn's default penalty."""
    model = make_pipeline(StandardScaler(copy=False), LogisticRegression(max_iter=2000))
    model.fit(preprocessor.transform(training.X), training.y)
    probabilities = model.predict_proba(preprocessor.transform(X))
    learned = np.isin(range(len(training.schema.classes)), training.y)
    return keep_calibration(training).apply(over_all_classes(probabilities, learned))

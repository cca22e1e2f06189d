from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.scoring.preprocessing import Preprocessor
from concilium.diagnosis.training import fit_model


@pytest.fixture(scope="module")
def ordered_for_the_well(table):
    """No value tells anything, but x0 is missing in half of the ill and none of the well."""

    def draw(seed):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(400, 3)), np.arange(400) % 2
        X[(y == 1) & (rng.random(400) < 0.5), 0] = np.nan
        return table(X, y)

    return draw


def rise_from_a_gap(model, rows):
    known = rows.X[~np.isnan(rows.X[:, 0])]
    gaps = np.where([True, False, False], np.nan, known)
    return (model.predict_proba(gaps) - model.predict_proba(known))[:, 1].mean()


@pytest.mark.parametrize("method", ["auto", "bagging"])
def test_a_gap_carries_no_signal_unless_declared(ordered_for_the_well, method):
    training, later = ordered_for_the_well(0), ordered_for_the_well(1)
    features = [f.model_copy(update={"informative_missing": True}) for f in later.schema.features]
    declared = replace(training, schema=training.schema.model_copy(update={"features": features}))
    recipe = Recipe(method=method, params={"n_members": 5})

    assert abs(rise_from_a_gap(fit_model(training, recipe), later)) < 0.05
    assert rise_from_a_gap(fit_model(declared, recipe), later) > 0.3


def test_stand_ins_follow_the_other_values_and_are_measured_ones(clinic):
    rows = clinic(500)
    X, gaps = rows.X.copy(), np.arange(500) % 5 == 0
    X[gaps, 3] = np.nan

    preprocessor, trained_on = Preprocessor.fit(rows.schema.features, X, seed=0)

    for filled in (trained_on[gaps, 3], preprocessor.transform(X)[gaps, 3]):
        assert np.isin(filled, X[~gaps, 3]).all()
        assert roc_auc_score(rows.X[gaps, 3] > 0, filled) > 0.95

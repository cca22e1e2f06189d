import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.training import cross_validate, train
from concilium.ensembles import Logistic
from tests.evidence.worlds import clinic, logistic, table


def test_it_finds_logarithms_and_bends_that_a_plain_model_misses():
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(3000, 2))
    X, truth = np.c_[np.exp(2 * Z[:, 0]), Z[:, 1]], expit(2 * Z[:, 0] + Z[:, 1] ** 2 - 1)
    y = rng.random(3000) < truth
    ours, plain = (
        log_loss(y[600:], model.fit(X[:600], y[:600]).predict_proba(X[600:]))
        for model in (Logistic(), LogisticRegression())
    )
    assert ours < 1.07 * log_loss(y[600:], truth[600:]) < 0.9 * plain


def test_odds_ratios_and_their_intervals_agree_with_statsmodels():
    dataset = clinic(2000)
    model, report, _ = train(dataset, logistic(params={"terms": "linear"}))
    theirs = sm.Logit(dataset.y, sm.add_constant(dataset.X)).fit(disp=False)
    assert [effect.feature for effect in report.effects] == ["x0", "x1", "x2"]
    for j, effect in enumerate(report.effects[:2]):
        (upper,) = effect.contrasts
        step, logs = upper.at - effect.reference, np.log([x for _, x in upper.ratio])
        assert (effect.outcome, effect.against) == ("ill", "well")
        assert logs[0] == pytest.approx(step * theirs.params[1 + j], rel=0.03)
        assert logs[2] - logs[1] == pytest.approx(step * 3.92 * theirs.bse[1 + j], rel=0.3)
        rows = np.zeros((2, 3))
        rows[:, j] = effect.reference, upper.at
        odds = np.divide(*model.predict_proba(rows).T[::-1])
        assert odds[1] / odds[0] == pytest.approx(upper.ratio.value)
    assert report.baseline is None


def test_the_baseline_of_a_report_is_this_method():
    dataset = clinic(200)
    X = np.where(np.random.default_rng(0).random((200, 3)) < 0.1, np.nan, dataset.X)
    dataset = table(X, dataset.y)
    other = cross_validate(dataset, Recipe(method="bagging", params={"n_members": 2}))
    assert other.baseline == pytest.approx(cross_validate(dataset, logistic()).probabilities)


def test_further_members_vote_and_do_not_change_the_answer():
    X, y = clinic(100).X, clinic(100).y
    votes = Logistic(n_members=5).fit(X, y).vote(X)
    assert votes.probabilities == pytest.approx(Logistic().fit(X, y).predict_proba(X))
    assert votes.members[:, :, 1].std(axis=1).mean() > 0.01

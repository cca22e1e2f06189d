from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from concilium.diagnosis.artifact import dump_model, load_model
from concilium.diagnosis.fitting.calibrating import fit_adjustment
from concilium.diagnosis.held_out_file import dump_held_out, load_held_out
from concilium.diagnosis.recalibration import recalibrate, restate
from concilium.diagnosis.training import train
from concilium.diagnosis.validation import report_for
from concilium.errors import InvalidInput
from tests.evidence.worlds import answers, clinic, log_loss, logistic

SHIFT = {"intercept": 1.0, "slope": 0.5}


@pytest.fixture(scope="module")
def trained():
    return train(clinic(2000), logistic(operating_point={"sensitivity": 0.9}))


def adjusted_loss(model, local, future):
    change = fit_adjustment(model.predict_proba(local.X), local)
    return log_loss(replace(model, predictor=replace(model.predictor, adjustment=change)), future)


def test_200_patients_remove_most_of_a_shift_and_cost_little_without_one(trained):
    model, future, same = trained.model, clinic(20_000, 99, **SHIFT), clinic(20_000, 99)
    least = adjusted_loss(model, future, future)
    after = np.mean([adjusted_loss(model, clinic(200, n, **SHIFT), future) for n in range(1, 21)])
    assert after - least < (log_loss(model, future) - least) / 4
    needless = np.mean([adjusted_loss(model, clinic(200, n), same) for n in range(1, 21)])
    assert needless < 1.01 * log_loss(model, same)


def test_few_patients_move_it_less(trained):
    model, case = trained.model, np.zeros((1, 3))
    moves = [
        [
            recalibrate(model, clinic(rows, n, **SHIFT), None).model.predict_proba(case)[0, 1]
            for n in (1, 2, 3)
        ]
        for rows in (15, 400)
    ]
    assert model.predict_proba(case)[0, 1] < np.mean(moves[0]) < np.mean(moves[1]) - 0.05


@pytest.mark.parametrize("aim", ["sensitivity", "specificity"])
def test_sets_and_flag_keep_their_promise_at_the_new_site_with_gaps_too(aim):
    model = train(clinic(500), logistic(operating_point={aim: 0.9})).model
    local, future = (clinic(rows, rows, slope=0.4) for rows in (800, 5000))
    ours = load_model(dump_model(recalibrate(model, local, None).model))
    aimed, with_gaps = future.y == (aim == "sensitivity"), future.X * [1, np.nan, 1]

    def promises(model, X):
        _, sets, flags = model.decide(X)
        return [*(sets[future.y == k, k].mean() for k in (0, 1)), (flags == future.y)[aimed].mean()]

    assert max(promises(model, future.X)[1:]) < 0.85
    assert 0.87 < min(promises(ours, future.X)) <= max(promises(ours, future.X)) < 0.96
    assert min(promises(ours, with_gaps)) > 0.87


def test_its_report_is_out_of_fold_and_leaves_out_the_training_rows(trained, monkeypatch):
    folds = np.arange(300) % 5
    monkeypatch.setattr("concilium.diagnosis.recalibration.stratified_folds", lambda *_: folds)
    training, local = clinic(2000), clinic(300, 1, **SHIFT)
    X, y = np.r_[training.X[:40], local.X], np.r_[training.y[:40], local.y]
    registered = replace(local, X=X, y=y)
    model, report, held_out = recalibrate(trained.model, registered, training)
    assert (report.design.rows, report.design.overlap) == (300, 40)
    assert answers(report)["recalibration"] == "yes"
    assert report.original.metrics["log_loss"].value == pytest.approx(
        log_loss(trained.model, local)
    )
    assert report_for(model, load_held_out(dump_held_out(held_out), registered)) == report
    flipped = recalibrate(trained.model, replace(local, y=local.y ^ (folds == 0)), None).held_out
    for name in ("probabilities", "sets", "flags"):
        assert np.array_equal(getattr(held_out, name)[::5], getattr(flipped, name)[::5])
    assert not np.array_equal(held_out.probabilities[1::5], flipped.probabilities[1::5])


def test_it_starts_from_a_stated_prevalence_and_from_an_earlier_recalibration(trained):
    first = recalibrate(trained.model, clinic(600, 1, **SHIFT), None).model
    stated, future = first.with_prevalence({"ill": 0.2}), clinic(5000, 3, intercept=-1)
    second = recalibrate(stated, clinic(1500, 2, intercept=-1), None).model
    assert second.recipe.prevalence is None
    assert log_loss(second, future) < 1.01 * adjusted_loss(trained.model, future, future)
    assert second.cutoffs.shares[1] == pytest.approx(future.y.mean(), abs=0.03)


def test_one_class_cannot_recalibrate(trained):
    local = clinic(100, 1)
    with pytest.raises(InvalidInput, match="two classes"):
        recalibrate(trained.model, local.take(local.y == 1), None)


def test_a_prevalence_without_the_rows_keeps_the_old_figures_and_says_so(trained):
    model, report = restate(trained.model, {"ill": 0.3}, trained.report, None)
    model, report = restate(model, {"ill": 0.02}, report, None)
    assert (model.recipe.prevalence, report.metrics) == ({"ill": 0.02}, trained.report.metrics)
    assert "2.0% for “ill”" in report.warnings[0].message == report.summary[0]
    assert report.summary[1:] == trained.report.summary


@pytest.mark.parametrize(("intercept", "slope"), [(7, 1), (-4, 0.1), (0, 4), (3, -1)])
def test_a_vast_shift_is_followed_too(trained, intercept, slope):
    local = clinic(3000, 1, intercept, slope)
    sharp = softmax(3 * np.log(trained.model.predict_proba(local.X)), axis=1).clip(1e-6)
    after = fit_adjustment(sharp, local).apply(sharp)
    assert after[:, 1].mean() == pytest.approx(local.y.mean(), abs=0.015 if slope > 0 else 0.1)

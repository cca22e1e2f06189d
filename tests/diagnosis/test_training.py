from dataclasses import replace

import numpy as np
import pytest

from concilium.diagnosis.artifact import dump_model
from concilium.diagnosis.fitting.importance import importance
from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.training import cross_validate, fit_model, train
from concilium.diagnosis.validation import validate
from concilium.errors import InvalidInput


def test_the_report_finds_what_is_in_the_data(trained):
    report = trained.report
    assert 0.85 < report.metrics["auroc"].value < report.baseline.metrics["auroc"].value < 0.96
    assert [found.feature for found in report.importance[:2]] == ["x0", "x1"]
    assert 0.87 < report.operating_point.sensitivity.value < 0.97
    assert report.diversity


def test_threads_change_nothing_and_progress_is_smooth(clinic, recipe):
    dataset, shares = clinic(120), []
    alone = train(dataset, recipe())
    threaded = train(dataset, recipe(), lambda share, stage: shares.append(share), n_jobs=2)
    assert alone.report == threaded.report
    assert dump_model(alone.model) == dump_model(threaded.model)
    assert dump_model(alone.model) == dump_model(fit_model(dataset, recipe()))
    assert dump_model(alone.model) != dump_model(fit_model(dataset, recipe(seed=1)))
    assert (shares[0], shares[-1]) == (0, 1)
    assert 0 <= np.diff(shares).min() <= np.diff(shares).max() < 0.11


def test_nothing_of_a_fold_reaches_the_model_that_is_tested_on_it(clinic, recipe, monkeypatch):
    dataset, folds = clinic(150), np.arange(150) % 5
    monkeypatch.setattr("concilium.diagnosis.fitting.fitter.stratified_folds", lambda *_: folds)
    X, y = dataset.X.copy(), np.where(folds == 0, 1 - dataset.y, dataset.y)
    X[75::5] = 50 * X[75::5] + 1
    X[75::5, 4] = 0
    flagging = recipe(operating_point={"sensitivity": 0.8})
    before, after = (cross_validate(d, flagging) for d in (dataset, replace(dataset, X=X, y=y)))
    for name in ("probabilities", "sets", "flags", "baseline"):
        assert np.array_equal(getattr(before, name)[:75:5], getattr(after, name)[:75:5])
    assert not np.array_equal(before.probabilities[1::5], after.probabilities[1::5])


@pytest.mark.parametrize(
    ("method", "params"),
    [("bagging", {"member": "knn"}), ("adaboost", {})],
)
@pytest.mark.parametrize("repeats", [1, 3])
def test_shuffled_labels_give_chance(table, method, params, repeats):
    rng = np.random.default_rng(0)
    patients = np.arange(300).repeat(repeats)
    X = rng.normal(size=(300, 4))[patients] + rng.normal(0, 0.01, (len(patients), 4))
    dataset = table(X, rng.integers(2, size=300)[patients], patients=patients.astype(str))
    report = train(dataset, Recipe(method=method, params={"n_members": 3, **params})).report
    assert report.metrics["auroc"].value == pytest.approx(0.5, abs=0.09)
    assert report.metrics["log_loss"].value == pytest.approx(np.log(2), abs=0.03)


@pytest.mark.parametrize("counts", [(30, 30, 1), (30, 2), (2, 2), (20, 0, 20), (3, 2, 1, 1)])
def test_tiny_and_absent_classes_get_open_minded_probabilities(table, recipe, counts):
    y = np.repeat(range(len(counts)), counts)
    X = np.random.default_rng(0).normal(5.0 * y[:, None], size=(len(y), 2))
    model, report, held_out = train(table(X, y, classes="abcd"[: len(counts)]), recipe())
    for probabilities in (held_out.probabilities, model.predict_proba(X)):
        assert probabilities.min() > 1e-4
        assert probabilities.sum(axis=1) == pytest.approx(1)
    assert "too_small_to_calibrate" in [found.code for found in report.warnings]
    assert held_out.sets[:, np.argmin(counts)].all()


@pytest.mark.parametrize(
    ("y", "patients", "cause"),
    [
        ([0] * 6, "abcdef", "two classes"),
        ([0] * 5 + [1], "abcdef", "Too few patients have the class 'ill'"),
        ([0, 1] * 3, "aaabbb", "at least 3 different patients"),
    ],
)
def test_a_table_that_cannot_be_tested_is_refused_with_the_cause(table, recipe, y, patients, cause):
    with pytest.raises(InvalidInput, match=cause):
        train(table(np.arange(6.0)[:, None], y, patients=np.array(list(patients))), recipe())


@pytest.mark.parametrize(("shape", "most"), [((100, 279), 16_000), ((20_000, 40), 21_000)])
def test_importance_scores_a_bounded_number_of_rows(table, shape, most):
    X, scored = np.random.default_rng(0).normal(size=shape), []

    def predict(rows):
        scored.append(len(rows))
        return np.where(rows[:, [7]] > 0, [0.1, 0.9], [0.9, 0.1])

    found = importance(predict, table(X, X[:, 7] > 0), seed=0)
    assert np.flatnonzero(found).tolist() == [7]
    assert sum(scored) < most


def test_external_validation_leaves_out_the_training_rows(model, clinic):
    training, fresh = clinic(600), clinic(200, seed=5)
    X, y = np.r_[fresh.X, training.X[:50]], np.r_[fresh.y, training.y[:50]]
    report = validate(model, replace(fresh, X=X, y=y), training)
    assert report.metrics == validate(model, fresh, training).metrics
    assert (report.design.rows, report.design.overlap) == (200, 50)
    with pytest.raises(InvalidInput, match="Every row"):
        validate(model, training, training)


def test_external_validation_leaves_out_later_visits_of_training_patients(model, clinic):
    training = replace(clinic(600), patients=np.arange(600).astype(str))
    later = replace(clinic(200, 5), patients=np.char.add(np.arange(550, 750).astype(str), " "))
    report = validate(model, later, training)
    assert report.metrics == validate(model, later.take(np.arange(50, 200)), training).metrics
    assert (report.design.rows, report.design.overlap, report.design.returning) == (150, 50, 50)
    assert "150 patients of a separate dataset, leaving out 50 other visits" in report.summary[0]
    assert validate(model, later, None, [training]).metrics == report.metrics


def test_patients_are_claimed_only_where_every_row_names_one(model, clinic):
    partly = replace(clinic(91, 5), patients=np.array(["P1", *[""] * 90], dtype=object))
    assert "91 rows of" in validate(model, partly, clinic(600)).summary[0]


def test_external_validation_says_what_it_cannot_rule_out(model, clinic):
    unchecked = validate(model, clinic(50, 5), None)
    assert unchecked.design.overlap is None
    assert "not known" in unchecked.notes[-1]


def test_a_validation_without_ids_never_claims_that_its_patients_are_new(model, clinic):
    named = replace(clinic(100), patients=np.arange(100).astype(str).astype(object))
    report = validate(model, clinic(60, seed=7), named)
    assert (report.design.overlap, report.design.returning) == (0, None)
    assert "cannot be seen" in report.summary[0]
    assert "none of them" not in report.summary[0]

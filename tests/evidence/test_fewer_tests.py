from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from concilium.diagnosis.artifact import dump_model, load_model
from concilium.diagnosis.fitting.selection import Candidates
from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.training import cross_validate, fit_model, train
from concilium.diagnosis.validation import validate
from concilium.errors import InvalidInput
from tests.evidence.worlds import answers, clinic, logistic, shuffled, table


def chosen(dataset, count):
    return Candidates(dataset.schema, Recipe(max_tests=count)).chosen(dataset)


def test_shuffled_labels_give_chance_however_the_tests_are_chosen():
    model, report, _ = train(shuffled(clinic(300, width=200)), logistic(max_tests=5))
    assert report.metrics["auroc"].value == pytest.approx(0.5, abs=0.08)
    assert all(abs(c.metrics["auroc"].value - 0.5) < 0.1 for c in report.fewer_tests.counts)
    assert answers(report)["tests"] == "unclear"
    # The calibration saw through the choice too, so the model claims to know little.
    assert model.predictor.calibration.slope < 0.6
    assert min(found.coverage.value for found in report.sets.classes.values()) > 0.85


def test_a_model_asks_for_its_chosen_tests_only():
    dataset = clinic(500, width=8)
    model, report, _ = train(dataset, logistic(max_tests=2, subgroups=["x5"], scores=["x6"]))
    model = load_model(dump_model(model))
    assert [feature.name for feature in model.schema.features] == ["x0", "x1"]
    cases = [model.encoder.encode({"x0": 1, "x1": 0, **more}) for more in ({}, {"x7": 9})]
    first, second = model.answer(cases)
    assert first.summary["probabilities"] == second.summary["probabilities"]
    assert [count.tests for count in report.fewer_tests.counts] == [1, 2, 3, 5, 8]
    assert [(each.test, each.folds) for each in report.fewer_tests.best] == [("x0", 1), ("x1", 1)]
    assert [found.feature for found in report.importance] == ["x0", "x1"]
    assert answers(report)["tests"] == "yes"
    elsewhere = validate(model, clinic(200, 1, width=8), dataset)
    assert (elsewhere.subgroups[0].column, elsewhere.scores[0].name) == ("x5", "x6")


def test_features_that_are_left_out_have_no_effect_and_leave_the_folds_alone():
    dataset, recipe = clinic(200, patients=range(200)), logistic(features=["x1", "x2"])
    X = dataset.X.copy()
    X[:, 0] = dataset.y
    before, after = (cross_validate(each, recipe) for each in (dataset, replace(dataset, X=X)))
    assert np.array_equal(before.probabilities, after.probabilities)
    assert np.array_equal(before.folds, cross_validate(dataset, logistic()).folds)
    assert (before.parameters, before.ladder.order) == (2, ["x1"])


def test_patients_elsewhere_who_match_on_a_few_tests_are_not_taken_for_training_rows():
    training, fresh = (table(d.X.round(1), d.y) for d in (clinic(400, 0, width=6), clinic(300, 1)))
    model = fit_model(training, logistic(features=["x0", "x1"]))
    report = validate(model, fresh, training)
    assert (report.design.rows, "cannot be seen" in report.notes[-1]) == (300, True)
    whole = clinic(300, 2, width=6)
    assert validate(model, table(whole.X.round(1), whole.y), training).design.patients == 300
    with pytest.raises(InvalidInput, match="Every row"):
        validate(model, table(training.X[:, :2], training.y), training)


def test_a_panel_counts_as_one_test():
    assert chosen(clinic(400, width=5, tests={0: "panel", 4: "panel"}), 2) == {"x0", "x1", "x4"}


def test_the_choice_passes_over_copies_and_finds_a_test_that_is_abnormal_either_way():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 6))
    y = rng.random(600) < expit(3 * X[:, 0] + 2 * np.abs(X[:, 3]) - 2)
    X[:, 1], X[:, 2], X[5:, 4] = X[:, 0], 7, np.nan
    assert chosen(table(X, y), 2) in ({"x0", "x3"}, {"x1", "x3"})
    assert len(chosen(table(X, y), 5)) == 5

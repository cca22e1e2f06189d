import numpy as np
import pytest

from concilium.diagnosis.scoring.cutoffs import conformal_floor
from concilium.diagnosis.training import cross_validate, fit_model
from concilium.diagnosis.validation import report_for


@pytest.mark.parametrize(("n", "floor"), [(0, 0), (8, 0), (9, 1), (18, 1), (19, 2), (99, 10)])
def test_the_floor_is_the_conformal_order_statistic(n, floor):
    assert conformal_floor(np.arange(1.0, n + 1), np.arange(n), 0.9) == floor


def test_repeating_rows_does_not_raise_the_floor():
    for n, floor in [(8, 0), (19, 2)]:
        assert (
            conformal_floor(np.arange(1.0, n + 1).repeat(7), np.arange(n).repeat(7), 0.9) == floor
        )


def test_one_frequent_patient_does_not_set_the_floor():
    patients = np.r_[np.arange(19), np.full(500, 18)]
    assert conformal_floor(patients + 1.0, patients, 0.9) == 2


def test_sets_cover_each_class_and_hold_the_prediction(model, clinic):
    fresh = clinic(4000, seed=1)
    probabilities, sets, _ = model.decide(fresh.X)
    assert sets[np.arange(4000), probabilities.argmax(axis=1)].all()
    assert all(0.86 < sets[fresh.y == k, k].mean() < 0.99 for k in range(2))
    assert sets.sum(axis=1).mean() < 1.4


def test_the_flag_reaches_its_sensitivity(model, clinic):
    fresh = clinic(4000, seed=1)
    flags = model.decide(fresh.X).flags
    assert flags[fresh.y == 1].mean() == pytest.approx(0.9, abs=0.05)
    assert flags[fresh.y == 0].mean() < 0.4


def test_the_flag_reaches_its_specificity_and_leaves_probabilities_alone(model, clinic, recipe):
    specific = fit_model(clinic(600), recipe(15, operating_point={"specificity": 0.95}))
    fresh = clinic(4000, seed=1)
    probabilities, _, flags = specific.decide(fresh.X)
    assert 1 - flags[fresh.y == 0].mean() == pytest.approx(0.95, abs=0.03)
    assert np.array_equal(probabilities, model.predict_proba(fresh.X))


def test_costs_flag_where_a_miss_is_the_greater_expected_harm(clinic, recipe):
    costs = {"costs": {"false_negative": 9, "false_positive": 1}}
    model, X = fit_model(clinic(200), recipe(operating_point=costs)), clinic(300, seed=1).X
    for version in (model, model.with_prevalence({"ill": 0.03})):
        probabilities, _, flags = version.decide(X)
        assert np.array_equal(flags, probabilities[:, 1] > 0.1)


def test_prevalence_scales_the_odds_and_keeps_flags_and_sets(model, clinic):
    X, share = clinic(500, seed=1).X, clinic(600).y.mean()
    restated = model.with_prevalence({"ill": 0.5}).with_prevalence({"ill": 0.05})
    before, after = model.decide(X), restated.decide(X)
    odds = [found.probabilities[:, 1] / found.probabilities[:, 0] for found in (before, after)]
    assert odds[1] / odds[0] == pytest.approx((0.05 / 0.95) / (share / (1 - share)))
    assert np.array_equal(before.flags, after.flags)
    assert (after.sets >= before.sets).all()
    assert after.sets[np.arange(500), after.probabilities.argmax(axis=1)].all()


def test_a_restated_report_describes_the_stated_prevalence(trained):
    report = report_for(trained.model.with_prevalence({"ill": 0.05}), trained.held_out)
    assert report.classes[1].share.value == pytest.approx(0.05)
    assert report.classes[1].expected_share == pytest.approx(0.05, abs=0.01)
    own = trained.report.operating_point
    assert report.operating_point.sensitivity.value == pytest.approx(own.sensitivity.value)


def test_an_aim_beyond_the_number_of_patients_is_noted(trained, clinic, recipe):
    held_out = cross_validate(clinic(100), recipe(operating_point={"sensitivity": 0.99}))
    assert "too few to promise a sensitivity of 0.99" in held_out.notes[0]
    assert trained.report.notes == []

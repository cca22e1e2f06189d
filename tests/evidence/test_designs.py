from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings, strategies
from scipy.special import expit

from concilium.diagnosis.artifact import dump_model
from concilium.diagnosis.fitting.designs import plan_for
from concilium.diagnosis.held_out_file import dump_held_out, load_held_out
from concilium.diagnosis.recalibration import restate
from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.training import compare_recipes, cross_validate, fit_model, train
from concilium.errors import DamagedArtifact, InvalidInput
from tests.evidence.worlds import analysers, answers, clinic, logistic, table

TREES = Recipe(method="bagging", params={"n_members": 5, "max_depth": 4})


@pytest.fixture(scope="module")
def by_site():
    shares = []
    return train(analysers(), TREES, lambda share, stage: shares.append(share)), shares


def test_sites_that_give_themselves_away_fool_random_folds_but_not_the_report(by_site):
    (_, report, _), shares = by_site
    assert report.design.validation == "site"
    assert report.random.metrics["auroc"].low > 0.7
    assert report.metrics["auroc"].value < 0.6
    assert [site.rows for site in report.sites] == [150] * 6
    assert answers(report)["transport"] == "no"
    assert "worse_than_random_folds" in [found.code for found in report.warnings]
    assert 0 <= np.diff(shares).min() <= np.diff(shares).max() < 0.11


def test_the_design_changes_the_report_and_not_the_model(by_site):
    (model, report, held_out), _ = by_site
    random = train(analysers(), TREES.model_copy(update={"validation": "random"}))
    assert random.report.metrics == report.random.metrics
    assert (random.report.random, len(random.report.sites)) == (None, 6)
    assert np.array_equal(random.held_out.probabilities, held_out.probabilities)
    assert dump_model(replace(random.model, recipe=TREES)) == dump_model(model)


def test_sites_that_are_alike_pass():
    report = train(clinic(1200, site=np.arange(1200) % 4), logistic()).report
    assert answers(report)["transport"] == "yes"
    assert 0.7 < report.spread["auroc"].new_site.low < report.metrics["auroc"].value


def test_a_site_is_judged_by_the_model_of_the_other_sites():
    dataset = clinic(300, site=np.arange(300) % 3)
    apart, here = cross_validate(dataset, logistic()).apart, np.arange(300) % 3 == 1
    elsewhere = fit_model(dataset.take(~here), logistic())
    assert np.array_equal(apart.probabilities[here], elsewhere.predict_proba(dataset.X[here]))


def test_a_drift_shows_on_the_latest_rows():
    rng, day = np.random.default_rng(0), np.arange(800)[::-1] // 8
    X = rng.normal(size=(800, 2))
    y = rng.random(800) < expit(2 * X[:, 0] - 2 + 3 * (day >= 75))
    report = train(table(X, y, day=day), logistic()).report
    assert (report.design.validation, report.design.rows, report.design.since) == (
        "time",
        200,
        "day 75",
    )
    assert answers(report)["transport"] == "no"
    assert "prevalence_differs" in [found.code for found in report.warnings]
    assert report.sample_size.patients == 800


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(strategies.integers(0, 999), strategies.sampled_from([2, 8, 30]), strategies.booleans())
def test_no_patient_straddles_a_split(seed, n_places, by_time):
    rng = np.random.default_rng(seed)
    place = np.where(rng.random(300) < 0.05, np.nan, rng.integers(n_places, size=300))
    patients = rng.integers(250, size=300)
    dataset = clinic(300, seed, patients=patients, **{"day" if by_time else "site": place})
    plan = plan_for(dataset, Recipe())
    tested = sum(split.test for split in plan.splits)
    assert plan.name == ("time" if by_time else "site")
    assert by_time or np.array_equal(tested, ~np.isnan(place))
    for training, test in plan.splits:
        assert not set(patients[training]) & set(patients[test])
        assert not set(place[training]) & set(place[test])
        assert not by_time or place[training].max() < place[test].min()


@pytest.mark.parametrize("fault", ["two sites", "without one of the sites"])
def test_an_impossible_design_is_refused_if_asked_for_and_otherwise_passed_over(fault):
    y = clinic(200).y
    dataset = clinic(200, site=0 * y if fault == "two sites" else y, day=np.arange(200))
    plan = plan_for(dataset, Recipe())
    assert (plan.name, fault in plan.notes[0]) == ("time", True)
    with pytest.raises(InvalidInput, match=fault):
        train(dataset, Recipe(validation="site"))
    with pytest.raises(InvalidInput, match="registered with a `date`"):
        train(clinic(200), Recipe(validation="time"))


def test_stored_predictions_give_the_report_of_another_prevalence_without_a_fit():
    dataset, shares = clinic(400, day=np.arange(400), width=4), {"ill": 0.05}
    recipe = logistic(operating_point={"sensitivity": 0.8}, max_tests=2, scores=["x3"])
    model, report, held_out = train(dataset, recipe)
    content = dump_held_out(held_out)
    _, restated = restate(model, shares, report, load_held_out(content, dataset))
    assert restated == train(dataset, recipe.model_copy(update={"prevalence": shares})).report
    assert restated.classes[1].share.value == pytest.approx(0.05)
    assert dataset.X[0].tobytes() not in content
    with pytest.raises(DamagedArtifact):
        load_held_out(content, dataset.take(np.arange(399)))


def test_a_comparison_pairs_recipes_with_different_features_on_the_first_ones_design():
    dataset = clinic(400, day=np.arange(400))
    comparison = compare_recipes(
        dataset, [logistic(), logistic(features=["x2"], validation="random")]
    )
    assert (comparison.validation, comparison.rows) == ("time", 100)
    assert (comparison.entries[1].name, comparison.entries[1].verdict) == (
        "logistic (recipe 2)",
        "worse",
    )

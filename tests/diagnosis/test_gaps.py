"""Partial work-ups, on a population whose right answers are known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import norm

from concilium.diagnosis.fitting.mixing import fit_mixture
from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.training import fit_model

SHIFTS = np.array([2.5, 1.0, 0.5, 0.0])
ILL = 0.3
GENES = np.array([[0.6, 0.3, 0.1], [0.1, 0.3, 0.6]])
COMPLETE = {"x0": 0.0, "x1": 0.5, "x2": 0.2, "x3": 0.0, "x4": "b"}


@pytest.fixture(scope="module")
def population(table):
    """Given the class, the four numbers and the category are independent."""

    def draw(rows, seed):
        rng = np.random.default_rng(seed)
        y = (rng.random(rows) < ILL).astype(int)
        gene = (rng.random((rows, 1)) > GENES[y].cumsum(axis=1)).sum(axis=1)
        X = np.c_[rng.normal(size=(rows, 4)) + np.outer(y, SHIFTS), gene]
        return table(X, y, categories={4: ["a", "b", "c"]}, normal=["well"])

    return draw


def true_risk(X):
    gene = np.where(np.isnan(X[:, 4]), 1, X[:, 4]).astype(int)
    evidence = np.nansum(SHIFTS * (X[:, :4] - SHIFTS / 2), axis=1)
    return expit(np.log(ILL / (1 - ILL)) + evidence + np.log(GENES[1] / GENES[0])[gene])


def without(X, hidden):
    return np.where(np.isin(range(X.shape[1]), hidden), np.nan, X)


@pytest.fixture(scope="module", params=["auto", "bagging"])
def fitted(population, request):
    params = {"n_members": 4 if request.param == "auto" else 25}
    recipe = Recipe(method=request.param, params=params, operating_point={"sensitivity": 0.9})
    return fit_model(population(900, 0), recipe)


def ask(model, **changes):
    return model.answer([model.encoder.encode(COMPLETE | changes)])[0].summary


@pytest.mark.parametrize("hidden", [[0], [0, 1], [0, 4], [0, 1, 2, 4], [1, 2, 3]])
def test_gaps_give_the_risk_of_what_is_known_and_keep_the_promises(fitted, population, hidden):
    later = population(1500, 1)
    X, y = without(later.X, hidden), later.y
    probabilities, sets, flags = fitted.decide(X)
    assert np.abs(probabilities[:, 1] - true_risk(X)).mean() < 0.08
    assert min(sets[y == 0, 0].mean(), sets[y == 1, 1].mean(), flags[y == 1].mean()) > 0.87
    if 0 not in hidden:
        assert sets.sum(axis=1).mean() < 1.15


def test_a_value_that_tells_at_either_extreme_counts_as_unknown(table, recipe):
    def draw(seed):
        rng = np.random.default_rng(seed)
        y = np.arange(800) % 2
        return table(np.c_[rng.normal(0, 1 + 5 * y), rng.normal(y / 2)], y)

    later = draw(1)
    X = without(later.X, [0])
    probabilities, sets, _ = fit_model(draw(0), recipe(15)).decide(X)
    assert np.abs(probabilities[:, 1] - expit((X[:, 1] - 0.25) / 2)).mean() < 0.08
    assert min(sets[later.y == k, k].mean() for k in (0, 1)) > 0.87


def test_a_specificity_holds_with_gaps(population, recipe):
    model = fit_model(population(600, 0), recipe(10, operating_point={"specificity": 0.9}))
    later = population(1500, 1)
    flags = model.decide(without(later.X, [0])).flags
    assert flags[later.y == 0].mean() < 0.13
    assert flags[later.y == 1].mean() > 0.25


def test_the_members_votes_are_averaged_like_the_answer(population):
    params = {"n_members": 6, "voting": "average"}
    model = fit_model(population(300, 0), Recipe(method="bagging", params=params))
    X = without(population(50, 1).X, [0, 4])
    votes, _ = model.predictor.vote(X)
    assert np.array_equal(votes.probabilities, model.predict_proba(X))
    assert votes.members.sum(axis=2) == pytest.approx(1)
    assert np.corrcoef(votes.members.mean(axis=1)[:, 1], votes.probabilities[:, 1])[0, 1] > 0.98


def test_a_bound_is_weighed_as_the_tail_beyond_it(fitted):
    rest = np.array([[np.nan, 0.5, 0.2, 0.0, 1]])
    odds = true_risk(rest)[0] / (1 - true_risk(rest)[0])
    tails = {">1.2": norm.sf, ">=0": norm.sf, "<1.2": norm.cdf, "< 3": norm.cdf}
    for text, tail in tails.items():
        limit = float(text.lstrip("<>= "))
        ratio = tail(limit - SHIFTS[0]) / tail(limit)
        risk = ask(fitted, x0=text)["risk"]
        assert risk == pytest.approx(odds * ratio / (1 + odds * ratio), abs=0.15), text
    beyond = ask(fitted, x0=">700")
    assert beyond["probabilities"] == ask(fitted, x0=700)["probabilities"]
    assert [warning["code"] for warning in beyond["warnings"]] == ["bounded", "out_of_range"]


VALUE = (
    st.none()
    | st.floats(-9, 9)
    | st.builds("{}{:.2f}".format, st.sampled_from("<>"), st.floats(-9, 9))
)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.tuples(VALUE, VALUE, VALUE, VALUE, st.sampled_from([None, *"abc"])), max_size=5))
def test_a_case_gets_the_same_answer_alone_and_in_any_batch(fitted, values):
    cases = [fitted.encoder.encode(dict(zip(COMPLETE, v, strict=True)), True) for v in values]
    answers = fitted.answer(cases)
    assert answers == [fitted.answer([case])[0] for case in cases]
    for case, (summary, _), served in zip(cases, answers, fitted.predict_proba(cases), strict=True):
        assert list(summary["probabilities"].values()) == served.tolist()
        assert served.sum() == pytest.approx(1)
        assert summary["flag"] == (served[1] > summary["flag_threshold"])
        drawn = fitted.predictor.draw(*fitted._stacked([case])).rows
        for column, (low, high) in case.bounds:
            assert not ((drawn[:, column] < low) | (drawn[:, column] > high)).any()


def test_the_threshold_follows_a_stated_prevalence(fitted, population):
    screening = fitted.with_prevalence({"ill": 0.02})
    for row in without(population(30, 2).X, [0]):
        summary = ask(screening, **screening.decode(row))
        assert summary["flag"] == (summary["risk"] > summary["flag_threshold"])


def test_draws_follow_the_known_values_and_are_measured_ones(clinic):
    rows = clinic(500)
    X = without(rows.X[:50], [3, 4])
    draws = fit_mixture(rows).draw(X, np.ones(6, bool))
    means = np.add.reduceat(draws.weights * draws.rows[:, 3], draws.starts[:-1])
    assert np.corrcoef(means, rows.X[:50, 3])[0, 1] > 0.95
    assert np.isin(draws.rows[:, 3], rows.X[:, 3]).all()
    assert set(draws.rows[:, 4]) == {0, 1, 2}


def test_the_report_shows_what_withholding_tests_costs(trained):
    steps = trained.held_out.withheld
    assert [(step.tests, step.of) for step in steps] == [(1, 6), (2, 6), (4, 6)]
    y = trained.held_out.dataset.y
    for step in steps:
        assert step.sets[np.arange(len(step.rows)), y[step.rows]].mean() > 0.87
        assert step.sets.sum(axis=1).mean() > trained.held_out.sets.sum(axis=1).mean()


def suggest(model, **changes):
    return model.suggest(model.encoder.encode(COMPLETE | changes, may_be_empty=True))


def with_facts(model, **facts):
    features = [f.model_copy(update=facts.get(f.name)) for f in model.schema.features]
    return replace(model, schema=model.schema.model_copy(update={"features": features}))


def test_the_most_telling_test_comes_first(fitted):
    advice = suggest(fitted, **dict.fromkeys(COMPLETE))
    first, *_, last = advice["next_tests"]
    assert (first["test"], first["features"], last["test"]) == ("x0", ["x0"], "x3")
    assert first["information"] == pytest.approx(0.55, abs=0.12)
    assert first["settles"] > 0.7
    assert advice["next_step"].startswith("Most useful next: x0. A chance of about")
    assert advice == suggest(fitted, **dict.fromkeys(COMPLETE))


@pytest.mark.parametrize("fitted", ["auto"], indirect=True)
def test_no_test_is_urged_once_the_case_is_plain(fitted):
    advice = suggest(fitted, x0=-1.0, x1=-1.0, x2=None, x3=None)
    assert [test["worthwhile"] for test in advice["next_tests"]] == [False, False]
    assert advice["next_step"] == "No single remaining test is likely to change the answer."
    assert suggest(fitted)["next_tests"] == []
    assert [test["test"] for test in suggest(fitted, x0=">1", x1=None)["next_tests"]] == ["x1"]


def test_panels_are_ordered_whole_and_cost_counts(fitted):
    panel = {"test": "panel"}
    model = with_facts(fitted, x0={"cost": 100}, x1=panel, x2=panel, x3=panel)
    tests = suggest(model, x0=None, x1=None, x2=None)["next_tests"]
    assert [(test["test"], test["features"]) for test in tests] == [
        ("panel", ["x1", "x2"]),
        ("x0", ["x0"]),
    ]

from itertools import permutations

import numpy as np
import pytest

from concilium.diagnosis.scoring.explanation import shapley_values, typical_row
from concilium.diagnosis.scoring.mixture import Draws
from concilium.diagnosis.scoring.predictor import average
from concilium.diagnosis.training import fit_model
from concilium.tables.cases import Case


def shapley_of(predict, row, baseline):
    alone = Draws(row[None], np.ones(1), np.arange(2), np.ones((1, 1)))
    return shapley_values(lambda draws: predict(draws.rows), alone, baseline, np.ones(len(row)))


def test_contributions_are_the_shapley_values_by_their_definition(model):
    row = np.array([1.0, 0.5, -0.3, -0.2, (model.typical[4] + 1) % 3, 0.7])
    explanation = model.explain(Case(row.tolist(), ()))
    k = model.schema.classes.index(explanation["class"])

    expected = np.zeros(6)
    for order in permutations(range(6)):
        path = np.tile(model.typical, (7, 1))
        for step, feature in enumerate(order, start=1):
            path[step:, feature] = row[feature]
        expected[list(order)] += np.diff(model.predict_proba(path)[:, k]) / 720

    found = {part["feature"]: part["contribution"] for part in explanation["contributions"]}
    assert found == pytest.approx({f"x{j}": expected[j] for j in range(6)}, abs=1e-12)
    assert explanation["exact"]
    assert next(iter(found)) == "x0"


def test_contributions_lead_from_the_stated_baseline_to_the_served_probability(model, clinic):
    restated = model.with_prevalence({"ill": 0.6})
    for row in [
        *clinic(10, seed=4).X.tolist(),
        model.typical.tolist(),
        [np.nan, 1, np.nan, 0, 1, 0],
    ]:
        explanation = restated.explain(Case(row, ()))
        baseline, label = explanation["baseline"], explanation["class"]
        served, start = restated.answer([Case(row, ()), model.encoder.encode(baseline["features"])])
        assert label == served.summary["prediction"]
        assert baseline["probability"] == start.summary["probabilities"][label]
        reached = baseline["probability"] + sum(
            part["contribution"] for part in explanation["contributions"]
        )
        assert reached == pytest.approx(served.summary["probabilities"][label], abs=1e-12)


@pytest.mark.parametrize("width", [30, 279])
def test_the_estimate_on_many_features_is_bounded_and_exact_for_pairs(width):
    scored = []

    def predict(X):
        scored.append(len(X))
        return 3 * X[:, 0] + 2 * X[:, 1] * X[:, 2]

    values, exact = shapley_of(predict, np.ones(width), np.zeros(width))
    assert values == pytest.approx([3, 1, 1] + [0] * (width - 3))
    assert not exact
    assert sum(scored) < 1300


def test_a_wide_case_with_gaps_is_explained_in_few_rows_and_still_adds_up():
    scored, rows = [], np.tile([[0.5], [1.5]], (1, 500))

    def predict(draws):
        scored.append(len(draws.rows))
        return average(draws.rows @ np.arange(500.0), draws)

    case = Draws(rows, np.array([0.5, 0.5]), np.array([0, 2]), np.ones((1, 1)))
    values, exact = shapley_values(predict, case, np.zeros(500), np.arange(500.0))
    assert values == pytest.approx(np.arange(500), abs=1e-6)
    assert not exact
    assert sum(scored) < 1300


def test_the_estimate_is_the_same_every_time():
    arguments = (lambda X: np.tanh(X.sum(axis=1)), np.linspace(-1, 2, 30), np.zeros(30))
    assert np.array_equal(shapley_of(*arguments)[0], shapley_of(*arguments)[0])


def test_the_typical_case_is_a_valid_request_with_columns_of_0_and_1(table, recipe):
    X = np.random.default_rng(0).permuted(np.tile([[0.0], [1.0]], (20, 2)), axis=0)
    model = fit_model(table(X, np.arange(40) % 2), recipe(2))
    assert set(model.encoder.encode(model.typical_case()).row) <= {0, 1}


def test_the_baseline_is_not_the_middle_patient(table):
    X = np.array([[1.0, 10], [2, 20], [6, 60]])
    assert typical_row(table(X, [0, 1, 0])).tolist() == [3, 30]

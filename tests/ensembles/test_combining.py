"""Voting rules, combiners, pruning and diversity, on cases small enough to work out on paper."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from concilium.ensembles import Bagging, combiners
from concilium.ensembles.packed import per_case
from concilium.ensembles.packed.voting import fixed_shares
from concilium.ensembles.task import Task
from concilium.ensembles.threshold import highest_threshold
from concilium.errors import InvalidInput
from concilium.evaluation.statistics.diversity import diversity


def outputs(second_class):
    """(rows, members, 2) from each member's probability of the second class."""
    p = np.array(second_class, float)
    return np.stack([1 - p, p], axis=-1)


def answer(combiner, second_class):
    members = outputs(second_class)
    return combiner.combine(np.zeros((len(members), 1)), members)[1][:, 1]


@pytest.mark.parametrize(
    ("pool", "weights", "expected"),
    [("votes", [1, 1, 1], 1 / 3), ("votes", [3, 1, 1], 0.6), ("average", [1, 1, 1], 0.5)],
)
def test_fixed_shares(pool, weights, expected):
    assert_allclose(answer(fixed_shares(pool, np.array(weights)), [[0.9, 0.4, 0.2]]), expected)


def test_weighted_votes_follow_each_members_error_on_the_training_rows():
    X = np.random.default_rng(0).normal(size=(100, 2))
    y = X.sum(axis=1) > 0
    votes = Bagging(n_members=4, max_depth=1, voting="weighted", random_state=0).fit(X, y).vote(X)
    errors = (votes.members.argmax(axis=2) != y[:, None]).mean(axis=0)
    says = np.log((1 - errors) / errors)
    assert_allclose(votes.weights[0], says / says.sum())


@pytest.mark.parametrize(
    ("rule", "expected"),
    [("inverse_distance", [4, 2, 1]), ("dudani", [3, 2, 0]), ("shepard", np.exp([-1, -2, -4]))],
)
def test_distance_rules(rule, expected):
    distances = np.array([[1.0, 2, 4], [0, 5, 0], [900, 900, 900]])
    shares = per_case.distance_shares(distances, per_case.DISTANCE_RULES.index(rule))
    assert_allclose(shares, [np.divide(expected, sum(expected)), [0.5, 0, 0.5], [1 / 3] * 3])


def test_generalized_weights_are_inverse_to_uncorrelated_errors():
    errors = np.tile([[0.1, 0], [0, 0.2]], (50_000, 1))
    fitted = combiners.generalized(outputs(errors), np.zeros(100_000, int))
    assert_allclose(fitted.weights, [0.8, 0.2], atol=1e-3)


def test_generalized_weights_survive_identical_members_and_are_never_negative():
    errors = np.tile([0.1, 0.1, 0.3], (1000, 1))
    assert_allclose(
        combiners.generalized(outputs(errors), np.zeros(1000, int)).weights, [0.5, 0.5, 0]
    )


def test_least_squares_fits_weights_and_a_constant():
    # When the first member says 0 or 1, 20% or 90% are ill. The second says nothing.
    first = np.repeat([0, 0, 1, 1], [8, 2, 1, 9])
    members = np.tile(np.c_[first.repeat(2), [0, 1] * 20], (1000, 1))
    y = np.tile(np.repeat([0, 1, 0, 1], [16, 4, 2, 18]), 1000)
    fitted = combiners.least_squares(outputs(members), y)
    assert_allclose(answer(fitted, [[0, 1], [1, 0]]), [0.2, 0.9], atol=0.01)


def test_variance_shares():
    replicates = outputs([[[0.5, 0.4]], [[0.5, 0.6]]])  # Variances 0 and 0.02, over both classes.
    assert_allclose(per_case.variance_shares(replicates), [[0.75, 0.25]])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_second_level_network_learns_what_no_average_can():
    members = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (100, 1))
    y = members[:, 0] ^ members[:, 1]
    task = Task(np.zeros((400, 1)), y, 2, None, np.random.default_rng(0), 1)
    fitted = combiners.network(outputs(members), y, task)
    assert_allclose(answer(fitted, members[:4]), y[:4], atol=0.1)


def test_sequel_asks_the_most_precise_member_first():
    fitted = combiners.sequel(outputs([[0.7, 0.8], [0.6, 0.1], [0.9, 0.9]]), np.array([0, 0, 1]))
    assert fitted.order.tolist() == [1, 0]
    assert_allclose(fitted.thresholds, [0.7, 0.8])
    assert_allclose(answer(fitted, [[0.99, 0.1], [0.75, 0.3], [0.6, 0.3]]), [0.1, 0.75, 0.45])


@pytest.mark.parametrize(("recall", "found"), [(0.25, 1), (0.5, 2), (0.75, 3), (0.99, 3)])
def test_the_threshold_is_the_highest_that_finds_enough(recall, found):
    ill, eager = [[0.9, 0.7], [0.8, 0.4], [0.6, 0.2], [0.3, 0.1]], np.array([True, False])
    threshold = highest_threshold(outputs(ill), eager, 1, recall)
    answers = answer(per_case.TwoGroups("average", eager, 1, threshold), ill)
    assert (answers > 0.5).sum() == found


@pytest.mark.parametrize(("sought", "recall"), [(1, 0.6), (1, 0.85), (0, 0.9)])
def test_the_threshold_holds_on_new_rows(sought, recall):
    rng = np.random.default_rng(0)
    y = (rng.random(20_000) < 0.3).astype(int)
    X = rng.normal(y[:, None], size=(20_000, 2))
    model = Bagging(n_members=4, member="logistic", combiner="threshold", random_state=0)
    model.set_params(threshold_class=sought, threshold_recall=recall).fit(X[:10_000], y[:10_000])
    found = model.predict(X[10_000:][y[10_000:] == sought]) == sought
    assert_allclose(found.mean(), recall, atol=0.03)


def test_pruning_prefers_a_member_that_errs_elsewhere_to_a_better_twin():
    errors = [[0.4, 0.4, 0], [0, 0, 0.5]]
    assert combiners.prune(outputs(errors), np.zeros(2, int), 2).tolist() == [0, 2]


@pytest.mark.parametrize("params", [{"combiner": "least_squares"}, {"prune_to": 2}])
def test_out_of_fold_outputs_never_come_from_the_same_patient(params, monkeypatch):
    rng, patients = np.random.default_rng(0), np.arange(150).repeat(4)
    X, y = rng.normal(size=(150, 3))[patients], rng.integers(2, size=150)[patients]
    accuracies, error_products = [], combiners.error_products

    def spy(outputs, y):
        accuracies.append((outputs.argmax(axis=2) == y[:, None]).mean())
        return error_products(outputs, y)

    monkeypatch.setattr(combiners, "error_products", spy)
    for groups in (patients, None):
        Bagging(n_members=4, member="knn", random_state=0, **params).fit(X, y, groups=groups)
    assert accuracies[0] < 0.6 < 0.85 < accuracies[1]


def test_one_patient_cannot_be_split_into_folds():
    with pytest.raises(InvalidInput, match="group"):
        Bagging(n_members=2, voting="sequel").fit([[0], [1]], [0, 1], groups=["a", "a"])


def test_the_ten_diversity_measures():
    # Both right on 4 rows, only the first on 3, only the second on 1, neither on 2.
    correct = np.repeat([[1, 1], [1, 0], [0, 1], [0, 0]], [4, 3, 1, 2], axis=0).astype(bool)
    assert diversity(correct) == pytest.approx(
        {
            "q_statistic": 5 / 11,
            "correlation": 5 / math.sqrt(7 * 3 * 5 * 5),
            "disagreement": 0.4,
            "double_fault": 0.2,
            "entropy": 0.4,
            "kohavi_wolpert": 0.1,
            "kappa": 1 / 6,
            "difficulty": 0.14,
            "generalized_diversity": 0.5,
            "coincident_failure": 2 / 3,
        }
    )


@pytest.mark.parametrize("size", [2, 5, 12])
def test_identities_between_the_measures(size):
    rng = np.random.default_rng(size)
    correct = rng.random((80, size)) < rng.random((80, 1))
    found, p = diversity(correct), correct.mean()
    assert_allclose(found["kohavi_wolpert"], found["disagreement"] * (size - 1) / (2 * size))
    assert_allclose(found["kappa"], 1 - found["disagreement"] / (2 * p * (1 - p)))
    assert_allclose(found["kohavi_wolpert"] + found["difficulty"], p * (1 - p))


def test_an_undefined_measure_is_none():
    assert set(diversity(np.array([[True], [False]])).values()) == {None}
    faultless = diversity(np.ones((5, 3), bool))
    undefined = {name for name, value in faultless.items() if value is None}
    assert undefined == {"q_statistic", "correlation", "kappa", "generalized_diversity"}

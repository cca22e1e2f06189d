"""What every method owes its callers."""

import json
import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info, threadpool_limits

from concilium import ensembles
from concilium.diagnosis.methods import METHODS
from concilium.ensembles import Bagging, LogitBoost
from concilium.ensembles.fitting_state import FittingState
from concilium.ensembles.packed.ensemble import PackedEnsemble
from concilium.errors import InvalidInput, TooLarge

PUBLISHED = [name for name in METHODS if name != "auto"]
VARIANTS = [
    *[(method, {}) for method in PUBLISHED],
    *[("adaboost", {"member": member}) for member in ("knn", "mlp", "logistic")],
    *[("bagging", {"voting": rule}) for rule in ("weighted", "dudani", "shepard", "sequel")],
    *[("bagging", {"combiner": rule}) for rule in ("generalized", "least_squares", "variance")],
    ("bagging", {"member": "knn", "voting": "inverse_distance", "sample_size": "n/m"}),
    ("bagging", {"member": "mlp", "resampling": "classic", "sample_size": 0.01}),
    ("f_bagging", {"member": "logistic", "delta": 0.1, "prune_to": 2}),
    ("mwboost", {"prune_to": 2, "sample_size": "n/m"}),
]


def build(method, params, seed=0, n_jobs=1):
    return METHODS[method](**{"n_members": 4} | params).build(seed, n_jobs)


def table(n_rows=90, n_features=6, n_classes=3):
    return make_classification(
        n_rows, n_features, n_informative=4, n_classes=n_classes, class_sep=2, random_state=0
    )


@parametrize_with_checks([build(method, {"n_members": 2}) for method in METHODS])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_every_exported_estimator_is_a_method():
    assert {params.estimator for params in METHODS.values()} == set(ensembles.__all__)


@pytest.mark.parametrize(("method", "params"), [*VARIANTS, ("bagging", {"combiner": "threshold"})])
def test_a_case_gets_one_answer_whatever_the_batch_the_threads_or_the_process(method, params):
    X, y = table(n_classes=2 if params.get("combiner") == "threshold" else 3)
    cases = np.vstack([X[:5], np.random.default_rng(0).normal(0, 3, (70, 6)), np.full(6, 1e300)])
    packed = build(method, params).fit(X, y).packed_
    members, weights, probabilities = packed.vote(cases)

    assert members.shape == (len(cases), params.get("prune_to", 4), y.max() + 1)
    for shares in (members, probabilities, *([] if weights is None else [weights])):
        assert shares.min() >= 0
        np.testing.assert_allclose(shares.sum(axis=-1), 1)

    description, arrays = packed.to_arrays()
    loaded = PackedEnsemble.from_arrays(json.loads(json.dumps(description)), arrays)
    alone = np.vstack([loaded.predict_proba(case[None]) for case in cases])
    np.testing.assert_array_equal(alone, probabilities)
    threaded = build(method, params, n_jobs=3).fit(X, y)
    np.testing.assert_array_equal(threaded.predict_proba(cases), probabilities)


@pytest.mark.parametrize(("method", "params"), VARIANTS)
def test_tiny_classes_and_constant_features_are_learned_from(method, params):
    X, y = table(n_rows=30, n_classes=2)
    X[:, 0], y[:3] = 7.0, (2, 3, 3)
    model = build(method, params).fit(X, y, groups=np.arange(30) // 3)
    assert model.predict_proba(X).shape == (30, 4)
    model.packed_.check()


@pytest.mark.parametrize("method", PUBLISHED)
def test_members_learn_from_a_wide_table(method):
    y = np.arange(240) % 2
    X = np.random.default_rng(0).normal(np.outer(y, np.arange(120) < 12), size=(240, 120))
    assert build(method, {"n_members": 10}).fit(X[:160], y[:160]).score(X[160:], y[160:]) > 0.7


@pytest.mark.parametrize("method", PUBLISHED)
def test_features_that_say_nothing_still_give_a_usable_ensemble(method):
    model = build(method, {}).fit(np.zeros((20, 2)), np.arange(20) % 2)
    assert len(model.packed_.member_ids) == 4
    model.packed_.check()


def test_blas_keeps_to_one_thread_until_the_last_fit_ends():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    state = FittingState()
    with threadpool_limits(2, "blas"):
        state.__enter__()
        with state:
            state.__exit__()  # The fit that started first ends first.
            assert threads() == {1}
        assert threads() == {2}


def test_another_seed_gives_another_model():
    X, y = table()
    first, second = (build("bagging", {}, seed).fit(X, y).predict_proba(X + 1) for seed in (0, 1))
    assert (first != second).any()


def test_a_long_batch_is_scored_in_chunks_with_the_same_result():
    X, y = table()
    model, cases = Bagging(n_members=30).fit(X, y), np.random.default_rng(0).normal(size=(2000, 6))
    np.testing.assert_array_equal(model.predict_proba(cases), model.vote(cases).probabilities)


@pytest.mark.parametrize(
    ("method", "params", "holds_rows"),
    [
        ("bagging", {}, False),
        ("bagging", {"member": "knn"}, True),
        ("bagging", {"voting": "dudani"}, True),
        ("f_bagging", {}, True),
    ],
)
def test_a_model_says_whether_it_holds_patient_rows(method, params, holds_rows):
    assert build(method, params).fit(*table()).packed_.holds_rows == holds_rows


@pytest.mark.parametrize(
    "params",
    [{"n_members": 0}, {"n_members": True}, {"sample_size": "half"}, {"combiner": "threshold"}],
)
def test_a_bad_parameter_is_named(params):
    with pytest.raises(InvalidInput) as refusal:
        Bagging(**params).fit(*table())
    assert refusal.value.where == {"field": next(iter(params))}


@pytest.mark.parametrize("name", ["groups", "served"])
def test_a_companion_of_another_shape_is_refused(name):
    X, y = table()
    with pytest.raises(InvalidInput, match=name):
        Bagging().fit(X, y, **{name: X[:, :2]})


def test_a_recipe_learns_before_training_that_its_combiner_cannot_work():
    params = METHODS["bagging"](combiner="threshold")
    params.check(n_classes=2)
    with pytest.raises(InvalidInput, match="two classes") as refusal:
        params.check(n_classes=3)
    assert refusal.value.where == {"field": "params.combiner"}


@pytest.mark.parametrize(
    "model",
    [
        Bagging(member="knn"),
        Bagging(voting="shepard"),
        Bagging(n_members=1000, sample_size=1.0),
        LogitBoost(n_members=1000, max_depth=10),
    ],
)
def test_a_job_too_large_is_refused_before_it_starts(model):
    with pytest.raises(TooLarge):
        model.fit(np.zeros((30_000, 1)), np.arange(30_000) % 5)


def test_scoring_and_recipes_import_no_fitting_library():
    code = (
        "import sys, concilium.diagnosis.methods, concilium.ensembles.packed.ensemble;"
        "sys.exit(bool({'sklearn', 'lightgbm', 'scipy.stats'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)

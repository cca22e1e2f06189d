import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from concilium.ensembles.resampling import Sampler, quotas, subsample_size
from concilium.ensembles.splits import stratified_folds
from concilium.errors import InvalidInput

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)
class_counts = st.lists(st.integers(1, 60), min_size=1, max_size=8)


def labels(counts, rng):
    return rng.permutation(np.repeat(np.arange(len(counts)), counts))


def test_quotas_go_by_largest_remainder_and_leave_no_class_out():
    assert quotas(np.array([46, 37, 17]), 10).tolist() == [4, 4, 2]
    assert quotas(np.array([98, 2]), 10).tolist() == [10, 1]


def test_sizes():
    assert subsample_size("n/m", 900, 9) == 100
    assert subsample_size(0.25, 900, 9) == 225
    assert subsample_size(None, 900, 9) == 900
    assert subsample_size(None, 100_000, 9) == 10_000


@quick
@given(class_counts, st.floats(0.001, 1), st.integers(0, 99))
def test_every_subsample_has_the_tables_class_shares_and_every_class(counts, fraction, seed):
    rng = np.random.default_rng(seed)
    y = labels(counts, rng)
    size = subsample_size(fraction, len(y), 1)
    sampler, weights = Sampler(y, size), rng.exponential(size=len(y)) ** 20 * (y > 0)
    for drawn in (
        sampler.draw(rng),
        sampler.draw(rng, weights),
        sampler.draw(rng, weights, first=rng.random(len(y)) < 0.7),
        sampler.subset(rng),
    ):
        per_class = np.bincount(y, drawn)
        assert per_class.min() >= 1
        assert np.abs(per_class - size * np.array(counts) / len(y)).max() < 1


def test_classic_draws_can_miss_a_rare_class():
    y, rng = np.repeat([0, 1], [98, 2]), np.random.default_rng(0)
    draws = np.array([Sampler(y, 20, by_class=False).draw(rng) for _ in range(20)])
    assert (draws.sum(axis=1) == 20).all()
    assert (draws[:, y == 1].sum(axis=1) == 0).any()


def test_weights_act_within_a_class():
    weights = np.array([1e6, 3e6, 1, 0])
    drawn = Sampler(np.array([0, 0, 1, 1]), 8000).draw(np.random.default_rng(0), weights)
    np.testing.assert_allclose(drawn, [1000, 3000, 4000, 0], atol=100)


@quick
@given(class_counts, st.integers(2, 10), st.integers(0, 99))
def test_folds_share_each_class_evenly(counts, n_folds, seed):
    y = labels(counts, np.random.default_rng(seed))
    folds = stratified_folds(y, None, n_folds, seed)
    assert set(folds) == set(range(min(n_folds, len(y))))
    for label in range(len(counts)):
        assert np.ptp(np.bincount(folds[y == label], minlength=n_folds)) <= 1


@quick
@given(class_counts, st.integers(1, 40), st.integers(0, 99))
def test_a_group_stays_whole_and_no_fold_is_empty(counts, n_groups, seed):
    rng = np.random.default_rng(seed)
    y = labels(counts, rng)
    groups = rng.integers(n_groups, size=len(y))
    folds = stratified_folds(y, groups, 5, seed)
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    assert set(folds) == set(range(min(5, len(set(groups)))))


def test_folds_depend_on_the_seed_alone():
    y = np.arange(50) % 2
    first, again, other = (stratified_folds(y, None, 5, seed).tolist() for seed in (0, 0, 1))
    assert first == again != other


def test_groups_of_the_wrong_length_are_refused():
    with pytest.raises(InvalidInput, match="groups"):
        stratified_folds([0, 1, 0], ["a", "b"], 2, 0)

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from concilium.ensembles.growing import Growth, Ranked, grow
from concilium.ensembles.packed.trees import Trees


def rows(seed, size=240, n_classes=3):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.normal(size=(size, 3)), rng.integers(4, size=size), np.ones(size)]
    y = np.digitize(
        X[:, 0] + X[:, 1] * X[:, 3] / 2 + rng.normal(size=size), [-1, 1][: n_classes - 1]
    )
    return X, y, rng.integers(3, size=size).astype(float)


def packed(tree, X):
    block = Trees.of([[tree]])
    block.check(X.shape[1], tree.values.shape[1])
    return block.score(X)[:, 0]


@pytest.mark.parametrize("seed", range(5))
def test_the_best_splits_are_scikit_learns(seed):
    X, y, weights = rows(seed)
    tree = grow(Ranked.of(X), y, weights, 3, Growth(5, False, 8, 0, 3), seed)
    drawn = weights > 0
    theirs = DecisionTreeClassifier(criterion="entropy", max_depth=3, min_samples_leaf=8)
    theirs.fit(X[drawn], y[drawn], weights[drawn])
    np.testing.assert_allclose(packed(tree, X[drawn]), theirs.predict_proba(X[drawn]))


@pytest.mark.parametrize("at_random", [False, True])
def test_a_full_tree_fits_its_rows_and_depends_on_its_seed_alone(at_random):
    X, y, weights = rows(0)
    first, again, other = (
        grow(Ranked.of(X), y, weights, 3, Growth(2, at_random, 1, 0, 99), seed)
        for seed in (1, 1, 2)
    )
    assert np.array_equal(packed(first, X[weights > 0]), np.eye(3)[y[weights > 0]])
    assert np.array_equal(first.thresholds, again.thresholds)
    assert not np.array_equal(first.thresholds, other.thresholds)


@pytest.mark.parametrize("at_random", [False, True])
def test_many_values_share_ranks_in_order_and_leaves_keep_their_size(at_random):
    X, y, weights = rows(0, size=3000)
    table = Ranked.of(X)
    for j, column in enumerate(X.T):
        ranks = table.ranks[j]
        assert (table.lows[j, ranks] <= column).all()
        assert (column <= table.highs[j, ranks]).all()
        assert (np.diff(ranks[np.argsort(column)].astype(int)) >= 0).all()
    tree = grow(table, y, weights, 3, Growth(2, at_random, 1, 0.05, 99), 0)
    assert 5 < (tree.children[:, 0] == np.arange(len(tree.children))).sum() <= 20

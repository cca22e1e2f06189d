"""Packed members give what their own library gives."""

import lightgbm
import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

from concilium.ensembles.members import Draw, TreeLearner
from concilium.ensembles.packed import convert
from concilium.ensembles.packed.dense import Dense, Layer
from concilium.ensembles.packed.neighbours import Neighbours
from concilium.ensembles.packed.trees import Trees
from concilium.ensembles.task import Task

N_CLASSES = 4
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(params=[(0, 1, 2, 3), (0, 2, 3), (1, 3)], ids=str)
def table(request):
    """Some tables lack a class. Feature 2 takes few values, zero among them."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 4)) * [1, 1e4, 1, 1e-3]
    X[:, 2] = X[:, 2].round()
    signal = X[:, 0] + X[:, 2] + rng.normal(size=200)
    classes = np.array(request.param)
    return X, classes[signal.argsort().argsort() * len(classes) // 200]


def with_gaps(X, y):
    """Feature 0 is missing at random, 3 by class, and the others never."""
    X = X.copy()
    X[::7, 0] = X[np.flatnonzero(y == y[0])[::2], 3] = np.nan
    return X


def edge_cases(X, trees):
    """Rows with a feature on a threshold, next to it in either precision, or missing."""
    rng, cases = np.random.default_rng(0), [X]
    for tree in trees:
        for slot, cut in zip(tree.slots, tree.thresholds.clip(-1e30, 1e30), strict=True):
            single = np.float32(cut)
            near = [
                np.nextafter(v, v.dtype.type(to)) for v in (cut, single) for to in (-1e38, 1e38)
            ]
            values = np.repeat([cut, single, *near, 0, np.nan], 3)
            cases.append(X[rng.integers(len(X), size=len(values))])
            cases[-1][:, slot // 2] = values
    return np.vstack(cases)


def assert_same(block, member, cases, classes, expected):
    block.check(cases.shape[1], N_CLASSES)
    aligned = np.zeros((len(cases), N_CLASSES))
    aligned[:, classes] = expected
    np.testing.assert_allclose(block.score(cases)[:, member], aligned, rtol=0, atol=1e-10)


def test_single_trees(table):
    X, y = with_gaps(*table), table[1]
    shapes = {}, {"max_leaf_nodes": 9}, {"min_samples_split": 999}
    models = [DecisionTreeClassifier(random_state=0, **shape).fit(X, y) for shape in shapes]
    trees = [convert.sklearn_tree(model, N_CLASSES) for model in models]
    as_fitted = [
        t._replace(thresholds=m.tree_.threshold) for t, m in zip(trees, models, strict=True)
    ]
    block, cases = Trees.of([[tree] for tree in trees]), edge_cases(X, trees + as_fitted)
    for member, model in enumerate(models):
        assert_same(block, member, cases, model.classes_, model.predict_proba(cases))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_tree_member_is_the_classifier_of_its_drawn_rows(table, n_classes):
    rng = np.random.default_rng(0)
    X, y, counts = table[0], rng.integers(n_classes, size=200), rng.poisson(size=200)
    learner = TreeLearner(Task(X, y, n_classes, None, rng, 1), max_depth=2)
    member = learner.pack([learner.fit(Draw.of(counts, seed=0))])
    model = DecisionTreeClassifier(max_depth=2, random_state=0)
    model.fit(X.repeat(counts, axis=0), y.repeat(counts))
    np.testing.assert_allclose(member.score(X)[:, 0], model.predict_proba(X), atol=1e-12)


def test_forests_as_one_member_each(table):
    X, y = with_gaps(*table), table[1]
    kinds = RandomForestClassifier, ExtraTreesClassifier
    models = [kind(12, max_depth=4, random_state=0).fit(X, y) for kind in kinds]
    forests = [
        [
            convert.sklearn_splits(tree, tree.tree_.value[:, 0] @ columns)
            for tree in model.estimators_
        ]
        for model in models
        for columns in [np.eye(N_CLASSES)[model.classes_] / len(model.estimators_)]
    ]
    block, cases = Trees.of(forests), edge_cases(X, forests[0][:4] + forests[1][:4])
    for member, model in enumerate(models):
        assert_same(block, member, cases, model.classes_, model.predict_proba(cases))


@pytest.mark.parametrize("min_child_samples", [5, 999])
def test_lightgbm(table, min_child_samples):
    X, y = with_gaps(*table), table[1]
    model = lightgbm.LGBMClassifier(
        n_estimators=4, num_leaves=12, min_child_samples=min_child_samples, n_jobs=1, verbose=-1
    ).fit(X, y)
    trees = convert.lightgbm_trees(model.booster_, model.classes_, N_CLASSES)
    cases = edge_cases(X, trees)
    expected = model.booster_.predict(cases, num_threads=1)
    expected = np.c_[1 - expected, expected] if expected.ndim == 1 else expected
    assert_same(Trees.of([trees], logits=True), 0, cases, model.classes_, expected)


@pytest.mark.parametrize(
    ("model", "layers_of"),
    [
        (LogisticRegression(), convert.sklearn_linear),
        (LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"), convert.sklearn_linear),
        (MLPClassifier((9,), max_iter=5, random_state=0), convert.sklearn_network),
        (MLPClassifier((5, 3), "tanh", max_iter=5, random_state=0), convert.sklearn_network),
    ],
)
def test_dense_layers_with_the_scaling_folded_in(table, model, layers_of):
    X, y = table
    centre, scale = X.mean(axis=0), X.std(axis=0)
    first, *rest = layers_of(model.fit((X - centre) / scale, y), N_CLASSES)
    block = Dense.of([[first.after_scaling(centre, scale), *rest]] * 2)
    assert_same(block, 1, X * 3, model.classes_, model.predict_proba((X * 3 - centre) / scale))


def test_a_cosine_layer():
    wave = Layer(np.array([[np.pi]]), np.zeros(1), "cos")
    block = Dense.of([[wave, Layer(np.array([[0, np.log(3)]]), np.zeros(2))]])
    np.testing.assert_allclose(block.score(np.array([[0], [0.5], [1]]))[:, 0, 1], [0.75, 0.5, 0.25])


def test_neighbours(table):
    X, y = table
    rng, scale = np.random.default_rng(0), X.std(axis=0)
    held, cases = rng.random((len(X), 3)) < [0.05, 0.3, 0.6], X + rng.normal(size=X.shape) * scale
    block = Neighbours.of(X, scale, np.eye(N_CLASSES)[y], held)
    for member, rows in enumerate(held.T):
        model = KNeighborsClassifier(1).fit(X[rows] / scale, y[rows])
        assert_same(block, member, cases, model.classes_, model.predict_proba(cases / scale))
        distances = model.kneighbors(cases / scale)[0][:, 0]
        np.testing.assert_allclose(block.nearest(cases)[1][:, member], distances)

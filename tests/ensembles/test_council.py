import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from concilium.ensembles import CouncilClassifier
from concilium.ensembles.council.booster import Booster, sized
from concilium.ensembles.council.estimator import FAMILIES
from concilium.ensembles.council.evidence import fit_logistic
from concilium.ensembles.council.packed import FLOOR, LogPool
from concilium.ensembles.council.pooling import fit_pool
from concilium.ensembles.council.rows import TrainingRows


def draw(logit, rows, seed, width=5):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, width))
    risk = expit(logit(X))
    return X, (random.random(rows) < risk).astype(np.int64), risk


def straight(X):
    return 1.5 * X[:, 0] - X[:, 1]


def crooked(X):
    return 3 * X[:, 0] * X[:, 1] + 2 * abs(X[:, 2]) - 1.5


def sample_of(X, y):
    return TrainingRows(X, y, np.ones(len(y)), y.max() + 1, 0, np.arange(X.shape[1]))


def both_classes(risk):
    return np.stack([1 - risk, risk], axis=-1)


def test_the_pool_by_hand():
    votes = np.array([[[0.2, 0.8], [0.5, 0.5]]]) - FLOOR

    shares, pooled = LogPool(np.array([0.5, 1.5]), np.log([3, 1])).combine(None, votes)

    assert shares.tolist() == [[0.25, 0.75]]
    assert pooled[0] == pytest.approx([0.6, 0.4])  # Odds of 3 x sqrt(1/4) x 1.


def test_the_pool_tempers_a_member_that_shouts_and_drops_one_that_guesses():
    X, y, _ = draw(straight, 4000, seed=0)
    votes = both_classes(expit(np.column_stack([2 * straight(X), X[:, 4]])))

    shouting, guessing = fit_pool(votes, y, row_weight=1).weights

    assert shouting == pytest.approx(0.5, abs=0.06)
    assert guessing < 0.05


@pytest.mark.parametrize("n_classes", [2, 4])
def test_with_many_rows_the_evidence_fit_is_logistic_regression(n_classes):
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 3))
    scores = X @ random.normal(size=(3, n_classes))
    y = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)

    fitted = fit_logistic(X, sample_of(X, y), np.arange(3), np.zeros(3, np.int64), 1e9)

    ours = np.exp(X @ fitted.weights + fitted.bias)
    theirs = LogisticRegression(C=1e6).fit(X, y).predict_proba(X)
    assert ours / ours.sum(axis=1, keepdims=True) == pytest.approx(theirs, abs=0.01)


@pytest.mark.parametrize("name", FAMILIES)
def test_each_family_learns_at_any_scale_of_a_feature(name):
    X, y, _ = draw(straight, 300, seed=0)
    cases, _, risk = draw(straight, 500, seed=1)
    units = np.array([1e-4, 1e6, 1, 1, 1])

    found = FAMILIES[name](sample_of(X * units, y)).score(cases * units)[:, 0, 1]

    assert np.corrcoef(found, risk)[0, 1] > 0.8


@pytest.mark.parametrize(("logit", "most_ratio"), [(straight, 1.03), (crooked, 0.75)])
def test_the_council_matches_a_logistic_truth_and_beats_it_on_another(logit, most_ratio):
    (X, y, _), (cases, truth, _) = draw(logit, 400, seed=0), draw(logit, 4000, seed=1)

    models = CouncilClassifier(random_state=0), LogisticRegression()
    ours, theirs = (log_loss(truth, model.fit(X, y).predict_proba(cases)) for model in models)

    assert ours < most_ratio * theirs


def test_a_patients_other_rows_never_reach_the_out_of_fold_votes():
    X, y, _ = draw(lambda X: 0 * X[:, 0], 100, seed=0)
    patients = np.arange(100).repeat(3)

    def auroc(groups):
        council = CouncilClassifier(n_members=3, random_state=0)
        council.fit(X[patients], y[patients], groups=groups)
        return roc_auc_score(y[patients], council.oof_probabilities_[:, 1])

    assert auroc(patients) < 0.62
    assert auroc(None) > 0.9


def test_further_members_share_their_familys_weight():
    X, y, _ = draw(straight, 60, seed=0)

    council = CouncilClassifier(n_members=len(FAMILIES) + 1, random_state=0).fit(X, y)

    names, weights = council.packed_.member_ids, council.vote(X[:1]).weights[0]
    assert names == [*FAMILIES, f"{names[0]}-2"]
    assert weights[0] == weights[-1]


def _boosted(make, seed=0):
    """The size that is chosen, its log loss on new rows, and that of the fixed size."""
    rng = np.random.default_rng(seed)
    parts = []
    for size in (3000, 1000, 2000):
        X, logits = make(rng, size)
        y = (rng.random(size) < 1 / (1 + np.exp(-logits))).astype(np.int64)
        parts.append(TrainingRows(X, y, np.ones(size), 2, seed, np.arange(X.shape[1])))
    training, unseen, later = parts
    chosen = sized(training, unseen)
    members = [size(training) for size in (chosen, Booster())]
    members[0].check(training.X.shape[1], 2)
    return chosen, *(log_loss(later.y, member.score(later.X)[:, 0]) for member in members)


def test_the_booster_grows_for_interactions_and_shrinks_for_noise():
    def tangled(rng, size):
        X = rng.normal(size=(size, 3))
        return X, 8 * X.prod(axis=1)

    chosen, loss, fixed = _boosted(tangled)
    assert chosen.leaves > Booster().leaves
    assert loss < 0.9 * fixed
    chosen, loss, fixed = _boosted(lambda rng, size: (rng.normal(size=(size, 3)), np.zeros(size)))
    assert chosen.rounds < 30
    assert loss < fixed


def test_the_booster_reads_a_category_of_many_values_through_its_rates():
    effects = np.random.default_rng(1).normal(0, 1.5, 300)

    def coded(rng, size):
        X = np.c_[rng.integers(90, size=size), rng.integers(300, size=size)].astype(float)
        return X, (X[:, 0] - 45) / 45 + effects[X[:, 1].astype(int)]

    chosen, loss, fixed = _boosted(coded)
    assert chosen.coded == (1,)
    assert loss < 0.95 * fixed

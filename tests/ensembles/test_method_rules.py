"""Each method's rule, on cases small enough to work out on paper."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.testing import assert_allclose

from concilium.ensembles import (
    AdaBoost,
    ArcX4,
    FBagging,
    LogitBoost,
    MultiBoost,
    MWBoost,
    StackedNetworks,
    boosting,
    f_bagging,
)
from concilium.ensembles.bagging import perturb
from concilium.ensembles.committee import LEAST_SAY
from concilium.ensembles.logitboost import working_response
from concilium.ensembles.members import Learner
from concilium.ensembles.task import Task


@dataclass(frozen=True, eq=False)
class Scripted(Learner):
    """Its members get the listed rows wrong, whatever they draw."""

    script: list = field(default_factory=list)

    def fit(self, draw):
        return self.script.pop(0)

    def pack(self, members):
        raise NotImplementedError

    def mistakes(self, member):
        return np.isin(np.arange(len(self.task.y)), member)


def grow(model, script, y=(0, 0, 1, 1), size=40_000):
    """The panel, and how often each member drew each row."""
    task = Task(np.zeros((len(y), 1)), np.array(y), max(y) + 1, None, np.random.default_rng(0), 1)
    panel = model._grow(Scripted(task, script=list(script)), size)
    return panel, np.array([np.bincount(d.rows, d.weights, len(y)) for d in panel.draws])


def test_adaboost_raises_wrong_rows_to_half_the_weight():
    panel, drawn = grow(AdaBoost(n_members=2, resampling="classic"), [[0], [1]])
    assert_allclose(panel.says, [math.log(3), math.log(5)])  # Errors of 1/4, then 1/6.
    assert_allclose(drawn[1] / 40_000, [1 / 2, 1 / 6, 1 / 6, 1 / 6], atol=0.01)


def test_class_dependent_adaboost_keeps_each_classs_total():
    _, drawn = grow(AdaBoost(n_members=2), [[0], [1]])
    assert_allclose(drawn[1] / 40_000, [3 / 8, 1 / 8, 1 / 4, 1 / 4], atol=0.01)


def test_with_three_classes_an_error_of_a_half_earns_a_vote():
    vote, weights = boosting.reweigh(np.ones(4), np.array([True, True, False, False]), 3)
    assert_allclose(vote, math.log(2))
    assert_allclose(weights, [1 / 3, 1 / 3, 1 / 6, 1 / 6])


def test_adaboost_starts_afresh_after_a_perfect_member_and_replaces_a_useless_one():
    panel, drawn = grow(AdaBoost(n_members=4), [[0], [], [1], [0, 1], [2]])
    assert panel.members == [[0], [], [1], [2]]
    assert_allclose(panel.says, np.log([3, 7, 3, 3]))  # No mistake counts as half a row.
    assert_allclose(drawn[2:] / 40_000, 1 / 4, atol=0.01)


def test_adaboost_stops_retrying():
    panel, _ = grow(AdaBoost(n_members=1), [[0, 1, 2, 3]] * boosting.TRIES)
    assert panel.says.tolist() == [LEAST_SAY]


def test_arc_x4_draws_by_the_fourth_power_of_misses():
    _, drawn = grow(ArcX4(n_members=3, resampling="classic"), [[0, 1], [0], []])
    assert_allclose(drawn[2] / 40_000, np.array([17, 2, 1, 1]) / 21, atol=0.01)


def test_multiboost_forgets_its_weights_between_sub_committees():
    assert MultiBoost(n_members=10)._restarts() == {0, 4, 7}
    script = [range(start, start + 100) for start in (0, 100, 200, 300)]
    _, drawn = grow(MultiBoost(n_members=4, resampling="classic"), script, y=[0, 1] * 500)
    assert_allclose(drawn[0].std() / drawn[0].mean(), 1, atol=0.15)  # Exponential weights.
    on_last_mistakes = [drawn[i + 1, script[i]].sum() / 40_000 for i in range(3)]
    assert_allclose(on_last_mistakes, [0.5, 0.1, 0.5], atol=0.04)


def test_mwboost_takes_every_wrong_row_once_and_fills_up_with_right_ones():
    _, drawn = grow(MWBoost(n_members=2), [[0, 1, 2], []], y=[0] * 4 + [1] * 4, size=8)
    assert drawn[1, :4].tolist() == [1, 1, 1, 1]
    assert drawn[1, 4:].sum() == 4


def test_wagging_clips_noise_at_zero_and_keeps_class_totals():
    weights = perturb(np.ones(5), np.array([2, 0, -5, -2, -3]), np.array([0, 0, 0, 1, 1]))
    assert_allclose(weights, [2.25, 0.75, 0, 1, 1])


def test_each_stacked_network_favours_one_class():
    _, drawn = grow(StackedNetworks(n_members=4, bias=5.0), [[]] * 4, y=(0, 1, 2), size=3)
    assert drawn.tolist() == [[5, 1, 1], [1, 5, 1], [1, 1, 5], [5, 1, 1]]


def test_the_working_response_is_clipped_at_three():
    responses, weights = working_response(np.array([1, 0, 1]), np.array([0.5, 0.2, 0.1]))
    assert_allclose(responses, [2, -1.25, 3])
    assert_allclose(weights, [0.25, 0.16, 0.09])


def test_logitboost_takes_newton_steps():
    X = [[0.0], [1.0]]
    votes = LogitBoost(n_members=2, learning_rate=1.0).fit(X, [0, 1]).vote(X)
    steps = np.log(votes.members[1, :, 1] / votes.members[1, :, 0])
    assert_allclose(steps, [2, 1 + math.exp(-2)])  # 1 / p, at p = 1/2 and then at expit(2).
    assert_allclose(votes.probabilities[1, 1], 1 / (1 + math.exp(-steps.sum())))


def test_logitboost_scales_a_step_among_three_classes():
    X = [[0.0], [1.0], [2.0]]
    own, other, _ = LogitBoost(n_members=1, learning_rate=1.0).fit(X, [0, 1, 2]).predict_proba(X)[0]
    assert_allclose(math.log(own / other), 2 / 3 * (3 + 1.5))


def test_fuzzy_memberships_and_who_joins():
    memberships = f_bagging.memberships(np.array([[0.0], [1], [3]]), np.array([[0.0], [3]]), 2)
    assert_allclose(memberships, [[1, 0], [0.8, 0.2], [0, 1]], atol=1e-9)
    assert f_bagging.join(memberships, 0.7)[1].tolist() == [True, False]
    assert f_bagging.join(memberships, 0.8)[1].tolist() == [True, True]


def test_f_bagging_weights_constant_members_by_distance_to_their_centres():
    model = FBagging(n_members=2, member="logistic", delta=0.1, random_state=0)
    model.fit([[-0.1], [0.1], [9.9], [10.1]], [0, 0, 1, 1])
    assert_allclose(model.predict_proba([[2.0]]), [[0.8, 0.2]], atol=1e-4)


def test_the_default_fuzzifier_keeps_centres_apart_on_a_wide_table():
    points = np.random.default_rng(0).normal(size=(200, 100))
    spreads = [
        f_bagging.fuzzy_centres(points, points[:5], fuzzifier).std(axis=0).mean()
        for fuzzifier in (f_bagging.safe_fuzzifier(points), 2)
    ]
    assert spreads[0] > 0.1 > 0.001 > spreads[1]

"""Our figures against independent implementations."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from dcurves import dca
from pytest import approx  # noqa: PT013
from scipy.special import logit
from sklearn import metrics
from statsmodels.stats.proportion import proportion_confint

from concilium.evaluation.report.building import build_report
from tests.evaluation.samples import complete, held_out


@pytest.mark.parametrize("prevalence", [False, True])
@pytest.mark.parametrize("counts", [(180, 120), (150, 60, 30, 2)])
def test_metrics_equal_scikit_learn(counts, prevalence):
    given = held_out(counts, skill=1)
    # Rounded, so that there are ties.
    p = given.probabilities.round(1) + 0.01
    p /= p.sum(axis=1, keepdims=True)
    shares = dict.fromkeys(given.dataset.schema.classes, 1 / len(counts)) if prevalence else None
    report = build_report(replace(given, probabilities=p, prevalence=shares))
    y, first = given.dataset.y, p.argmax(axis=1)
    weighted = {"sample_weight": 1 / np.array(counts)[y] if prevalence else None}
    scores = p[:, 1] if len(counts) == 2 else p
    expected = {
        "log_loss": metrics.log_loss(y, p, **weighted),
        "auroc": metrics.roc_auc_score(y, scores, multi_class="ovr", **weighted),
        "brier": metrics.brier_score_loss(y, scores, **weighted),
        "accuracy": metrics.accuracy_score(y, first, **weighted),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, first, **weighted),
    }
    assert {name: report.metrics[name].value for name in expected} == approx(expected)
    assert report.confusion == metrics.confusion_matrix(y, first).tolist()
    tables = metrics.multilabel_confusion_matrix(y, first, **weighted)
    for found, ((tn, fp), (fn, tp)) in zip(report.classes[:3], tables, strict=False):
        ours = found.sensitivity, found.specificity, found.ppv, found.npv
        theirs = tp / (tp + fn), tn / (tn + fp), tp / (tp + fp), tn / (tn + fn)
        assert [rate.value for rate in ours] == approx(theirs)


def test_roc_points_lie_on_scikit_learns_curve():
    given = held_out()
    curve = build_report(given).classes[1].roc
    x, y, _ = metrics.roc_curve(given.dataset.y, given.probabilities[:, 1], drop_intermediate=False)
    assert set(curve) <= set(zip(x.round(4), y.round(4), strict=True))
    assert (curve[0], curve[-1]) == ((0, 0), (1, 1))


def test_slope_and_its_interval_equal_statsmodels_on_repeated_patients():
    given = held_out((600, 400))
    rows = np.repeat(np.arange(1000), np.arange(1000) % 4 + 1)
    dataset, p = given.dataset.take(rows), given.probabilities[rows] ** 1.3
    p /= p.sum(axis=1, keepdims=True)
    slope = build_report(replace(given, dataset=dataset, probabilities=p)).metrics[
        "calibration_slope"
    ]
    model = sm.GLM(dataset.y, sm.add_constant(logit(p[:, 1])), sm.families.Binomial())
    fit = model.fit(cov_type="cluster", cov_kwds={"groups": rows})
    assert slope.value == approx(fit.params[1], rel=1e-4)
    assert slope.high - slope.low == approx(np.ptp(fit.conf_int()[1]), rel=0.1)


def test_slope_of_several_classes_equals_a_poisson_fit():
    given = held_out((30, 20, 15), skill=1)
    y = given.dataset.y
    # A multinomial fit is a Poisson fit with an intercept for each row.
    design = np.c_[
        np.log(given.probabilities).ravel(),
        np.tile(np.eye(3)[:, 1:], (len(y), 1)),
        np.repeat(np.eye(len(y)), 3, axis=0),
    ]
    fit = sm.GLM(np.eye(3)[y].ravel(), design, sm.families.Poisson()).fit()
    assert build_report(given).metrics["calibration_slope"].value == approx(fit.params[0])


def test_a_rate_gets_jeffreys_interval():
    report = build_report(held_out((200, 40)))
    found = report.classes[1].sensitivity
    expected = proportion_confint(report.confusion[1][1], 40, method="jeffreys")
    assert (found.low, found.high) == approx(expected, abs=0.02)


def test_decision_curve_equals_dcurves():
    given = complete((150, 60, 40))
    curve = build_report(given).decision_curves[0]
    assert curve.classes == ["b", "c"]
    risks = {"model": 1 - given.probabilities[:, 0], "plain": 1 - given.baseline[:, 0]}
    table = pd.DataFrame({"ill": (given.dataset.y > 0).astype(int), **risks})
    theirs = dca(table, "ill", list(risks), curve.thresholds).groupby("model")["net_benefit"]
    assert [benefit.value for benefit in curve.model] == approx(list(theirs.get_group("model")))
    assert curve.baseline == approx(list(theirs.get_group("plain")))
    assert curve.treat_all == approx(list(theirs.get_group("all")))


def test_auroc_of_folds_is_the_mean_of_theirs_weighted_by_pairs():
    given = complete()
    folds = [
        (given.dataset.y[rows], given.probabilities[rows, 1]) for rows in given.folds == np.c_[:5]
    ]
    areas = [metrics.roc_auc_score(y, scores) for y, scores in folds]
    expected = np.average(areas, weights=[np.bincount(y).prod() for y, _ in folds])
    assert build_report(given).metrics["auroc"].value == approx(expected)

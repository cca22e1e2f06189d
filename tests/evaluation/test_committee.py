"""The figures behind the verdicts, each against another implementation or a known truth."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score, roc_curve
from statsmodels.stats.meta_analysis import combine_effects

from concilium.errors import InvalidInput
from concilium.evaluation.comparison import compare
from concilium.evaluation.report.building import build_report
from concilium.evaluation.statistics.bootstrap import Figure
from concilium.evaluation.statistics.meta_analysis import SCALES, spread
from concilium.tables.checks.sample_size import few_patients, patients_needed, r_squared_of
from concilium.tables.schema import Feature
from tests.evaluation.samples import complete, held_out, with_context


def answers(report):
    return {found.topic: found.answer for found in report.verdicts}


@pytest.mark.parametrize(
    ("given", "needed"),
    [
        # What pmsampsize 0.1.0 prints for these parameters, prevalences and R-squareds.
        ((24, 0.174, 0.288), (623, 662, 221)),
        ((30, 0.5, 0.2), (1194, 701, 385)),
        ((10, 0.05, 0.1), (850, 575, 73)),
        ((5, 0.3, 0.6), (46, 90, 323)),
    ],
)
def test_rileys_criteria_are_pmsampsizes(given, needed):
    assert patients_needed(*given) == needed


@pytest.mark.parametrize(
    ("auroc", "share", "simulated"),
    [(0.89, 0.174, 0.2908), (0.7, 0.4, 0.1163), (0.8, 0.03, 0.0393)],
)
def test_an_auroc_gives_the_r_squared_that_pmsampsize_simulates(auroc, share, simulated):
    assert r_squared_of(auroc, share) == pytest.approx(simulated, abs=5e-4)


def test_sample_size_counts_patients_and_not_their_visits():
    given = replace(held_out((600, 400), folds=np.arange(1000) % 5), parameters=3)
    assert answers(build_report(given))["sample_size"] == "yes"
    assert not list(few_patients(given.dataset))
    patients = np.char.add(given.dataset.y.astype(str), (np.arange(1000) % 15).astype(str))
    visits = replace(given, dataset=replace(given.dataset, patients=patients))
    report = build_report(visits)
    assert [size.events for size in report.sample_size.classes] == [15, 15]
    assert {"too_few_patients", "small_class"} <= {found.code for found in report.warnings}
    assert "30 patients, 15 in the rarest" in next(few_patients(visits.dataset)).message


def test_the_spread_between_sites_agrees_with_statsmodels():
    values, errors = np.array([0.5, 1.4, 0.9, 1.1, 0.7]), np.array([0.1, 0.2, 0.15, 0.3, 0.05])
    noise = stats.zscore(np.random.default_rng(0).normal(size=1000))
    figures = [Figure(v, v + error * noise) for v, error in zip(values, errors, strict=True)]
    ours = spread(figures, SCALES["calibration_slope"])
    theirs = combine_effects(values, errors**2, method_re="iterated", use_t=True, atol=1e-9)
    assert ours.between_sites**2 == pytest.approx(theirs.tau2, rel=1e-4)
    assert (ours.mean.low, ours.mean.high) == pytest.approx(theirs.conf_int()[3], rel=1e-4)
    reach = stats.t.ppf(0.975, 3) * np.sqrt(theirs.tau2 + theirs.var_eff_w_re)
    assert ours.new_site.high == pytest.approx(theirs.mean_effect_re + reach, rel=1e-4)


def test_each_site_is_measured_on_its_own_rows():
    given = held_out((900, 600), normal=["a"])
    y, risk, sites = given.dataset.y, given.probabilities[:, 1].copy(), np.arange(1500) % 4
    risk[sites == 3] = np.random.default_rng(0).random(375) / 4
    sites[:4] = 4
    column = Feature(name="centre", type="category", categories=list("vwxyz"))
    given = replace(given, probabilities=np.c_[1 - risk, risk])
    report = build_report(with_context(given, column, sites, site="centre"))
    assert [(site.site, site.rows) for site in report.sites[-2:]] == [("y", 374), ("z", 4)]
    assert (report.sites[-1].metrics, report.spread["auroc"].sites) == ({}, 4)
    for site, rows in zip(report.sites, (sites == code for code in range(4)), strict=False):
        assert site.metrics["auroc"].value == pytest.approx(roc_auc_score(y[rows], risk[rows]))
        ratio = y[rows].sum() / risk[rows].sum()
        assert site.metrics["observed_to_expected"].value == pytest.approx(ratio)
    messages = {found.code: found.message for found in report.warnings}
    assert "at “y”." in messages["weak_site"]
    assert messages["site_miscalibrated"].startswith("At “y”,")
    assert report.spread["auroc"].new_site.low < 0.5


def scored(given, values, categories=None):
    kind = "category" if categories else "number"
    column = Feature(name="score", type=kind, categories=categories)
    return build_report(with_context(given, column, values), scores=["score"])


@pytest.mark.parametrize("scale", [np.exp, lambda x: 15.5 - 100 * x])
def test_a_score_on_any_scale_is_compared_on_the_rows_that_have_it(scale):
    given = held_out((900, 600), normal=["a"])
    marker = given.dataset.y + np.random.default_rng(1).normal(size=1500)
    known = np.arange(1500) >= 300
    report = scored(given, np.where(known, scale(marker), np.nan))
    (score,), y, risk = report.scores, given.dataset.y[known], given.probabilities[known, 1]
    assert (score.rows, score.rises_with_risk) == (1200, scale is np.exp)
    assert score.sensitivity == pytest.approx(0.9, abs=0.002)
    for found, values in ((score.model, risk), (score.score, marker[known])):
        alarms, caught, _ = roc_curve(y, values, drop_intermediate=False)
        first = np.searchsorted(caught, score.sensitivity - 1e-9)
        assert found["specificity"].value == pytest.approx(1 - alarms[first])
        assert found["auroc"].value == pytest.approx(roc_auc_score(y, values))
    acts, odds = expit(marker[known] - 0.5 + logit(0.4)) >= 0.4, 0.4 / 0.6
    ideal = np.mean(acts * np.where(y, 1, -odds))
    assert score.score["net_benefit"].value == pytest.approx(ideal, abs=0.015)
    assert all(gap.low > 0 for gap in score.differences.values())
    assert answers(report)["scores"] == "yes"


def test_a_rule_of_yes_or_no_is_met_at_its_own_sensitivity():
    given = held_out((900, 600), skill=0.5, normal=["a"])
    y = given.dataset.y
    says_ill = np.random.default_rng(1).random(1500) < np.where(y, 0.7, 0.05)
    report = scored(given, ~says_ill, ["high", "low"])
    (score,) = report.scores
    assert score.sensitivity == pytest.approx(says_ill[y == 1].mean())
    assert score.score["specificity"].value == pytest.approx(1 - says_ill[y == 0].mean())
    assert "worse_than_score" in [found.code for found in report.warnings]


def test_a_score_that_few_have_or_that_never_varies_does_no_harm():
    given = held_out()
    assert "Too few rows" in scored(given, np.full(300, np.nan)).notes[0]
    assert scored(given, np.ones(300)).scores[0].score["auroc"].value == pytest.approx(0.5)


@pytest.mark.parametrize(
    "spoil", [lambda p: p * 15.5, lambda p: p - 0.5, lambda p: p * np.nan, np.sqrt]
)
def test_a_comparison_refuses_what_is_not_a_probability(spoil):
    given = held_out()
    with pytest.raises(InvalidInput, match="'marker' holds values that are not probabilities"):
        compare(given.dataset, {"ours": given.probabilities, "marker": spoil(given.probabilities)})


def test_each_kind_of_gap_between_groups_reaches_the_summary_and_the_warnings():
    given = complete((900, 600))
    p, women = given.probabilities, given.dataset.X[:, 1] == 0
    unlucky = women & (np.arange(1500) % 4 == 0)

    def for_women(odds):
        return np.where(women[:, None], odds / odds.sum(axis=1, keepdims=True), p)

    faults = {
        "flag_sensitivity": ({"flags": given.flags & ~unlucky}, "unequal_sensitivity"),
        "coverage": ({"sets": given.sets & ~unlucky[:, None]}, "unequal_coverage"),
        "observed_to_expected": ({"probabilities": for_women(p * [9, 1])}, "unequal_calibration"),
        "calibration_slope": ({"probabilities": for_women(p**2)}, "unequal_calibration"),
    }
    assert build_report(given).gaps == []
    for metric, (change, code) in faults.items():
        report = build_report(replace(given, **change))
        gap = report.gaps[0]
        assert (gap.column, gap.metric, gap.worse, gap.better) == ("Sex", metric, "f", "m")
        message = next(found.message for found in report.warnings if found.code == code)
        assert message in report.summary
        assert answers(report)["fairness"] == "no"


def test_a_context_column_is_audited_without_being_a_feature():
    column = Feature(name="Ethnicity", type="category", categories=["x", "y"])
    report = build_report(with_context(held_out(), column, np.arange(300) % 2))
    assert [found.column for found in report.subgroups] == ["Sex", "Age", "Ethnicity"]

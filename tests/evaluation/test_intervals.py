from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks.interval_coverage import World, coverage
from concilium.evaluation.report.building import build_report
from tests.evaluation.samples import held_out


def width(estimate):
    return estimate.high - estimate.low


@pytest.mark.parametrize("world", [World(150, (0.6, 0.3, 0.1)), World(80, most_rows=9)])
def test_intervals_hold_the_truth_about_as_often_as_they_claim(world):
    found = coverage(world, trials=150, truth_patients=20_000)
    assert min(found.values()) >= 0.88
    assert 0.93 <= np.median(list(found.values())) <= 0.98


@pytest.mark.parametrize("patients", [300, 3000])
def test_copies_of_a_row_add_no_certainty(patients):
    given = held_out((patients // 2, patients // 2))
    rows = np.repeat(np.arange(patients), 4)
    copied = replace(
        given, dataset=given.dataset.take(rows), probabilities=given.probabilities[rows]
    )
    strangers = replace(copied, dataset=replace(copied.dataset, patients=np.arange(len(rows))))
    once, again, apart = (build_report(each).metrics for each in (given, copied, strangers))
    for name in once:
        assert width(again[name]) == pytest.approx(width(once[name]), rel=0.1)
        assert width(apart[name]) == pytest.approx(width(once[name]) / 2, rel=0.25)


@pytest.mark.parametrize("right", [True, False])
def test_a_small_class_that_is_all_right_or_all_wrong_leaves_doubt(right):
    given = held_out((100, 3))
    probabilities = 0.01 + 0.98 * np.eye(2)[given.dataset.y if right else 1 - given.dataset.y]
    report = build_report(replace(given, probabilities=probabilities, baseline=probabilities))
    small = report.classes[1]
    assert small.sensitivity.value == small.auroc.value == right
    assert width(small.sensitivity) > 0.45
    assert width(small.auroc) > 0.2
    assert min(map(width, report.metrics.values())) > 0.01
    assert width(report.baseline.differences["accuracy"]) > 0.01
    assert "calibration_slope" not in report.metrics


def test_models_that_only_learn_their_base_rate_score_one_half():
    given = held_out((48, 12))
    y, folds = given.dataset.y, np.arange(60) % 5
    rates = np.array([y[folds != fold].mean() for fold in folds])
    assert roc_auc_score(y, rates) < 0.45
    report = build_report(replace(given, probabilities=np.c_[1 - rates, rates], folds=folds))
    assert report.metrics["auroc"].value == pytest.approx(0.5)


@pytest.mark.parametrize(("skill", "factor"), [(0.01, 2**0.5), (2, 1)])
def test_cross_validation_widens_intervals_most_where_little_is_learned(skill, factor):
    given = held_out((500, 500), skill)
    alone = build_report(given).metrics["accuracy"]
    folded = build_report(replace(given, folds=np.arange(1000) % 5)).metrics["accuracy"]
    assert width(folded) / width(alone) == pytest.approx(factor, abs=0.15)


def test_the_seed_fixes_the_intervals_and_never_moves_a_value():
    given = held_out()
    first, again, other = (build_report(given, seed) for seed in (1, 1, 2))
    assert first == again != other
    assert first.metrics["auroc"].value == other.metrics["auroc"].value

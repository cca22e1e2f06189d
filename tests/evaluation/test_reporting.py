from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given as for_all
from hypothesis import settings, strategies

from concilium.errors import InvalidInput
from concilium.evaluation.comparison import compare
from concilium.evaluation.report.building import build_report
from concilium.evaluation.report.wording import percent
from concilium.evaluation.results import Report
from tests.evaluation.samples import complete, guesses, held_out


def codes(given, **changes):
    return [warning.code for warning in build_report(replace(given, **changes)).warnings]


def intervals(part):
    if isinstance(part, dict) and part.keys() == {"value", "low", "high"}:
        yield part
    elif isinstance(part, dict | list):
        for inner in part.values() if isinstance(part, dict) else part:
            yield from intervals(inner)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@for_all(
    strategies.lists(strategies.sampled_from([0, 1, 2, 25]), min_size=2, max_size=6).filter(any),
    strategies.sampled_from([0, 1, 40]),
    strategies.booleans(),
)
def test_any_classes_give_a_sound_report(counts, skill, external):
    given = complete(counts, skill)
    report = build_report(replace(given, folds=None) if external else given)
    assert Report.model_validate_json(report.model_dump_json()) == report
    assert all(
        each["low"] <= each["value"] <= each["high"] for each in intervals(report.model_dump())
    )
    assert {"log_loss", "brier", "accuracy"} <= report.metrics.keys()
    assert [sum(row) for row in report.confusion] == counts
    for found in report.classes:
        assert (found.sensitivity is None) == (found.rows == 0)
        assert sum(part.rows for part in found.calibration) == sum(counts)


def test_a_sound_model_gets_a_plain_summary_and_no_warning():
    report = build_report(complete())
    assert report.warnings == []
    tested, good, flag, elsewhere, score, against, fair = report.summary
    assert "300 rows" in tested
    assert "always answering “a” would be right for 60%" in good
    assert "does worst on “b”" in good
    assert "rows with “b”" in flag
    assert "are better than those of a penalised logistic model" in against
    assert "another site" in elsewhere
    assert "not compared" in score
    assert "no clear gap" in fair
    assert [found.answer for found in report.verdicts] == ["untested", "untested", "yes", "yes"]


def test_flags_and_sets_are_counted_by_class():
    given = complete((100, 50, 50))
    y = given.dataset.y
    sets = np.tile([True, True, False], (200, 1))
    report = build_report(replace(given, flags=y == 1, sets=sets))
    point = report.operating_point
    assert point.classes == ["b", "c"]
    found = point.sensitivity, point.specificity, point.ppv, point.npv, point.flagged
    assert [rate.value for rate in found] == pytest.approx([0.5, 1, 1, 2 / 3, 0.25])
    assert [each.coverage.value for each in report.sets.classes.values()] == [1, 1, 0]
    assert (report.sets.coverage.value, report.sets.mean_size, report.sets.single) == (0.75, 2, 0)
    assert [warning.code for warning in report.warnings] == ["under_covered"]


def test_each_fault_gets_its_warning():
    given = complete((600, 400))
    p, y, X = given.probabilities, given.dataset.y, given.dataset.X

    def scaled(odds):
        return odds / odds.sum(axis=1, keepdims=True)

    assert codes(given, baseline=p) == ["no_better_than_logistic"]
    assert codes(given, uncalibrated=["b"]) == ["too_small_to_calibrate"]
    assert codes(given, importance=np.array([[0.9, 0.05, 0.1]])) == ["dominant_feature"]
    assert codes(given, probabilities=scaled(p**2), baseline=None) == ["miscalibrated"]
    assert codes(given, probabilities=scaled(p * [1, 5]), baseline=None) == ["prevalence_differs"]
    assert "never_predicted" in codes(given, probabilities=scaled(p + np.array([2, 0])))
    assert "mostly_missed" in codes(given, probabilities=scaled(p * [30, 1]))
    assert "near_perfect" in codes(given, probabilities=guesses(y, 2, skill=4))
    assert codes(given, probabilities=p[::-1])[0] == "no_better_than_chance"
    assert "weak_subgroup" in codes(given, probabilities=np.where(X[:, :1] > 80, p[::-1], p))
    assert "small_class" in codes(held_out((100, 100, 5)))


def test_an_external_report_states_its_overlap_and_absent_classes():
    report = build_report(held_out((60, 0, 40), overlap=7))
    assert (report.design.kind, report.design.overlap) == ("external", 7)
    assert "leaving out 7 more" in report.summary[0]
    assert [warning.code for warning in report.warnings] == ["overlap", "absent_class"]
    assert report.metrics["auroc"].value > 0.8
    assert "none of them in its training set" in build_report(held_out(overlap=0)).summary[0]
    assert "training set" not in build_report(held_out()).summary[0]


def test_a_comparison_is_paired():
    given = held_out((600, 400))
    y, p = given.dataset.y, given.probabilities
    models = {"first": p, "twin": p, "blunt": 0.8 * p + 0.1, "sharp": guesses(y, 2, skill=2.5)}
    comparison = compare(given.dataset, models)
    first, _, blunt, _ = comparison.entries
    assert [entry.verdict for entry in comparison.entries] == [None, "unclear", "worse", "better"]
    assert first.metrics == build_report(given).metrics
    # Only pairing can tell these two apart.
    assert blunt.metrics["log_loss"].low < first.metrics["log_loss"].high
    assert comparison.summary[0].startswith("“sharp” has the lowest log loss")


def test_a_comparison_refuses_what_cannot_be_compared():
    given = held_out()
    with pytest.raises(InvalidInput, match="two models"):
        compare(given.dataset, {"alone": given.probabilities})
    with pytest.raises(InvalidInput, match="short"):
        compare(given.dataset, {"whole": given.probabilities, "short": given.probabilities[1:]})


def test_a_share_is_never_rounded_to_never_or_always():
    shares = [0, 0.004, 0.5, 0.996, 1]
    assert [percent(share) for share in shares] == ["0%", "<1%", "50%", ">99%", "100%"]

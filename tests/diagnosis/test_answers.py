import json

import numpy as np
import pytest

from concilium.diagnosis.artifact import dump_model, load_model
from concilium.diagnosis.scoring import reasons as review
from concilium.diagnosis.training import fit_model
from concilium.tables.cases import Case
from concilium.tables.schema import Notice


def _cases(X):
    return [Case(row, ()) for row in X.tolist()]


def _ask(model, **values):
    """A plainly healthy case, but for these values."""
    case = model.encoder.encode(model.typical_case() | {"x0": -1.5} | values)
    return model.answer([case])[0].summary


def test_an_answer_is_the_same_alone_in_a_batch_and_after_loading(model, clinic):
    cases = _cases(clinic(300, seed=2).X)
    for version in (model, model.with_prevalence({"ill": 0.02})):
        batch = version.answer(cases)
        assert batch == [version.answer([case])[0] for case in cases]
        assert batch == version.answer(cases[::-1])[::-1]
        assert batch == load_model(dump_model(version)).answer(cases)
    assert model.answer([]) == []


def test_an_answer_agrees_with_its_members(model, clinic):
    X = clinic(300, seed=2).X
    restated, overruled = model.with_prevalence({"ill": 0.05}), 0
    for answer, row in zip(restated.answer(_cases(X)), restated.predict_proba(X), strict=True):
        summary = json.loads(json.dumps(answer.summary))
        votes = [member["vote"] for member in json.loads(model.members.render(answer.votes))]
        prediction, reasons = summary["prediction"], summary["review"]["reasons"]
        assert list(summary["probabilities"].values()) == row.tolist()
        assert row.sum() == pytest.approx(1, abs=1e-12)
        assert prediction == model.schema.classes[row.argmax()] == summary["prediction_set"][0]
        assert summary["risk"] == pytest.approx(row[1])
        assert summary["agreement"] == votes.count(prediction) / 15
        assert (review.OVERRULED.text in reasons) == (summary["agreement"] < 0.5)
        assert (review.SEVERAL.text in reasons) == (len(summary["prediction_set"]) > 1)
        assert (review.DIVIDED.text in reasons) == (votes.count("ill") in (7, 8))
        overruled += review.OVERRULED.text in reasons
    assert overruled


def test_a_plain_case_needs_no_review(model):
    summary = _ask(model)
    assert summary["review"] == {"needed": False, "reasons": [], "codes": []}
    assert (summary["prediction_set"], summary["flag"], summary["warnings"]) == (
        ["well"],
        False,
        [],
    )


def test_only_an_important_gap_asks_for_review(model):
    assert f"{review.MISSING.text}: 'x0'" in _ask(model, x0=None)["review"]["reasons"]
    minor = _ask(model, x4=None)
    assert not minor["review"]["needed"]
    assert [(found["feature"], found["code"]) for found in minor["warnings"]] == [("x4", "missing")]


@pytest.mark.parametrize("value", [100, 1e38])
def test_a_far_value_asks_for_review(model, value):
    summary = _ask(model, x5=value)
    assert f"{review.OUT_OF_RANGE.text}: 'x5'" in summary["review"]["reasons"]
    assert summary["warnings"][0]["code"] == "out_of_range"


def test_an_odd_combination_of_usual_values_asks_for_review(model):
    assert review.UNUSUAL.text in _ask(model, x2=1.2, x3=-1.2)["review"]["reasons"]
    assert review.UNUSUAL.text not in _ask(model, x2=1.8, x3=1.8)["review"]["reasons"]
    assert review.UNUSUAL.text not in _ask(model, x2=1.8, x3=None)["review"]["reasons"]


def test_ordinary_cases_are_seldom_unusual(model, clinic):
    assert model.novelty.is_unusual(clinic(4000, seed=3).X).mean() < 0.015


def test_a_tiny_class_is_in_every_set_without_sending_every_case_to_review(table, recipe):
    y = np.repeat([0, 1, 2], [60, 60, 2])
    X = np.random.default_rng(0).normal(8.0 * y[:, None], size=(122, 2))
    model = fit_model(table(X, y, classes="abc"), recipe())
    summaries = [answer.summary for answer in model.answer(_cases(X[:60]))]
    assert all(summary["prediction_set"] == ["a", "c"] for summary in summaries)
    assert sum(summary["review"]["needed"] for summary in summaries) < 6


def test_many_lesser_gaps_together_ask_for_review(table):
    schema = table(np.eye(13), np.zeros(13)).schema
    reviewer = review.Reviewer(schema, np.array([0.2] + [0.02] * 12))
    gaps = [Notice(feature=f"x{j}", code="missing", message="") for j in range(1, 13)]
    assert reviewer.of_values(gaps[:4]) == []
    assert reviewer.of_values(gaps[:9])[0].code == "important_missing"

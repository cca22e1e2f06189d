"""The alarms on confirmed cases, on answers whose truth is known."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binomtest

from concilium.evaluation.monitoring import harm
from concilium.evaluation.results import (
    Estimate,
    OperatingPointReport,
    Report,
    SetFigures,
    SetReport,
)
from concilium.tables.schema import Schema
from tests.records.trail import OUTCOMES, watch
from tests.support.clinic import ok

SCHEMA = Schema(target="y", classes=["well", "ill"], normal=["well"], features=[])
THRESHOLD = 0.08


def population(random, cases, shift=0.0, centre=-2.3):
    """The answers are calibrated, unless the true log odds are `shift` higher."""
    logits = random.normal(centre, 1.4, cases)
    risk = expit(logits)
    answers = harm.Answers(
        np.column_stack([1 - risk, risk]),
        np.column_stack([risk < 0.4, risk > THRESHOLD]),
        risk > THRESHOLD,
    )
    y = (random.random(cases) < expit(logits + shift)).astype(int)
    return harm.Checked(answers, y, np.arange(cases))


@pytest.fixture(scope="module")
def report():
    answers, y, _ = population(np.random.default_rng(0), 200_000)

    def rate(hits):
        return Estimate(value=hits.mean(), low=hits.mean() - 0.03, high=hits.mean() + 0.03)

    flags, held = answers.flags, answers.sets[np.arange(len(y)), y]
    point = OperatingPointReport.model_construct(
        classes=["ill"],
        sensitivity=rate(flags[y == 1]),
        specificity=rate(~flags[y == 0]),
        ppv=rate(y[flags]),
        npv=rate(1 - y[~flags]),
    )
    by_class = {
        name: SetFigures(coverage=rate(held[y == k]), mean_size=1)
        for k, name in enumerate(SCHEMA.classes)
    }
    return Report.model_construct(
        operating_point=point, sets=SetReport.model_construct(classes=by_class)
    )


def judge(report, cases, confirmed=slice(None)):
    checked = cases.take(confirmed)
    return (
        harm.tallies(SCHEMA, checked, trained_on=500),
        harm.flag_rates(SCHEMA.classes, report, cases.answers, checked),
        harm.coverage(SCHEMA.classes, report, cases.answers, checked),
    )


def test_with_everyone_confirmed_the_figures_are_plain_counts(report):
    cases = population(np.random.default_rng(1), 400)
    flags, ill = cases.answers.flags, cases.y == 1

    [tally, _], flag, covered = judge(report, cases)

    wilson = binomtest(int(ill.sum()), 400).proportion_ci(method="wilson")
    assert (tally.observed.low, tally.observed.high) == pytest.approx(wilson, abs=1e-5)
    assert tally.expected == pytest.approx(cases.answers.probabilities[:, 1].mean())
    plain = [flags[ill].mean(), (~flags[~ill]).mean(), ill[flags].mean(), (~ill[~flags]).mean()]
    assert [rate.live.value for rate in flag.values()] == pytest.approx(plain)
    assert covered["well"].live.value == pytest.approx(cases.answers.sets[~ill, 0].mean())


@pytest.mark.parametrize(
    "chance",
    [
        lambda answers: np.where(answers.flags, 0.9, 0.1),
        lambda answers: np.where(answers.flags, 1, 0),
        lambda answers: answers.probabilities[:, 1],
        lambda answers: answers.probabilities[:, 0] ** 4,
    ],
    ids=["mostly the flagged", "only the flagged", "by risk", "against risk"],
)
def test_who_gets_confirmed_raises_no_alarm_and_biases_no_rate(report, chance):
    random, covers = np.random.default_rng(2), []
    for _ in range(60):
        cases = population(random, 2000)
        confirmed = np.flatnonzero(random.random(2000) < chance(cases.answers))
        found = judge(report, cases, confirmed)
        assert not list(harm.sentences(*found))
        covers += [
            each.live.low <= each.reported.value <= each.live.high for each in found[1].values()
        ]
    assert np.mean(covers) >= 0.92


def test_twice_as_many_ill_as_expected_are_noticed_within_300_cases(report):
    random = np.random.default_rng(3)
    for _ in range(20):
        found = judge(report, population(random, 300, shift=1.45))
        assert "observed to be 'ill'" in next(harm.sentences(*found))


def test_a_sudden_change_is_not_lost_among_older_cases(report):
    random = np.random.default_rng(4)
    older, newer = population(random, 9000), population(random, 300, shift=1.45)
    answers = harm.Answers(*map(np.concatenate, zip(newer.answers, older.answers, strict=True)))
    cases = harm.Checked(answers, np.concatenate([newer.y, older.y]), np.arange(9300))

    [tally, _], *_ = judge(report, cases)

    assert (tally.alarm, tally.cases) == (True, 300)


def test_milder_patients_keep_the_calibration_and_still_harm_the_flag_and_the_sets(report):
    found = judge(report, population(np.random.default_rng(5), 4000, centre=-4))

    first, second = harm.sentences(*found)

    assert first.startswith("The flag's sensitivity is")
    assert second.startswith("The sets' coverage of 'ill' is")


def test_one_patient_confirmed_many_times_is_one_witness(report):
    one = population(np.random.default_rng(6), 1, centre=-4)._replace(y=np.array([1]))

    assert not list(harm.sentences(*judge(report, one.take(np.zeros(300, int)))))


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_version_that_was_told_the_wrong_prevalence_raises_the_alarm(clinic):
    def sample(seed):
        random = np.random.default_rng(seed)
        ill = random.random(300) < 0.342
        return zip(random.normal(ill * 1.2).round(3), np.where(ill, "ill", "well"), strict=True)

    rows = (f"{marker},{label}" for marker, label in sample(0))
    ok(clinic.register("\n".join(["marker,diagnosis", *rows]).encode()))
    point = {"sensitivity": 0.9, "positive": ["ill"]}
    clinic.train(promote=True, prevalence={"ill": 0.11, "well": 0.89}, operating_point=point)
    markers, labels = zip(*sample(1), strict=True)
    batch = {"cases": [{"features": {"marker": x}, "case_id": n} for n, x in enumerate(markers)]}
    ok(clinic.http.post("/v1/models/liver/predict/batch", json=batch))
    file = "\n".join(["case_id,diagnosis", *(f"{n},{label}" for n, label in enumerate(labels))])
    ok(clinic.http.post(f"{OUTCOMES}/file", files={"file": file.encode()}))

    state = watch(clinic)

    assert "observed to be 'ill'" in state["alarms"][0]
    assert not any(rate["alarm"] for rate in state["harm"]["flag"].values())
    assert state["harm"]["flag"]["sensitivity"]["live"]["value"] > 0.8

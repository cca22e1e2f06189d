import csv

import pytest
from sklearn.metrics import log_loss

from concilium.services.lookups import find_version
from tests.support.clinic import CASE, ok, table

MODEL = "/v1/admin/models/liver"

any_backend = pytest.mark.parametrize("backend", ["sqlite"])


def send(clinic, rows, seed, change=lambda features: features):
    """Ask about the rows of a synthetic table; returns (answer, true class) for each."""
    records = list(csv.DictReader(table(rows, seed).decode().splitlines()))
    truths = [record.pop("diagnosis") for record in records]
    cases = [
        {name: cell if name == "sex" else float(cell) if cell else None for name, cell in r.items()}
        for r in records
    ]
    batch = {"cases": [{"features": change(case)} for case in cases]}
    answers = ok(clinic.http.post("/v1/models/liver/predict/batch", json=batch))["results"]
    return list(zip(answers, truths, strict=True))


def confirm(clinic, asked):
    lines = ["prediction_id,diagnosis", *(f"{answer['id']},{truth}" for answer, truth in asked)]
    ok(
        clinic.http.post(
            "/v1/models/liver/outcomes/file", files={"file": "\n".join(lines).encode()}
        )
    )


def watch(clinic):
    return ok(clinic.http.get(f"{MODEL}/monitoring"))


@any_backend
def test_a_change_of_unit_is_flagged_within_200_cases_and_5000_usual_ones_are_not(served):
    assert (watch(served)["answers"], watch(served)["alarms"]) == (0, [])
    for seed in range(1, 6):
        send(served, 1000, seed)
        assert watch(served)["alarms"] == []

    send(served, 200, 9, lambda case: case | {"albumin": case["albumin"] and case["albumin"] / 10})

    state = watch(served)
    assert [each["feature"] for each in state["inputs"] if each["values"]["alarm"]] == ["albumin"]
    assert "albumin" in state["alarms"][0]
    gauges = served.http.get("/metrics").text
    assert 'concilium_input_alarm{feature="albumin",model="liver"} 1.0' in gauges


@any_backend
def test_one_patient_asked_about_all_day_raises_no_alarm(served):
    batch = {"cases": [{"features": CASE, "patient_id": "p"}] * 300}

    served.http.post("/v1/models/liver/predict/batch", json=batch)

    state = watch(served)
    assert (state["answers"], state["recent_cases"], state["alarms"]) == (300, 1, [])


def test_live_figures_come_from_confirmed_cases_that_were_not_trained_on(served):
    asked = send(served, 120, seed=1)
    ill = [(answer, truth) for answer, truth in asked if answer["prediction"] != "healthy"]
    confirm(served, ill + send(served, 3, seed=0)[2:])

    state = watch(served)

    classes = list(ill[0][0]["probabilities"])
    given = [list(answer["probabilities"].values()) for answer, _ in ill]
    expected = log_loss([truth for _, truth in ill], given, labels=classes)
    assert state["performance"]["metrics"]["log_loss"]["value"] == pytest.approx(expected)
    assert (state["performance"]["cases"], state["confirmed_in_training"]) == (len(ill), 1)
    shares = {each["name"]: each["confirmed_share"] for each in state["classes"]}
    assert shares["healthy"] == 0 < 0.9 < shares["cirrhosis"]
    assert state["days"][-1]["answers"] == state["answers"] == 123


def test_a_shadow_version_is_scored_on_the_served_versions_cases(served):
    served.train(seed=1, method="arc_x4")
    ok(served.http.post(f"{MODEL}/versions/2/shadow"))
    confirm(served, send(served, 60, seed=1))

    shadow = watch(served)["shadow"]

    assert (shadow["version"], shadow["cases"], shadow["refused"]) == (2, 60, 0)
    assert shadow["agreement"] > 0.7
    assert [each["name"] for each in shadow["comparison"]["entries"]] == ["version 1", "version 2"]
    assert {each["version"] for each in ok(served.http.get("/v1/admin/predictions"))} == {1}
    ok(served.http.delete(f"{MODEL}/shadow"))
    assert watch(served)["shadow"] is None


@any_backend
def test_a_damaged_shadow_is_an_alarm_and_hides_nothing_else(served, services):
    served.train(seed=1)
    ok(served.http.post(f"{MODEL}/versions/2/shadow"))
    ok(served.predict())
    with services.database.writing() as session:
        find_version(session, "liver", 2).digest = "0" * 64

    state = watch(served)

    assert (state["answers"], state["shadow"]) == (1, None)
    assert "version 2, cannot be run" in state["alarms"][0]

import json

import pytest

from tests.support.clinic import CASE, ok, table

OUTCOMES = "/v1/models/liver/outcomes"
EXTEND = "/v1/admin/models/liver/outcomes/dataset"


def attach(clinic, **order):
    return clinic.http.post(OUTCOMES, json=order)


def test_a_correction_keeps_the_history_of_the_whole_case(served):
    first = ok(served.predict(case_id="a"))["id"]
    latest = ok(served.predict(CASE | {"marker": 3}, case_id="a"))["id"]

    for diagnosis in (" Hepatitis", "hepatitis", "cirrhosis", None):
        history = ok(attach(served, case_id="a", diagnosis=diagnosis))

    assert [(each["diagnosis"], each["current"]) for each in history] == [
        ("hepatitis", False),
        ("cirrhosis", False),
        (None, True),
    ]
    assert {each["prediction_id"] for each in history} == {latest}
    assert ok(served.http.get(f"/v1/admin/predictions/{first}"))["outcomes"] == history


def test_an_outcome_that_could_go_astray_is_refused(served):
    served.train("kidney", promote=True)
    elsewhere = ok(served.predict(model="kidney"))["id"]
    answered = [ok(served.predict(case_id="a", patient_id=patient))["id"] for patient in "pq"]

    assert attach(served, prediction_id=elsewhere, diagnosis="healthy").status_code == 404
    assert attach(served, case_id="a", diagnosis="healthy").status_code == 409
    assert attach(served, prediction_id=answered[0], diagnosis="flu").status_code == 422
    assert attach(served, prediction_id=answered[0]).status_code == 422
    assert attach(served, diagnosis="healthy").status_code == 422


def test_a_file_is_stored_whole_or_not_at_all(served):
    for case in ("007", "7", "8"):
        served.predict(case_id=case)

    def send(content):
        return served.http.post(f"{OUTCOMES}/file", files={"file": content})

    good = b"Case_ID;Diagnosis\n007;healthy\n7;Cirrhosis\n8;\n"
    for last_row in (b"9;healthy", b"7;healthy", b"8;flu"):
        refused = send(good + last_row)
        assert (refused.status_code, refused.json()["row"]) == (422, 5)
    assert ok(send(good)) == {"recorded": 2, "unchanged": 0, "blank": 1}
    assert ok(send(good)) == {"recorded": 0, "unchanged": 2, "blank": 1}


def test_each_confirmed_case_joins_the_dataset_once_under_its_patient(served, services):
    for case, patient, marker in [
        ("a", "p", 1.0),
        ("a", "p", 1.1),
        ("b", "p", 2.0),
        ("c", None, 3),
    ]:
        served.predict(CASE | {"marker": marker}, case_id=case, patient_id=patient)
        attach(served, case_id=case, diagnosis="healthy")
    served.predict(CASE | {"marker": 2500}, case_id="wrong unit")
    attach(served, case_id="wrong unit", diagnosis="healthy")

    second = ok(served.http.post(EXTEND))

    assert (second["version"], second["rows"], second["classes"]["healthy"]) == (2, 93, 33)
    assert "confirmed_unfit" in [warning["code"] for warning in second["warnings"]]
    stored = services.datasets.load("liver")
    assert stored.X[-3:, 2].tolist() == [1.1, 2.0, 3]
    assert stored.groups[-3] == stored.groups[-2] != stored.groups[-1]
    assert served.http.post(EXTEND).status_code == 409

    attach(served, case_id="a", diagnosis="cirrhosis")
    attach(served, case_id="b", diagnosis=None)
    third = ok(served.http.post(EXTEND))
    assert third["classes"] == {"cirrhosis": 31, "healthy": 31, "hepatitis": 30}


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_case_that_the_table_already_has_is_not_added_again(served):
    served.predict(case_id="a", patient_id="p")
    attach(served, case_id="a", diagnosis="healthy")
    served.register(table() + b"\n61,female,2.5,38,healthy")

    assert "already" in json.dumps(served.http.post(EXTEND).json())
    assert len(ok(served.http.get("/v1/admin/datasets"))) == 2

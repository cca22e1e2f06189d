"""A case belongs to one model and one patient, whatever ids its callers reuse."""

import csv
import json

import pytest

from tests.records.trail import (
    EXTEND,
    OUTCOMES,
    ask,
    confirm,
    erase,
    named_table,
    record,
    search,
    watch,
)
from tests.support.clinic import CASE, ok

pytestmark = pytest.mark.parametrize("backend", ["sqlite"])
STRANGER = {"age": 30, "sex": "male", "marker": 1.0, "albumin": 44.0}


def diagnoses(clinic, answers):
    return [[each["diagnosis"] for each in record(clinic, id_)["outcomes"]] for id_ in answers]


@pytest.mark.parametrize("patients", [("p", "q"), (None, None), (None, "q")])
def test_a_case_id_that_is_reused_for_another_patient_is_another_case(served, services, patients):
    answers = [
        ok(served.predict(features, case_id="1", patient_id=patient))["id"]
        for features, patient in zip((CASE, STRANGER), patients, strict=True)
    ]

    for answer, diagnosis in zip(answers, ("cirrhosis", "healthy"), strict=True):
        ok(confirm(served, diagnosis, prediction_id=answer))

    assert diagnoses(served, answers) == [["cirrhosis"], ["healthy"]]
    sheet = served.http.get("/v1/admin/predictions/export?format=csv").content.decode("utf-8-sig")
    assert [row["outcome"] for row in csv.DictReader(sheet.splitlines())] == [
        "healthy",
        "cirrhosis",
    ]
    assert watch(served)["performance"]["cases"] == ok(served.http.post(EXTEND))["added"] == 2


def test_a_reused_case_id_is_settled_by_the_patient_or_by_who_asks(served):
    ward = served.new_key()["key"]
    ours, theirs = ask(served, case_id="1", patient_id="p"), ask(served, key=ward, case_id="1")
    other = ask(served, case_id="1", patient_id="q")

    assert confirm(served, case_id="1").status_code == 409
    assert confirm(served, prediction_id=ours, patient_id="q").status_code == 409
    ok(confirm(served, "hepatitis", key=ward, case_id="1"))
    file = b"case_id,patient_id,diagnosis\n1,p,healthy\n1, q ,cirrhosis"
    ok(served.http.post(f"{OUTCOMES}/file", files={"file": file}))

    assert diagnoses(served, [ours, theirs, other]) == [["healthy"], ["hepatitis"], ["cirrhosis"]]


def test_the_latest_answer_counts_for_each_version_that_answered(served, services):
    served.train(seed=1)
    typo = ask(served, 0.45, case_id="a")
    given = [ok(served.predict(CASE | {"marker": 4.5}, version=n, case_id="a")) for n in (1, 2)]

    ok(confirm(served, "cirrhosis", prediction_id=typo))

    for answer in given:
        [tally] = [
            each
            for each in watch(served, version=answer["version"])["harm"]["tallies"]
            if each["classes"] == ["cirrhosis"]
        ]
        assert (tally["cases"], tally["expected"]) == (1, answer["probabilities"]["cirrhosis"])
    ok(served.http.post(EXTEND))
    assert services.datasets.load("liver").X[90:, 2].tolist() == [4.5]


def test_erasure_spares_a_case_of_another_model_or_caller_with_the_same_id(served):
    served.train("kidney", promote=True)
    ask(served, case_id="17")
    ask(served, case_id="17", patient_id="p")
    ask(served, case_id=" 17")
    spared = [ask(served, case_id="17", model="kidney")]
    spared.append(ask(served, key=served.new_key()["key"], case_id="17"))
    spared += [ask(served, case_id="17", patient_id="q"), ask(served, case_id="17")]

    assert len(search(served, patient_id="p")) == erase(served, "p")["records"] == 3

    assert [each["id"] for each in search(served)] == spared[::-1]


@pytest.mark.parametrize("pattern", [{}, {"patient_pattern": r"^([^/]+)"}])
def test_a_patient_is_found_and_erased_however_the_id_came(clinic, pattern):
    table = named_table().replace(b"id-7x", "Jose\u0301 7".encode())
    clinic.register(table, patient="person", **pattern)
    clinic.train(promote=True)
    visit = "/2" if pattern else ""
    ok(clinic.predict(CASE | {"person": f"Jos\xe9 7{visit}"}))
    ok(clinic.predict(CASE | {"person": None}, patient_id=" Jos\xe9\xa07 "))
    ok(clinic.predict(CASE | {"person": f"Jos\xe9 7{visit}"}, patient_id="Jose\u0301 7"))
    ok(clinic.predict(CASE | {"person": "NA"}))
    assert clinic.predict(CASE | {"person": "a"}, patient_id="b").status_code == 422
    assert clinic.predict(CASE | {"person": ["a"]}).status_code == 422

    assert len(search(clinic, patient_id="Jose\u0301  7")) == 3
    assert clinic.http.get("/v1/admin/predictions?patient_id=%20").status_code == 422
    erased = erase(clinic, "Jos\xe9 7 ")
    assert (erased["records"], erased["still_held"][0]["rows"]) == (3, 2)


def test_a_case_keeps_its_patient_when_it_is_asked_again_without(served):
    ask(served, 2.0, case_id="a", patient_id="p")
    ask(served, 2.1, case_id="a")
    ok(confirm(served, case_id="a"))
    extended = ok(served.http.post(EXTEND))

    [holder] = erase(served, "p")["still_held"]

    assert (holder["version"], holder["rows"]) == (2, 1)
    assert "patients" not in extended
    served.train()
    summary = ok(served.http.get("/v1/models/liver/versions/2/report"))["summary"]
    assert "91 rows" in summary[0]
    assert "91 patients" not in " ".join(summary)


def test_a_training_patient_is_left_out_of_the_live_figures(clinic):
    clinic.register(named_table(), patient="person")
    clinic.train(promote=True)
    for patient in ("id-1x", " id-2x", "new"):
        ok(confirm(clinic, prediction_id=ask(clinic, patient_id=patient)))

    state = watch(clinic)

    assert (state["confirmed_in_training"], state["performance"]["cases"]) == (2, 1)


def test_no_case_carries_over_to_a_model_that_reuses_a_retired_name(served):
    old = ask(served, 1.0, case_id="a", patient_id="p")
    ok(confirm(served, "cirrhosis", case_id="a"))
    assert served.http.delete("/v1/admin/models/liver").is_success
    served.train(promote=True)

    assert confirm(served, case_id="a").status_code == 404
    assert confirm(served, prediction_id=old).status_code == 404
    new = ask(served, 1.0, case_id="a", patient_id="p")
    assert diagnoses(served, [old, new]) == [["cirrhosis"], []]
    assert served.http.post(EXTEND).status_code == 409
    assert erase(served, "p")["records"] == 2


def test_a_scored_file_reports_what_was_passed_over(served):
    file = b"age,sex,marker,albumin,ward\n61,female,2.5,38,east"

    response = served.http.post("/v1/models/liver/predict/file", files={"file": file})

    [warning] = json.loads(response.headers["x-warnings"])
    assert warning["code"] == "unused_columns"
    assert "ward" in warning["message"]

"""Who saw what is recorded, and an outcome's reply discloses nothing."""

import json

import pytest

from tests.records.trail import OUTCOMES, ask, confirm, record, search
from tests.support.clinic import bearer, ok


def test_reading_searching_and_exporting_are_recorded_without_the_patient(served):
    first = ask(served, patient_id="secret-id")
    ask(served)
    export = "/v1/admin/predictions/export"

    record(served, first)
    search(served, patient_id="secret-id", model="liver")
    assert ok(served.http.get("/v1/admin/predictions/count")) == {"records": 2}
    served.http.get(export, params={"patient_id": "secret-id"})
    served.http.get(export)

    actions = ok(served.http.get("/v1/admin/actions?limit=4"))[::-1]
    assert [(each["action"], each["details"]) for each in actions] == [
        ("audit.read", {"records": 1, "record": first}),
        ("audit.search", {"records": 1, "filters": ["model", "patient_id"]}),
        ("audit.export", {"records": 1, "filters": ["patient_id"]}),
        ("audit.export", {"records": 2, "filters": []}),
    ]
    assert all(each["actor"].startswith("admin") for each in actions)
    assert "secret-id" not in json.dumps(actions)
    assert ok(served.http.get("/v1/admin/actions?action=audit.read")) == actions[:1]


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_guessed_case_id_neither_shows_nor_withdraws_anothers_diagnosis(served):
    ward, guesser = (served.new_key()["key"] for _ in range(2))
    answers = {case: ask(served, key=ward, case_id=case) for case in "abcd"}
    for case, diagnosis in zip("abcd", ["cirrhosis", "healthy"] * 2, strict=True):
        ok(confirm(served, diagnosis, key=ward, case_id=case))

    withdrawn = confirm(served, None, key=guesser, case_id="a")

    assert withdrawn.status_code == 403
    assert "cirrhosis" not in withdrawn.text
    assert record(served, answers["a"])["outcomes"][-1]["current"]
    # A right guess and a wrong one get the same reply.
    for case in "ab":
        assert confirm(served, key=guesser, case_id=case, replaces="healthy").status_code == 409
        [own] = ok(confirm(served, key=guesser, case_id=case))
        assert (own["diagnosis"], own["current"]) == ("healthy", True)
    file = {"file": b"case_id,diagnosis\nc,healthy\nd,healthy"}
    tally = ok(served.http.post(f"{OUTCOMES}/file", files=file, headers=bearer(guesser)))
    assert (tally["recorded"], tally["unchanged"]) == (2, 0)
    assert [each["diagnosis"] for each in ok(confirm(served, None, case_id="a"))] == [None]


@pytest.mark.parametrize("backend", ["sqlite"])
def test_an_outcome_can_name_the_diagnosis_that_it_replaces(served):
    ask(served, case_id="a")

    ok(confirm(served, "healthy", case_id="a", replaces=None))

    assert confirm(served, "cirrhosis", case_id="a", replaces=None).status_code == 409
    ok(confirm(served, "cirrhosis", case_id="a", replaces="healthy"))

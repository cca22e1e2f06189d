"""Small requests do little work."""

import gzip

import pytest

from concilium.services.access.actors import Actor
from concilium.services.access.patience import Abandoned, client_has_gone
from concilium.services.answering.predictions import CASES_A_COMMIT
from concilium.tables import identity
from tests.records.trail import OUTCOMES, search
from tests.support.clinic import CASE, ok

pytestmark = pytest.mark.parametrize("backend", ["sqlite"])


@pytest.mark.parametrize("named_by", ["case_id", "prediction_id"])
def test_the_answers_under_one_case_id_are_read_once(served, monkeypatch, named_by):
    cases = [{"features": CASE, "case_id": "a"}] * 450
    answers = ok(served.http.post("/v1/models/liver/predict/batch", json={"cases": cases}))
    ids = [each["id" if named_by == "prediction_id" else "case_id"] for each in answers["results"]]
    file = "\n".join([f"{named_by},diagnosis", *(f"{id_},healthy" for id_ in ids)]).encode()
    read, tell_apart = [], identity.cases
    monkeypatch.setattr(identity, "cases", lambda some: read.extend(some) or tell_apart(some))

    assert ok(served.http.post(f"{OUTCOMES}/file", files={"file": file}))["recorded"] == 1
    exported = served.http.get("/v1/admin/predictions/export?format=csv").text

    assert exported.count(",healthy,\r\n") == 450
    assert len(read) == 2 * 450


def test_a_small_file_cannot_fill_the_trail(served):
    file = gzip.compress(b"age,sex,marker,albumin\n" + b"61,female,2.5,38\n" * 200_000)

    refused = served.http.post("/v1/models/liver/predict/file", files={"file": file})

    assert (refused.status_code, search(served)) == (413, [])
    assert "rows at a time" in refused.json()["detail"]


@pytest.mark.parametrize(("slow", "answered"), [({}, CASES_A_COMMIT), ({"explain": True}, 0)])
def test_a_batch_stops_once_its_client_has_gone(served, services, slow, answered):
    requests = [{"features": CASE, **slow}] * 500
    caller, loaded = Actor("key", "", "test", "predict"), services.artifacts.load("liver")
    before = client_has_gone.set(lambda: True)

    with pytest.raises(Abandoned):
        list(services.predictions.answer_each(loaded, caller, requests))

    client_has_gone.reset(before)
    assert len(search(served)) == answered

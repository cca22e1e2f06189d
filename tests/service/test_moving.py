import csv
import json

import pytest

from concilium.services.records import audit
from tests.support.clinic import CASE, ok, table

EXPORT = "/v1/admin/models/liver/versions/{}/export"


def bring_in(clinic, content):
    return clinic.http.post("/v1/admin/models/visitor/import/file", files={"file": content})


def test_an_imported_version_answers_and_reports_as_it_did_at_home(served):
    served.http.put("/v1/admin/models/liver/card", json={"intended_use": "Triage"})
    expected, report = (
        ok(served.predict()),
        ok(served.http.get("/v1/models/liver/versions/1/report")),
    )
    exported = served.http.get(EXPORT.format(1)).content
    served.http.delete("/v1/admin/models/liver")
    assert served.http.delete("/v1/admin/datasets/liver").status_code == 204

    assert ok(bring_in(served, exported))["version"] == 1

    assert served.predict(model="visitor").status_code == 404
    ok(served.promote(1, "visitor"))
    answer = ok(served.predict(model="visitor"))
    assert all(answer[part] == expected[part] for part in ("probabilities", "members"))
    assert ok(served.http.get("/v1/models/visitor/versions/1/report")) == report
    assert "Triage" in served.http.get("/v1/models/visitor/versions/1/report.html").text
    assert ok(served.http.get("/v1/admin/models/visitor/monitoring"))["recent_cases"] == 1
    assert served.http.post("/v1/admin/models/visitor/retrain").status_code == 409
    served.register(table(seed=1), name="local")
    path = "/v1/admin/models/visitor/versions/1/validate"
    assert served.finish(ok(served.http.post(path, json={"dataset": "local"})))["error"] is None


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_damaged_export_is_refused(served):
    package = ok(served.http.get(EXPORT.format(1)))
    altered = package["artifact"][:-40] + package["artifact"][-40:-8].swapcase() + "AAAAAAAA"

    for damage in ({"artifact": altered}, {"format": 3}, {"report": {}}):
        assert bring_in(served, json.dumps(package | damage).encode()).status_code == 422
    assert len(ok(served.http.get("/v1/models"))) == 1


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_version_that_holds_patient_rows_exports_only_when_forced(served):
    served.train(params={"n_members": 3, "member": "knn"})

    assert served.http.get(EXPORT.format(2)).status_code == 409
    assert served.http.get(EXPORT.format(2) + "?force=true").status_code == 200


def test_the_audit_trail_exports_whole(served, monkeypatch):
    monkeypatch.setattr(audit, "RECORDS_A_READ", 2)
    answers = [ok(served.predict(case_id=case)) for case in ("é", "b", "c", "=1+1", "e")]

    lines = served.http.get("/v1/admin/predictions/export").text.splitlines()
    sheet = served.http.get("/v1/admin/predictions/export?format=csv").content.decode("utf-8-sig")

    assert [json.loads(line)["answer"] for line in reversed(lines)] == answers
    rows = list(csv.DictReader(sheet.splitlines()))
    assert [row["case_id"] for row in rows] == ["e", "'=1+1", "c", "b", "é"]
    assert json.loads(rows[0]["features"]) == CASE

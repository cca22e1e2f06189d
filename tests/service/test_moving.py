import csv
import json
from datetime import timedelta
from pathlib import Path

import pytest
import sqlalchemy as sa

from concilium.services.records import audit
from concilium.storage.rows.base import first_id_at, now
from concilium.storage.rows.records import PredictionRow
from tests.support.clinic import CASE, ok, table

EXPORT = "/v1/admin/models/liver/versions/{}/export"


def bring_in(clinic, content):
    return clinic.http.post("/v1/admin/models/visitor/import/file", files={"file": content})


def database_bytes(services):
    """The files of the database's tables and indexes, and for SQLite its log too."""
    if services.database.is_sqlite:
        files = services.settings.home.glob("concilium.db*")
    else:
        with services.database.reading() as session:
            session.execute(sa.text("CHECKPOINT"))
            data = session.scalar(sa.text("SHOW data_directory"))
            table_file = session.scalar(sa.text("SELECT pg_relation_filepath('predictions')"))
        files = Path(data, table_file).parent.iterdir()
    return b"".join(file.read_bytes() for file in files)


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


def test_erasure_leaves_nothing_in_the_files_and_lists_who_still_holds_the_patient(
    served, services
):
    lines = table().decode().splitlines()
    named = ["person," + lines[0], *(f"id-{n % 45}x,{line}" for n, line in enumerate(lines[1:]))]
    served.register("\n".join(named).encode(), name="named", patient="person")
    served.train(dataset="named")
    secret = CASE | {"marker": 1.23456789}
    cases = [{"features": CASE, "patient_id": f"other-{n}"} for n in range(200)]
    cases[::20] = [{"features": secret, "patient_id": "id-7x", "case_id": "visit-4711"}] * 10
    cases.append({"features": secret, "case_id": "visit-4711"})
    served.http.post("/v1/models/liver/predict/batch", json={"cases": cases})
    served.http.post(
        "/v1/models/liver/outcomes", json={"case_id": "visit-4711", "diagnosis": "healthy"}
    )
    traces = (b"1.23456789", b"visit-4711", b"id-7x")
    assert all(trace in database_bytes(services) for trace in traces)

    erased = ok(served.http.post("/v1/admin/erasures", json={"patient_ids": ["id-7x"]}))

    assert erased["records"] == 11
    [holder] = erased["still_held"]
    assert (holder["dataset"], holder["rows"], holder["versions"][0]["version"]) == ("named", 2, 2)
    assert [each["dataset"] for each in erased["unsearchable"]] == ["liver"]
    assert not any(trace in database_bytes(services) for trace in traces)
    assert len(ok(served.http.get("/v1/admin/predictions?limit=1000"))) == 190


def test_retention_removes_only_older_records(served, services):
    old, kept = (ok(served.predict(case_id=case))["id"] for case in ("visit-4711", "b"))
    backdated = first_id_at(now() - timedelta(days=32)) + old[16:]
    with services.database.appending() as connection:
        connection.execute(sa.update(PredictionRow).filter_by(id=old).values(id=backdated))

    assert ok(served.http.post("/v1/admin/retention", json={"days": 30})) == {"records": 1}

    assert [each["id"] for each in ok(served.http.get("/v1/admin/predictions"))] == [kept]
    assert b"visit-4711" not in database_bytes(services)

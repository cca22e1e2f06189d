"""Versions that are imported, restated and recalibrated, and the evidence that goes with them."""

import pytest

from concilium.services.jobs import execution, stored_version
from tests.support.clinic import bearer, ok, table

MODEL = "/v1/admin/models/liver"
SHARES = {"healthy": 0.9, "hepatitis": 0.05, "cirrhosis": 0.05}
on_sqlite = pytest.mark.parametrize("backend", ["sqlite"])


def mostly_healthy(seed=1):
    """A tenth of the ill, where the training table has as many of each class."""
    header, *lines = table(600, seed).splitlines()
    kept = (line for n, line in enumerate(lines) if n % 3 == 0 or n % 30 < 3)
    return b"\n".join([header, *kept])


@pytest.fixture
def second_site(served):
    """Has `visitor` from an export, a table of its own, and nothing of the first site's."""
    served.copy(1)
    served.http.delete(MODEL)
    served.http.delete("/v1/admin/datasets/liver")
    served.register(mostly_healthy(), name="local")
    return served


@on_sqlite
def test_restating_fits_nothing(served, monkeypatch):
    monkeypatch.delattr(execution, "train")
    monkeypatch.delattr(stored_version, "cross_validate")

    served.run("versions/1/prevalence", prevalence=SHARES)
    served.run("versions/2/prevalence", prevalence=dict.fromkeys(SHARES, 1 / 3))

    assert served.report(2)["design"]["prevalence"] == pytest.approx(SHARES)
    losses = [served.version(n)["metrics"]["log_loss"]["value"] for n in (1, 2, 3)]
    assert losses[1] != losses[0] == pytest.approx(losses[2], abs=1e-4)
    assert "provenance" not in ok(served.predict())
    assert ok(served.predict(version=2))["provenance"] == ["restated"]


def test_an_imported_version_is_restated_and_its_report_owns_up(second_site):
    job = second_site.run("versions/1/prevalence", "visitor", prevalence=SHARES)

    assert (job["purpose"], job["source"], job["dataset"]) == ("restate", 1, None)
    before, after = (ok(second_site.predict(model="visitor", version=n)) for n in (1, 2))
    assert after["members"] == before["members"]
    assert after["probabilities"]["healthy"] > before["probabilities"]["healthy"]
    assert after["provenance"] == ["imported", "restated"]
    assert second_site.report(2, "visitor")["warnings"][0]["code"] == "not_restated"


def test_an_imported_version_is_recalibrated_and_has_then_seen_those_rows(second_site):
    clinic, visitor = second_site, "/v1/admin/models/visitor"
    clinic.run("versions/1/validate", "visitor", dataset="local")

    job = clinic.run("versions/1/recalibrate", "visitor", dataset="local", promote=True)

    first, made = clinic.version(1, "visitor"), clinic.version(job["version"], "visitor")
    assert (made["served"], made["provenance"]) == (True, ["imported", "recalibrated"])
    assert (made["changes"][-1]["dataset"], made["validations"]) == ("local", [])
    assert made["trained_at"] == first["trained_at"]
    as_imported = first["validations"][0]["metrics"]["log_loss"]["value"]
    assert made["metrics"]["log_loss"]["value"] < 0.8 * as_imported
    assert (
        "Recalibrated on local" in clinic.http.get("/v1/models/visitor/versions/2/report.html").text
    )
    again = ok(clinic.http.post(f"{visitor}/versions/2/validate", json={"dataset": "local"}))
    assert "none can test it" in clinic.finish(again)["error"]
    assert clinic.http.delete("/v1/admin/datasets/local").status_code == 409
    clinic.run("versions/2/prevalence", "visitor", prevalence=SHARES)
    assert clinic.report(3, "visitor")["design"]["prevalence"] == pytest.approx(SHARES)


@on_sqlite
def test_confirmed_cases_become_a_dataset_that_an_erasure_finds(served):
    path = f"{MODEL}/versions/1/recalibrate"
    assert served.http.post(path, json={"confirmed_cases": True}).status_code == 409
    for body in ({}, {"confirmed_cases": True, "dataset": "liver"}):
        assert served.http.post(path, json=body).status_code == 422
    header, *lines = table(45, seed=2).splitlines()
    numbered = (b"%d,p%d,%s" % (n, n, line) for n, line in enumerate(lines))
    files = {"file": b"\n".join([b"case_id,patient_id," + header, *numbered])}
    ok(served.http.post("/v1/models/liver/predict/file?format=json", files=files))
    assert ok(served.http.post("/v1/models/liver/outcomes/file", files=files))["recorded"] == 45

    jobs = [served.run("versions/1/recalibrate", confirmed_cases=True) for _ in range(2)]

    assert {(job["dataset"], job["dataset_version"]) for job in jobs} == {("liver-confirmed", 1)}
    assert served.report(2)["design"]["rows"] == 45
    erased = ok(served.http.post("/v1/admin/erasures", json={"patient_ids": ["p7"]}))
    [holder] = erased["still_held"]
    assert (holder["dataset"], [v["version"] for v in holder["versions"]]) == (
        "liver-confirmed",
        [2, 3],
    )
    served.register(name="liver-confirmed")
    assert "registered table" in served.http.post(path, json={"confirmed_cases": True}).text


@on_sqlite
def test_a_retraining_is_judged_on_the_local_rows_of_a_recalibrated_version(served):
    local = ok(served.register(mostly_healthy(), name="local"))
    served.run("versions/1/recalibrate", dataset="local", promote=True)

    job = served.run("retrain", promote=True)

    [panel] = served.version(job["version"])["gate"]["panels"]
    assert panel["rows"] == local["rows"]
    assert job["note"].startswith("Not promoted. Worse on")


@on_sqlite
def test_no_version_is_made_from_one_that_was_deleted_meanwhile(served, services, monkeypatch):
    def while_deleted(*arguments):
        services.versions.delete("liver", 2, "test")
        return restate(*arguments)

    restate = execution.restate
    monkeypatch.setattr(execution, "restate", while_deleted)
    served.copy(1, to="liver")

    job = ok(served.http.post(f"{MODEL}/versions/2/prevalence", json={"prevalence": SHARES}))

    assert "no version 2" in served.finish(job)["error"]


def test_validations_and_the_trainers_name_travel_and_any_reader_sees_them(served):
    served.register(table(60, seed=1), name="elsewhere")
    *_, job = (served.run("versions/1/validate", dataset="elsewhere") for _ in range(2))
    home = served.version(1)
    served.http.headers.update(bearer(served.new_key("admin")["key"]))
    served.copy(1)
    served.http.headers.update(bearer(served.new_key(models=["visitor"])["key"]))

    away, path = served.version(1, "visitor"), "/v1/models/visitor/versions/1"

    assert [each["job"] for each in home["validations"]] == [job["id"]]
    assert away["validations"] == served.report(1, "visitor")["validations"] == home["validations"]
    assert away["trained_by"] == home["created_by"] != away["created_by"]
    assert away["trained_at"] == home["trained_at"]
    page = served.http.get(f"{path}/report.html").text
    assert all(words in page for words in ("elsewhere", "Imported from liver", home["created_by"]))
    assert ok(served.http.get(f"{path}/validations/{job['id']}"))["design"]["rows"] == 60
    assert served.http.get(f"{path}/validations/{job['id']}/report.html").status_code == 200
    assert served.http.get(f"{path}/validations/other").status_code == 404


@on_sqlite
def test_an_imported_version_is_not_tested_on_its_training_table(served):
    served.copy(1)

    job = served.http.post(
        "/v1/admin/models/visitor/versions/1/validate", json={"dataset": "liver"}
    )

    assert "training set" in served.finish(ok(job))["error"]

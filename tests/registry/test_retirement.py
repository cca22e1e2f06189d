import pytest
import sqlalchemy as sa

from concilium.services.jobs.execution import execute
from concilium.storage.rows.registry import BlobPartRow, DatasetRow, ValidationRow, VersionRow
from tests.support.clinic import ok, table

MODEL = "/v1/admin/models/liver"
on_sqlite = pytest.mark.parametrize("backend", ["sqlite"])


def test_a_model_retired_while_its_jobs_run_stays_retired(served, services):
    running, queued = ok(served.submit(promote=True)), ok(served.http.post(f"{MODEL}/retrain"))
    services.attempts.start(running["id"])

    served.http.delete(MODEL)
    execute(services, running["id"])

    for job in (running, queued):
        assert (served.finish(job)["status"], served.job(job)["error"]) == (
            "cancelled",
            "The model was retired.",
        )
    assert served.predict().status_code == 404
    assert ok(served.http.get("/v1/models/liver/versions")) == []


def test_nothing_carries_over_to_the_next_model_of_that_name(served):
    served.bind()
    ok(served.http.put(f"{MODEL}/card", json={"intended_use": "Triage"}))
    ok(served.http.post(f"{MODEL}/versions/1/shadow"))
    served.copy(1)
    only, both = (
        served.new_key(models=names)["key"] for names in (["liver"], ["liver", "visitor"])
    )
    answer = ok(served.predict(case_id="17"))
    outcome = {"case_id": "17", "diagnosis": "healthy"}
    ok(served.http.post("/v1/models/liver/outcomes", json=outcome))

    served.http.delete(MODEL)
    job = served.train(promote=True)

    assert (job["version"], job["note"]) == (2, "Promoted.")
    assert not any(ok(served.http.get(f"{MODEL}/card")).values())
    assert served.http.get(f"{MODEL}/bindings").status_code == 404
    state = ok(served.http.get(MODEL))
    assert (state["previous_version"], state["shadow_version"]) == (None, None)
    assert [served.predict(key=key).status_code for key in (only, both)] == [401, 403]
    assert ok(served.predict(model="visitor", version=1, key=both))
    assert ok(served.http.get("/v1/admin/jobs?model=liver")) == [job]
    assert served.http.post(f"{MODEL}/outcomes/dataset").status_code == 409
    assert served.http.post("/v1/models/liver/outcomes", json=outcome).status_code == 404
    again = ok(served.predict(case_id="17"))
    records = [
        ok(served.http.get(f"/v1/admin/predictions/{each['id']}")) for each in (answer, again)
    ]
    assert [len(record["outcomes"]) for record in records] == [1, 0]


def test_a_deleted_version_and_dataset_keep_no_value_of_a_patient(clinic, services):
    clinic.register(table() + b"\n50,male,9.87654321,40,cirrhosis")
    clinic.register(table(seed=1), name="local")
    clinic.train()
    clinic.run("versions/1/validate", dataset="local")

    def stored():
        with services.database.reading() as session:
            tables = (row.__table__ for row in (VersionRow, DatasetRow, ValidationRow, BlobPartRow))
            return [list(map(tuple, session.execute(sa.select(each)))) for each in tables]

    assert "9.87654321" in str(stored()[0])
    for path in (f"{MODEL}/versions/1", "/v1/admin/datasets/liver", "/v1/admin/datasets/local"):
        assert clinic.http.delete(path).status_code == 204

    assert "9.8765" not in str(stored())
    assert stored()[2:] == [[], []]
    assert services.files.digests() == set()


@on_sqlite
def test_a_host_drops_its_copy_of_a_deleted_version_and_nothing_else(served, services):
    [digest] = services.files.digests()
    artifact = services.files.read(digest)
    services.files.write(b"another installation's")
    served.copy(1)
    served.http.delete(MODEL)
    assert digest in services.files.digests()  # The copy under the other name needs it.
    served.http.delete("/v1/admin/models/visitor")
    services.files.write(artifact)

    services.artifacts.tidy()

    assert [services.files.read(each) for each in services.files.digests()] == [
        b"another installation's"
    ]

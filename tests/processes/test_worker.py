import pytest

from tests.support.clinic import eventually, ok, table
from tests.support.servers import all_ended

ENDLESS = {"params": {"n_members": 1000, "member": "mlp"}}


@pytest.fixture
def remote(site):
    clinic = site.clinic(site.serve(), site.admin_key())
    clinic.register(table(rows=300))
    return clinic


def test_a_killed_workers_job_is_finished_by_another(site, remote):
    doomed = site.start("worker")
    job = ok(remote.submit(params={"n_members": 100}))
    eventually(lambda: remote.job(job)["stage"])
    processes = doomed.descendants()

    doomed.kill()

    eventually(lambda: all_ended(processes), seconds=10)
    assert remote.job(job)["status"] == "running"
    site.start("worker", CONCILIUM_WORKER_SILENCE_SECONDS="1")
    assert remote.finish(job)["status"] == "succeeded"
    assert len(ok(remote.http.get("/v1/models/liver/versions"))) == 1


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_fit_is_stopped_by_a_cancel_a_shutdown_and_the_time_limit(site, remote):
    worker = site.start("worker")
    cancelled, interrupted = ok(remote.submit(**ENDLESS)), ok(remote.submit(**ENDLESS))
    eventually(lambda: remote.job(cancelled)["status"] == "running")

    remote.http.post(f"/v1/admin/jobs/{cancelled['id']}/cancel")
    eventually(lambda: remote.job(interrupted)["status"] == "running", seconds=30)

    worker.terminate()
    assert worker.wait(30) == 0
    assert remote.job(interrupted)["status"] == "queued"

    site.start("worker", CONCILIUM_JOB_SECONDS="0.5")
    assert "time limit" in remote.finish(interrupted)["error"]
    assert ok(remote.http.get("/v1/models")) == []

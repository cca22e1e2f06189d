import builtins

import pytest

from concilium.services.jobs import execution
from concilium.services.jobs.execution import execute
from concilium.storage.database import Outage
from tests.support.clinic import ok


def test_a_bad_order_is_refused_before_it_is_queued(clinic):
    clinic.register()
    refusals = [
        (clinic.submit(dataset="kidney"), 404, "dataset"),
        (clinic.submit(method="magic"), 422, "method"),
        (clinic.submit(params={"n_members": 0}), 422, "params.n_members"),
        (clinic.submit(params={"n_trees": 5}), 422, "params.n_trees"),
        (clinic.submit(params={"member": "knn", "max_depth": 2}), 422, "params.max_depth"),
        (clinic.submit(features=["ward"]), 422, "features"),
        (clinic.submit(validation="site"), 422, "validation"),
        (clinic.submit(promot=True), 422, "promot"),
        (clinic.submit(subgroups=["ward"]), 422, "subgroups"),
        (clinic.submit("Liver"), 422, "name"),
    ]

    for response, status, field in refusals:
        assert (response.status_code, response.json()["field"]) == (status, field)
    assert ok(clinic.http.get("/v1/admin/jobs")) == []


def test_a_job_cancelled_in_the_middle_stores_nothing(clinic, services):
    clinic.register()
    job = ok(clinic.submit(promote=True))
    services.attempts.start(job["id"])

    assert ok(clinic.http.post(f"/v1/admin/jobs/{job['id']}/cancel"))["status"] == "cancelled"
    execute(services, job["id"])

    assert (clinic.job(job)["status"], clinic.job(job)["error"]) == ("cancelled", None)
    assert ok(clinic.http.get("/v1/models")) == []


def test_a_job_that_runs_twice_stores_one_version(clinic, services):
    clinic.register()
    job = clinic.train()

    execute(services, job["id"])

    assert clinic.job(job) == job
    assert len(ok(clinic.http.get("/v1/models/liver/versions"))) == 1
    assert clinic.http.post(f"/v1/admin/jobs/{job['id']}/cancel").status_code == 409


def test_only_attempts_that_died_count_against_a_job(clinic, services):
    clinic.register()
    job = ok(clinic.submit())
    for _ in range(5):
        assert services.attempts.start(job["id"])
        services.attempts.hand_back(job["id"])

    started = [services.attempts.start(job["id"]) for _ in range(4)]

    assert started == [True, True, True, False]
    assert "died 3 times" in clinic.job(job)["error"]


def test_a_librarys_error_text_stays_out_of_the_job(clinic, monkeypatch):
    def fail(*_, **__):
        raise ValueError("could not convert 4711.25")

    monkeypatch.setattr(execution, "train", fail)
    clinic.register()

    job = clinic.finish(ok(clinic.submit()))

    assert job["status"] == "failed"
    assert "ValueError" in job["error"]
    assert "4711" not in job["error"]


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_missing_system_library_fails_the_job_with_the_advice(clinic, monkeypatch):
    def without_libgomp(name, *rest, **more):
        if name == "lightgbm":
            raise OSError("libgomp.so.1: cannot open shared object file")
        return real_import(name, *rest, **more)

    real_import = builtins.__import__
    monkeypatch.setattr(builtins, "__import__", without_libgomp)
    clinic.register()

    job = clinic.finish(ok(clinic.submit(method="auto", params={})))

    assert job["status"] == "failed"
    assert "libgomp1" in job["error"]


@pytest.mark.parametrize("backend", ["sqlite"])
def test_an_outage_of_the_database_leaves_the_job_to_be_tried_again(clinic, services, monkeypatch):
    def away(*_):
        raise Outage("away")

    clinic.register()
    job = ok(clinic.submit())
    monkeypatch.setattr(services.datasets, "load", away)

    with pytest.raises(Outage):
        clinic.finish(job)

    assert clinic.job(job)["status"] == "running"

import time
from collections import Counter

import sqlalchemy as sa

from concilium.storage.rows.records import PredictionRow
from tests.support.callers import Callers
from tests.support.clinic import eventually, ok, table
from tests.support.postgres import free_port
from tests.support.servers import Site, all_ended

WATCHFUL = {"CONCILIUM_WORKER_SILENCE_SECONDS": "2"}


def kill(worker):
    processes = worker.descendants()
    worker.kill()
    # A child that is still importing notices only afterwards, and runs at low priority.
    eventually(lambda: all_ended(processes), seconds=60)


def test_every_answer_has_its_record_after_20_kills(site, open_site):
    port = ("--port", str(free_port()))
    server, clinic = open_site(site, *port)

    with Callers(clinic.predict, count=8) as callers:
        for _ in range(20):
            callers.wait_for_answers(100)
            server.kill()
            server.wait()
            server = site.serve(*port)

    with site.database() as database, database.reading() as session:
        recorded = set(session.scalars(sa.select(PredictionRow.id)))
    assert len(callers.answers) >= 2000
    assert {answer["id"] for answer in callers.answers} <= recorded


def test_a_worker_killed_at_any_stage_leaves_one_version(site):
    clinic = site.clinic(site.serve(), site.admin_key())
    clinic.register(table(rows=6000))
    worker = site.start("worker", **WATCHFUL)
    stages = [
        lambda job: job["status"] == "running",
        lambda job: job["progress"] > 0.3,
        lambda job: job["progress"] >= 0.9,
        lambda job: job["progress"] >= 0.95,
        lambda job: job["status"] == "succeeded",
    ]

    for number, reached in enumerate(stages, 1):
        job = ok(clinic.submit(params={"n_members": 30}))
        while not reached(clinic.job(job)):
            time.sleep(0.005)
        if reached is stages[3]:
            with site.database() as database, database.writing():
                time.sleep(1)  # It is now waiting for this lock, to publish.
                kill(worker)
        else:
            kill(worker)
        worker = site.start("worker", **WATCHFUL)

        assert clinic.finish(job)["version"] == number
    assert len(ok(clinic.http.get("/v1/models/liver/versions"))) == len(stages)


def test_a_job_that_keeps_killing_its_worker_fails_with_a_reason(site):
    clinic = site.clinic(site.serve(), site.admin_key())
    clinic.register(table(rows=300))
    job = ok(clinic.submit(params={"n_members": 1000, "member": "mlp"}))

    for _ in range(3):
        worker = site.start("worker", **WATCHFUL)
        worker.wait_for("job started")
        kill(worker)
    site.start("worker", **WATCHFUL)

    assert "died 3 times" in clinic.finish(job)["error"]
    assert clinic.train()["version"] == 1


def test_two_hosts_and_two_workers_run_30_jobs_once_each(postgres, tmp_path_factory):
    url = postgres.url(postgres.create_database())
    homes = [tmp_path_factory.mktemp("host") for _ in range(2)]
    with Site(homes[0], url) as first, Site(homes[1], url) as second:
        key = first.admin_key()
        clinics = [site.clinic(site.serve(), key) for site in (first, second)]
        workers = [site.start("worker") for site in (first, second)]
        clinics[0].register()

        jobs = [ok(clinics[seed % 2].submit(seed=seed)) for seed in range(30)]

        assert sorted(clinics[0].finish(job)["version"] for job in jobs) == list(range(1, 31))
        started = [[event["job"] for event in each.events("job started")] for each in workers]
        assert Counter(started[0] + started[1]) == {job["id"]: 1 for job in jobs}
        assert all(started)
        for version in range(1, 31):
            here, there = (ok(clinic.predict(version=version)) for clinic in clinics)
            assert here["members"] == there["members"]

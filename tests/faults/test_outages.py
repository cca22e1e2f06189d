import os
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest
import sqlalchemy as sa

from concilium.storage.database import FROZEN_SECONDS, LOG_BYTES
from tests.support.callers import Callers
from tests.support.clinic import eventually, ok, table
from tests.support.postgres import PGBOUNCER, Postgres, find_programs
from tests.support.servers import Site


def gist(answer):
    return answer["version"], answer["probabilities"], answer["members"]


def assert_right_or_unavailable(callers, expected):
    assert all(gist(answer) == expected for answer in callers.answers)
    assert {(each.status_code, each.headers["retry-after"]) for each in callers.failures} == {
        (503, "2")
    }


def test_100_promotions_and_rollbacks_fail_no_request(site, open_site):
    _, clinic = open_site(site, "--processes", "2")
    site.start("worker")
    clinic.train(seed=1, method="arc_x4")
    expected = {number: gist(ok(clinic.predict(version=number))) for number in (1, 2)}

    with Callers(clinic.predict) as callers:
        for _ in range(100):
            ok(clinic.promote(2))
            callers.wait_for_answers(10)
            ok(clinic.http.post("/v1/admin/models/liver/rollback"))
            callers.wait_for_answers(10)

    assert callers.failures == []
    assert {answer["version"] for answer in callers.answers} == {1, 2}
    assert all(gist(answer) == expected[answer["version"]] for answer in callers.answers)


def test_answers_and_a_job_survive_a_restart_of_postgresql(postgres, tmp_path, open_site):
    with Site(tmp_path, postgres.url(postgres.create_database())) as site:
        _, clinic = open_site(site)
        site.start("worker")
        clinic.register(table(rows=3000))
        expected, job = gist(ok(clinic.predict())), ok(clinic.submit(params={"n_members": 50}))
        eventually(lambda: clinic.job(job)["stage"])

        with Callers(clinic.predict) as callers:
            callers.wait_for_answers()
            postgres.stop()
            eventually(lambda: len(callers.failures) > 400)
            assert clinic.http.get("/readyz").status_code == 503
            assert clinic.http.get("/healthz").status_code == 200
            postgres.start()
            callers.wait_for_answers()

        assert_right_or_unavailable(callers, expected)
        assert clinic.finish(job)["version"] == 2
        assert clinic.train()["version"] == 3


def timed(call):
    start = time.monotonic()
    return call().status_code, time.monotonic() - start


def test_a_silent_postgresql_gives_503_in_seconds_and_fails_readiness(
    postgres, tmp_path, open_site
):
    with Site(tmp_path, postgres.url(postgres.create_database())) as site:
        _, clinic = open_site(site)
        expected = gist(ok(clinic.predict()))

        with postgres.frozen():
            outcomes = [timed(clinic.predict), timed(lambda: clinic.http.get("/readyz"))]
            assert clinic.http.get("/healthz").status_code == 200

        assert [(status, seconds < 20) for status, seconds in outcomes] == [(503, True)] * 2
        assert gist(ok(clinic.predict())) == expected

        # Then only the sessions that are open, as when a firewall forgets them.
        sessions = "SELECT pid FROM pg_stat_activity WHERE datname = current_database()"
        with site.database() as database, database.reading() as session:
            others = session.scalars(sa.text(f"{sessions} AND pid <> pg_backend_pid()")).all()
        with postgres.frozen(others):
            status, seconds = timed(clinic.predict)
        assert (status, seconds < 10) == (200, True)


HOLD_THE_LOCK = """
import os, signal
from concilium.settings import read_settings
from concilium.storage.database import Database
with Database(read_settings()).writing():
    os.kill(os.getpid(), signal.SIGSTOP)
"""


def test_a_frozen_holder_of_postgresqls_lock_delays_only_other_changes(
    postgres, tmp_path, open_site
):
    with Site(tmp_path, postgres.url(postgres.create_database())) as site:
        _, clinic = open_site(site)
        site.start("worker", CONCILIUM_WORKER_SILENCE_SECONDS="2").wait_for("worker started")

        def beats():
            return clinic.http.get("/metrics").text.partition("\nconcilium_worker_beats ")[2][:9]

        holder = psutil.Process(site.python(HOLD_THE_LOCK).pid)
        eventually(lambda: holder.status() == psutil.STATUS_STOPPED)
        before, answer = beats(), timed(clinic.predict)
        eventually(lambda: beats() != before, seconds=5)
        change = timed(clinic.submit)

        assert (answer[0], answer[1] < 2) == (200, True)
        assert (change[0], 2 < change[1] < FROZEN_SECONDS + 2) == (202, True)


@pytest.mark.skipif(not PGBOUNCER, reason="PgBouncer is not installed")
def test_the_whole_service_runs_on_postgresql_through_pgbouncer(postgres, tmp_path):
    with postgres.pooled(postgres.create_database()) as url, Site(tmp_path, url) as site:
        server, worker = site.serve("--processes", "2"), site.start("worker")
        clinic = site.clinic(server, site.admin_key())
        clinic.register()
        clinic.train(promote=True)

        with Callers(clinic.predict) as callers:
            ok(clinic.promote(clinic.train(seed=1)["version"]))
            eventually(lambda: callers.answers[-1]["version"] == 2)
            ok(clinic.predict(patient_id="4711"))
            erasure = ok(clinic.http.post("/v1/admin/erasures", json={"patient_ids": ["4711"]}))

        assert (callers.failures, erasure["records"]) == ([], 1)
        assert server.events("database unavailable") + worker.events("database unavailable") == []


@pytest.mark.parametrize("backend", ["sqlite"])
def test_sqlites_log_stays_short_and_loses_nothing_under_several_writers(site, open_site):
    _, clinic = open_site(site, "--processes", "2")
    log, sizes = site.home / "concilium.db-wal", []

    with Callers(clinic.predict, count=8) as callers:
        for _ in range(50):
            callers.wait_for_answers(100)
            sizes.append(log.stat().st_size)

    with site.database() as database, database.reading() as session:
        assert session.scalar(sa.text("PRAGMA integrity_check")) == "ok"
        recorded = set(session.scalars(sa.text("SELECT id FROM predictions")))
    assert {answer["id"] for answer in callers.answers} <= recorded
    assert LOG_BYTES <= max(sizes) < 4 * LOG_BYTES


@pytest.fixture
def small_disk():
    folder = Path(tempfile.mkdtemp())
    mount = ["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", folder]
    if os.geteuid() or subprocess.run(mount).returncode:
        pytest.skip("mounting a small disk needs root")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)
    folder.rmdir()


def test_a_full_disk_gives_503_until_there_is_room(backend, small_disk, open_site):
    with ExitStack() as stack:
        url = None
        if backend == "postgresql":
            postgres = stack.enter_context(Postgres(durable=True, within=small_disk))
            url = postgres.url(postgres.create_database())
        # The log and the uploads' temporary files are on that disk too.
        _, clinic = open_site(stack.enter_context(Site(small_disk, url)), TMPDIR=str(small_disk))
        expected, ballast = gist(ok(clinic.predict())), small_disk / "ballast"

        with Callers(clinic.predict) as callers:
            with suppress(OSError):
                ballast.write_bytes(bytes(shutil.disk_usage(small_disk).total))
            eventually(lambda: len(callers.failures) > 50)
            for rows in (5000, 50_000):
                assert clinic.register(table(rows)).status_code == 503
            ballast.unlink()
            callers.wait_for_answers(200)

        assert_right_or_unavailable(callers, expected)
        assert len(ok(clinic.http.get("/v1/admin/datasets"))) == 1
        for answer in callers.answers[::10]:
            ok(clinic.http.get(f"/v1/admin/predictions/{answer['id']}"))


def test_damaged_and_deleted_artifact_files_repair_themselves(site, open_site):
    _, clinic = open_site(site)
    site.start("worker")
    for version, harm in [(2, Path.unlink), (3, lambda file: file.write_bytes(b"damaged"))]:
        clinic.train()  # The same seed, so the same file.
        [file] = (site.home / "models").iterdir()
        content = file.read_bytes()

        harm(file)

        assert ok(clinic.predict(version=version))["members"] == ok(clinic.predict())["members"]
        assert file.read_bytes() == content


def test_a_backup_under_load_gives_the_same_answers_elsewhere(
    backend, site, open_site, request, tmp_path_factory
):
    _, clinic = open_site(site)
    home, url = tmp_path_factory.mktemp("empty"), None
    backup, path = site.home / "backup", f"{find_programs()}{os.pathsep}{os.environ['PATH']}"

    with Callers(clinic.predict) as callers:
        callers.wait_for_answers(200)
        earlier = callers.answers[-1]
        site.run("backup", backup, PATH=path).check_returncode()

    if backend == "sqlite":
        restore = ["install", "-m", "600", backup, home / "concilium.db"]
    else:
        postgres = request.getfixturevalue("postgres")
        url = postgres.url(postgres.create_database())
        restore = [find_programs() / "pg_restore", "--no-owner", f"--dbname={url}", backup]
    subprocess.run(restore, check=True)
    assert callers.failures == []
    with Site(home, url) as elsewhere:
        key = clinic.http.headers["Authorization"].removeprefix("Bearer ")
        restored = elsewhere.clinic(elsewhere.start("serve", "--port", "0"), key)
        assert gist(ok(restored.predict())) == gist(earlier)
        assert ok(restored.http.get(f"/v1/admin/predictions/{earlier['id']}"))["answer"] == earlier
        assert restored.train()["version"] == 2

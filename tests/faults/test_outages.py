import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from tests.support.callers import Callers
from tests.support.clinic import eventually, ok, table
from tests.support.postgres import Postgres, find_programs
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

    def run(*command):
        subprocess.run(command, cwd=site.home, check=True)

    with Callers(clinic.predict) as callers:
        callers.wait_for_answers(200)
        earlier = callers.answers[-1]
        if backend == "sqlite":
            run("sqlite3", "concilium.db", "VACUUM INTO 'backup.db'")
            run("cp", "backup.db", home / "concilium.db")
        else:
            postgres = request.getfixturevalue("postgres")
            source = site.environment["CONCILIUM_DATABASE_URL"]
            url = postgres.url(postgres.create_database())
            run(find_programs() / "pg_dump", "--format=custom", "--file=backup.dump", source)
            run(find_programs() / "pg_restore", "--no-owner", f"--dbname={url}", "backup.dump")

    assert callers.failures == []
    with Site(home, url) as elsewhere:
        key = clinic.http.headers["Authorization"].removeprefix("Bearer ")
        restored = elsewhere.clinic(elsewhere.start("serve", "--port", "0"), key)
        assert gist(ok(restored.predict())) == gist(earlier)
        assert ok(restored.http.get(f"/v1/admin/predictions/{earlier['id']}"))["answer"] == earlier
        assert restored.train()["version"] == 2

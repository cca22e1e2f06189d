import json
import ssl
import subprocess

import pytest
import trustme

from tests.support.callers import Callers
from tests.support.clinic import CASE, eventually, ok, table
from tests.support.servers import all_ended

any_backend = pytest.mark.parametrize("backend", ["sqlite"])


def test_changes_reach_every_process_and_a_stop_leaves_none(site):
    # Started together on an empty database, so they race for the migrations.
    first = site.start("serve", "--port", "0", "--processes", "2")
    second = site.serve()
    key = site.run("keys", "create", "--role", "admin", "--name", "it").stdout.removesuffix("\n")
    admin, other = site.clinic(first, key), site.clinic(second, key)
    admin.register()
    admin.train(promote=True)
    admin.train(seed=1)
    ward = admin.new_key()
    eventually(lambda: other.http.get("/readyz").is_success)

    with Callers(lambda: other.predict(key=ward["key"]), count=1) as callers:
        callers.wait_for_answers()
        ok(admin.promote(2))
        eventually(lambda: callers.answers[-1]["version"] == 2, seconds=2)
    assert callers.failures == []

    admin.http.delete(f"/v1/admin/keys/{ward['id']}")
    eventually(lambda: other.predict(key=ward["key"]).status_code == 401, seconds=2)

    processes = first.descendants()
    first.terminate()
    assert first.wait(30) == 0
    eventually(lambda: all_ended(processes), seconds=10)
    assert first.events("worker stopped")


@any_backend
def test_the_demos_call_works_as_pasted(site):
    server = site.serve("--demo")
    server.wait_for("listening")
    lines = eventually(
        lambda: [line for line in server.log.read_text().splitlines() if line.startswith("curl")]
    )

    answer = json.loads(subprocess.run(lines[0], shell=True, capture_output=True).stdout)

    assert (answer["model"], answer["prediction"]) == ("breast-cancer", "malignant")
    port = server.address.rpartition(":")[2]
    eventually(lambda: site.run("health", "--port", port).stdout == "Ready.\n")


@any_backend
def test_the_command_line_loop_over_tls_logs_no_patient_value(site, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    both = tmp_path / "server.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(both)
    tls = {"CONCILIUM_TLS_CERTIFICATE": str(both), "CONCILIUM_TLS_KEY": str(both)}
    server = site.start("serve", "--port", "0", **tls)
    key = site.admin_key()
    site.environment |= {
        "CONCILIUM_KEY": key,
        "CONCILIUM_URL": server.address,
        "SSL_CERT_FILE": str(tmp_path / "authority.pem"),
    }
    file = tmp_path / "liver.csv"
    file.write_bytes(table() + b"\n50,male,47.11471,40,healthy")

    def run(*arguments):
        result = site.run(*arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    assert "91 rows" in run("register", file, "--name", "liver", "--target", "diagnosis")
    quick = ("--method", "bagging", "--param", "n_members=5")
    assert "not served" in run("train", "liver", "--dataset", "liver", *quick)
    assert "auroc" in run("report", "liver", "--html", tmp_path / "report.html")
    assert json.loads(run("promote", "liver", 1, "--json"))["served"]
    assert len(json.loads(run("score", "liver", file, "--json"))) == 91
    refused = site.run("rollback", "liver")
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "no earlier promotion" in refused.stderr

    trusting = ssl.create_default_context(cafile=tmp_path / "authority.pem")
    clinic = site.clinic(server, key, verify=trusting)
    clinic.predict(CASE | {"sex": "47.11471"}, patient_id="47.11471")
    last = clinic.http.get("/v1/admin/predictions?patient_id=47.11471").headers["x-request-id"]
    eventually(lambda: last in [event["request_id"] for event in server.events("request")])
    assert "47.11471" not in server.log.read_text()
    assert key not in server.log.read_text()

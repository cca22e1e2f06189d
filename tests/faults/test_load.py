import asyncio
import gzip
import json
import re
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
import pytest

from concilium.api.batcher import MOST_WAITING
from concilium.api.bodies import PATIENCE_SECONDS
from concilium.tables.files import limits
from tests.support.clinic import CASE, eventually, ok, table

PREDICT = "/v1/models/liver/predict"
BODY = json.dumps({"features": CASE})

any_backend = pytest.mark.parametrize("backend", ["sqlite"])


def megabytes(server):
    return psutil.Process(server.pid).memory_info().rss / 2**20


def peak_megabytes(server):
    return (
        int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]) / 1024
    )


def begin_post(clinic, path, body=b"", declared=None):
    """A connection that has sent its request so far, with the clinic's own key."""
    address = clinic.http.base_url
    connection = socket.create_connection((address.host, address.port), timeout=60)
    head = (
        f"POST {path} HTTP/1.1\r\nHost: a\r\nAuthorization: {clinic.http.headers['Authorization']}"
        f"\r\nContent-Length: {declared or len(body)}\r\n\r\n"
    )
    connection.sendall(head.encode() + body)
    return connection


def timed(call):
    started = time.monotonic()
    return call(), time.monotonic() - started


def test_memory_is_flat_over_a_million_requests(site, open_site):
    server, clinic = open_site(site)
    script = site.home / "post.lua"
    script.write_text(f"wrk.method, wrk.body = 'POST', [[{BODY}]]")
    key = f"Authorization: {clinic.http.headers['Authorization']}"
    command = ["wrk", "-t1", "-c32", "-d10s", "-s", script, "-H", key, server.address + PREDICT]
    sent, sizes = 0, []

    while sent < 1_000_000 and len(sizes) < 100:
        output = subprocess.check_output(command, text=True)
        assert "Non-2xx" not in output
        sent += int(re.search(r"(\d+) requests in", output)[1])
        sizes.append(megabytes(server))

    print(f"{sent} requests; megabytes from {sizes[0]:.0f} to {sizes[-1]:.0f}")
    assert sent >= 1_000_000
    assert sizes[-1] - sizes[0] < 20


def test_memory_is_flat_over_more_versions_than_fit(site, open_site):
    server, clinic = open_site(site, CONCILIUM_MODEL_CACHE_MB="8")
    site.start("worker")
    clinic.register(table(rows=3000))
    clinic.train(params={"n_members": 100})
    exported = clinic.http.get("/v1/admin/models/liver/versions/2/export").content
    sizes = []

    for _ in range(300):
        copy = ok(clinic.http.post("/v1/admin/models/liver/import/file", files={"file": exported}))
        ok(clinic.predict(version=copy["version"]))
        sizes.append(megabytes(server))

    print(f"{len(exported) / 2**20:.1f} MB each; megabytes from {sizes[50]:.0f} to {sizes[-1]:.0f}")
    assert 250 * len(exported) > 200 * 2**20
    assert sizes[-1] - sizes[50] < 40


@pytest.mark.parametrize(
    ("path", "body", "count"),
    [(PREDICT, BODY, MOST_WAITING + 1000), (f"{PREDICT}/batch", f'{{"cases": [{BODY}]}}', 1000)],
    ids=["single", "batch"],
)
def test_overload_is_turned_away_at_once(site, open_site, path, body, count):
    _, clinic = open_site(site)
    key, address = clinic.http.headers["Authorization"], clinic.http.base_url
    head = f"POST {path} HTTP/1.1\r\nHost: a\r\nAuthorization: {key}\r\nContent-Length: {len(body)}"

    async def call():
        reader, writer = await asyncio.open_connection(address.host, address.port)
        writer.write(f"{head}\r\n\r\n{body}".encode())
        try:
            return await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), 3)
        except TimeoutError:
            return b"waiting"
        finally:
            writer.close()

    async def crowd():
        return await asyncio.gather(*(call() for _ in range(count)))

    with site.database() as database, database.writing() as session:
        if not database.is_sqlite:
            session.connection().exec_driver_sql("LOCK predictions")
        heads = asyncio.run(crowd())

    seen = Counter((b" 503 " in each and b"retry-after" in each) or each for each in heads)
    assert set(seen) == {True, b"waiting"}
    assert seen[True] > 100
    time.sleep(3)
    ok(clinic.predict())


@any_backend
def test_uploads_that_send_only_headers_stall_nothing_and_are_ended(site, open_site):
    _, clinic = open_site(site)
    ward = clinic.new_key()
    with ExitStack() as stack:
        silent = [
            stack.enter_context(begin_post(clinic, "/v1/admin/datasets", declared=199 * 2**20))
            for _ in range(30)
        ]
        started = time.monotonic()

        ok(clinic.http.delete(f"/v1/admin/keys/{ward['id']}"))
        ok(clinic.http.get("/cds-services"))
        ok(clinic.predict())
        ok(clinic.register(name="beside"))
        assert time.monotonic() - started < PATIENCE_SECONDS / 2

        for connection in silent:  # Read to the end, which shows that the server hung up.
            with connection.makefile("rb") as reply:
                assert reply.read().startswith(b"HTTP/1.1 408")
        assert time.monotonic() - started < PATIENCE_SECONDS + 2


@any_backend
def test_abandoned_batches_stop_and_never_block_single_answers(site, open_site):
    server, clinic = open_site(site)
    site.start("worker")
    clinic.train(params={"n_members": 300}, promote=True)
    ok(clinic.predict(explain=True))
    body = json.dumps({"cases": [{"features": CASE, "explain": True}] * 10_000}).encode()

    def slowest_answer(seconds):
        until, waits = time.monotonic() + seconds, []
        while time.monotonic() < until:
            waits.append(timed(lambda: ok(clinic.predict()))[1])
            time.sleep(0.02)
        return max(waits)

    def batches():
        return [each for each in server.events("request") if each["route"].endswith("/batch")]

    with ExitStack() as stack:
        for _ in range(40):
            stack.enter_context(begin_post(clinic, f"{PREDICT}/batch", body))
        beside = slowest_answer(2)
        ok(clinic.http.get("/v1/admin/keys"))
    _, stopping = timed(lambda: eventually(lambda: len(batches()) == 40))

    print(f"slowest answer beside them {beside:.2f} s; all stopped {stopping:.2f} s after leaving")
    assert (beside < 1, stopping < 2) == (True, True)
    assert sum(each["status"] == 499 for each in batches()) >= 36


@any_backend
def test_an_explanation_of_4000_features_takes_little_memory(site, open_site):
    server, clinic = open_site(site)
    site.start("worker")
    names, values = [f"x{n}" for n in range(4000)], np.random.default_rng(0).random((60, 4000))
    rows = (f"{','.join(map(str, row.round(3)))},{'ab'[n % 2]}" for n, row in enumerate(values))
    ok(clinic.register("\n".join([f"{','.join(names)},diagnosis", *rows]).encode(), "wide"))
    job = ok(clinic.submit("wide", dataset="wide"))
    eventually(lambda: clinic.job(job)["finished_at"] or time.sleep(1), seconds=600)
    case = dict(zip(names, values[0].tolist(), strict=True))
    ok(clinic.predict(case, "wide", version=1))
    Path(f"/proc/{server.pid}/clear_refs").write_text("5")  # Forgets the peak so far.
    before = peak_megabytes(server)

    assert ok(clinic.predict(case, "wide", version=1, explain=True))["explanation"]

    print(f"megabytes from {before:.0f} to {peak_megabytes(server):.0f}")
    assert peak_megabytes(server) - before < 100


def test_outcomes_under_one_case_id_take_linear_time(site, open_site):
    _, clinic = open_site(site)

    def seconds_for(count):
        cases = [{"features": CASE, "case_id": f"of-{count}"}] * count
        answers = ok(clinic.http.post(f"{PREDICT}/batch", json={"cases": cases}))["results"]
        lines = (f"{answer['id']},healthy" for answer in answers)
        file = {"file": "\n".join(["prediction_id,diagnosis", *lines]).encode()}
        return timed(lambda: ok(clinic.http.post("/v1/models/liver/outcomes/file", files=file)))[1]

    _, few, many = map(seconds_for, (10, 1000, 8000))

    print(f"1,000 outcomes in {few:.2f} s, 8,000 in {many:.2f} s")
    assert many < 20 * few


@any_backend
def test_a_small_file_cannot_write_huge_records(site, open_site):
    _, clinic = open_site(site)
    row = ",".join(map(str, CASE.values()))
    file = gzip.compress("\n".join([",".join(CASE), *[row] * 400_000]).encode())

    response, seconds = timed(lambda: clinic.http.post(f"{PREDICT}/file", files={"file": file}))

    print(f"{len(file) / 2**10:.0f} KB: {response.status_code} in {seconds:.1f} s")
    assert (response.status_code, seconds < 10) == (413, True)
    assert ok(clinic.http.get("/v1/admin/predictions")) == []


@any_backend
def test_input_past_a_limit_is_refused_quickly_under_a_memory_cap(site, open_site):
    server, clinic = open_site(site, prefix=("prlimit", f"--data={2 * 2**30}"))
    too_many = limits.MAX_CATEGORIES + 1
    files = {
        "upload": lambda: bytes(201 * 2**20),
        "unpacked": lambda: gzip.compress(b"x,diagnosis\n") + gzip.compress(b"1,a\n" * 2**24) * 160,
        "rows": lambda: b"x,diagnosis\n" + b"1,a\n2,b\n" * (limits.MAX_ROWS // 2 + 1),
        "columns": lambda: b"\n".join(
            b",".join([first] + [b"%s%d" % (cell, n) for n in range(limits.MAX_COLUMNS)])
            for first, cell in [(b"diagnosis", b"c"), (b"a", b"1"), (b"b", b"2")]
        ),
        "classes": lambda: (
            b"x,diagnosis\n"
            + b"".join(b"%d,c%d\n" % (n, n % (limits.MAX_CLASSES + 1)) for n in range(5000))
        ),
        "categories": lambda: (
            b"x,diagnosis\n"
            + b"".join(b"k%d,c%d\n" % (n % too_many, n % 2) for n in range(10 * too_many))
        ),
    }
    post = clinic.http.post
    attempts = {name: lambda make=make: clinic.register(make()) for name, make in files.items()} | {
        "body": lambda: post(f"{PREDICT}/batch", content=bytes(33 * 2**20)),
        "batch": lambda: post(f"{PREDICT}/batch", content=b'{"cases":[%s{}]}' % (b"{}," * 10**7)),
        "nesting": lambda: post(f"{PREDICT}/batch", content=b'{"cases":' + b"[" * 10**7),
        "nested order": lambda: post(
            "/v1/admin/keys", content=b"[" * 10**6, headers={"Content-Type": "application/json"}
        ),
        "nested bundle": lambda: post(f"{PREDICT}/fhir", content=b'{"entry":' + b"[" * 10**6),
        "members": lambda: clinic.submit(params={"n_members": 10**9}),
    }

    for name, attempt in attempts.items():
        response, seconds = timed(attempt)
        print(f"{name}: {response.status_code} in {seconds:.1f} s: {response.text[:200]}")
        assert response.status_code in (413, 422), name
        assert seconds < 10, name

    print(f"at most {peak_megabytes(server):.0f} MB")
    ok(clinic.predict())


def test_generated_requests_find_no_crash_and_no_mismatch(site, open_site):
    server, clinic = open_site(site)
    # Real names, so that requests get past the look-up; and nothing that removes them.
    (site.home / "schemathesis.toml").write_text(
        '[parameters]\n"path.name" = "liver"\n"path.version" = 1\n'
    )
    checks = ["not_a_server_error", "status_code_conformance", "content_type_conformance"]
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{server.address}/openapi.json"),
        *("--header", f"Authorization: {clinic.http.headers['Authorization']}"),
        *("--checks", ",".join([*checks, "response_schema_conformance", "ignored_auth"])),
        *("--phases", "examples,coverage,fuzzing", "--exclude-method", "DELETE"),
        *("--max-examples", "50", "--seed", "0", "--suppress-health-check", "all"),
    ]

    result = subprocess.run(command, cwd=site.home, capture_output=True, text=True)

    print(result.stdout[-3000:])
    assert result.returncode == 0, result.stdout

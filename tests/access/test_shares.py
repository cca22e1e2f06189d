"""No caller can stall the others. Requests go straight to the application, at a chosen pace."""

import asyncio
import json
import threading
import time
from typing import NamedTuple

import pytest
import sqlalchemy as sa

from concilium.api import batcher, bodies, recent, shares
from concilium.diagnosis.model import Model
from concilium.server.application import create_application
from concilium.services.answering import predictions
from concilium.storage.rows.records import PredictionRow
from tests.console import conftest as console
from tests.support.clinic import CASE

PREDICT = "/v1/models/liver/predict"
PLAIN, EXPLAINED = {"features": CASE}, {"features": CASE, "explain": True}
MEGABYTE = bytes(2**20)

pytestmark = pytest.mark.parametrize("backend", ["sqlite"])
served, trained = console.served, console.trained  # Trained once, and then copied.


class Reply(NamedTuple):
    status: int
    body: bytes


class Call:
    """One request. With `declared`, its body is whatever the test goes on to `give`."""

    def __init__(self, app, key, method, path, document=None, declared=None, reads=True):
        body = json.dumps(document).encode() if document else b""
        kind = "x-www-form-urlencoded" if path.startswith("/console") else "json"
        headers = {
            "authorization": f"Bearer {key}",
            "content-length": str(declared or len(body)),
            "content-type": f"application/{kind}",
        }
        scope = {"type": "http", "method": method, "path": path, "query_string": b""}
        scope["headers"] = [(name.encode(), value.encode()) for name, value in headers.items()]
        self._inbox, self._sent, self._reads = asyncio.Queue(), [], reads
        if not declared:
            self.give(body, more=False)
        self.task = asyncio.create_task(app(scope, self._inbox.get, self._send))

    def give(self, piece, more=True):
        self._inbox.put_nowait({"type": "http.request", "body": piece, "more_body": more})

    def leave(self):
        self._inbox.put_nowait({"type": "http.disconnect"})

    async def _send(self, message):
        self._sent.append(message)
        if not self._reads:
            await asyncio.Event().wait()

    def __await__(self):
        yield from asyncio.wait_for(self.task, 20).__await__()
        body = b"".join(message.get("body", b"") for message in self._sent)
        return Reply(self._sent[0]["status"] if self._sent else 0, body)


@pytest.fixture
def callers(clinic, services):
    """Two admins of an application whose uploads may hold 2 MB."""
    services.settings.max_upload_mb = 2
    app = create_application(services)

    def caller(key):
        return lambda *request, **options: Call(app, key, *request, **options)

    return [caller(clinic.new_key("admin")["key"]) for _ in range(2)]


@pytest.fixture
def explanations(monkeypatch):
    """Each one that begins is counted, and waits until `may_end` is set."""

    class Held:
        begun, may_end = [], threading.Event()

    def held(model, case):
        Held.begun.append(case)
        assert Held.may_end.wait(20)
        return explain(model, case)

    explain = Model.explain
    monkeypatch.setattr(Model, "explain", held)
    yield Held
    Held.may_end.set()


async def until(check):
    deadline = time.monotonic() + 20
    while not check():
        assert time.monotonic() < deadline
        await asyncio.sleep(0.005)


def test_bodies_that_never_come_hold_nothing_up(served, callers):
    async def scene(call, _):
        paths = ["/v1/admin/datasets", f"{PREDICT}/file", PREDICT, "/v1/admin/keys"] * 300
        silent = [call("POST", path, declared=2**20) for path in paths]
        assert (await call("GET", "/v1/admin/keys")).status == 200
        assert (await call("POST", PREDICT, PLAIN)).status == 200
        assert (await call("POST", f"{PREDICT}/batch", {"cases": [PLAIN]})).status == 200
        assert not any(each.task.done() for each in silent)

    asyncio.run(scene(*callers))


@pytest.mark.parametrize("path", [PREDICT, "/v1/admin/datasets", "/console/sign-in"])
def test_a_body_that_stops_or_trickles_gets_408(served, callers, monkeypatch, path):
    monkeypatch.setattr(bodies, "PATIENCE_SECONDS", 0.1)

    async def scene(call, _):
        silent, stopped, trickling = (call("POST", path, declared=16_000) for _ in range(3))
        stopped.give(bytes(15_000))
        while not trickling.task.done():
            trickling.give(b" ")
            await asyncio.sleep(0.02)
        return [(await each).status for each in (silent, stopped, trickling)]

    assert asyncio.run(scene(*callers)) == [408] * 3


def test_a_body_that_keeps_pace_may_take_long(callers, monkeypatch):
    monkeypatch.setattr(bodies, "PATIENCE_SECONDS", 0.5)

    async def scene(call, _):
        steady = call("POST", "/v1/admin/keys", declared=2**20)
        for _ in range(12):
            steady.give(b" " * 16_000)
            await asyncio.sleep(0.05)
        steady.give(b'{"name": "ward", "role": "predict"}', more=False)
        return await steady

    assert asyncio.run(scene(*callers)).status == 201


def test_a_key_that_is_revoked_while_its_body_comes_does_nothing(clinic, callers):
    slow_key = clinic.http.get("/v1/admin/keys").json()[-2]["id"]

    async def scene(call, other):
        slow = call("POST", "/v1/admin/keys", declared=100)
        assert (await call("GET", "/v1/admin/keys")).status == 200
        assert (await other("DELETE", f"/v1/admin/keys/{slow_key}")).status == 200
        slow.give(b'{"name": "next", "role": "admin"}', more=False)
        return await slow

    assert asyncio.run(scene(*callers)).status == 401


def test_one_callers_bodies_leave_room_for_anothers(served, callers):
    def begin_batch(call):
        batch = call("POST", f"{PREDICT}/batch", declared=32 * 2**20)
        for _ in range(20):
            batch.give(MEGABYTE)
        return batch

    async def scene(call, other):
        first, second = begin_batch(call), begin_batch(call)
        assert b"your share" in (await second).body
        assert (await call("POST", "/v1/admin/keys", {"name": "a", "role": "admin"})).status == 201
        beside = begin_batch(other)
        beside.give(b"", more=False)
        assert (await beside).status == 422
        first.leave()
        await first
        again = begin_batch(call)
        again.give(b"", more=False)
        assert (await again).status == 422

    asyncio.run(scene(*callers))


def test_a_stranger_may_send_only_a_little(clinic):
    assert clinic.http.post("/console/sign-in", data={"key": "k" * 20_000}).status_code == 413


@pytest.mark.parametrize(
    "slow",
    [(f"{PREDICT}/batch", {"cases": [EXPLAINED]}), (PREDICT, EXPLAINED)],
    ids=["batch", "one"],
)
def test_slow_work_takes_turns_and_is_dropped_with_its_client(served, callers, explanations, slow):
    async def scene(call, other):
        crowd = [call("POST", *slow) for _ in range(40)]
        await until(lambda: len(explanations.begun) == 2)
        beside = other("POST", *slow)
        await until(lambda: len(explanations.begun) == 3)
        assert (await call("POST", PREDICT, PLAIN)).status == 200
        assert (await call("GET", "/v1/admin/keys")).status == 200

        for each in crowd:
            each.leave()
        await asyncio.sleep(0.01)
        explanations.may_end.set()
        assert (await beside).status == 200
        await asyncio.gather(*crowd)
        assert len(explanations.begun) == 3
        assert (await call("POST", *slow)).status == 200

    asyncio.run(scene(*callers))


def test_a_batch_stops_when_its_client_goes(served, services, callers, explanations):
    async def scene(call, _):
        batch = call("POST", f"{PREDICT}/batch", {"cases": [EXPLAINED] + [PLAIN] * 1000})
        await until(lambda: explanations.begun)
        batch.leave()
        await asyncio.sleep(0.01)
        explanations.may_end.set()
        return await batch

    assert asyncio.run(scene(*callers)).status == 0
    with services.database.reading() as session:
        recorded = session.scalar(sa.select(sa.func.count()).select_from(PredictionRow))
    assert recorded <= predictions.CASES_A_COMMIT


def test_a_caller_with_too_many_waiting_is_refused_alone(
    served, callers, explanations, monkeypatch
):
    monkeypatch.setattr(shares, "MOST_REQUESTS", 3)

    async def scene(call, other):
        slow = (f"{PREDICT}/batch", {"cases": [EXPLAINED]})
        crowd = [call("POST", *slow) for _ in range(4)]
        assert (await crowd.pop()).status == 503
        assert (await other("POST", f"{PREDICT}/batch", {"cases": [PLAIN]})).status == 200
        explanations.may_end.set()
        assert [(await each).status for each in crowd] == [200] * 3

    asyncio.run(scene(*callers))


def test_a_flood_of_single_cases_is_not_ahead_of_another_callers(served, callers, monkeypatch):
    monkeypatch.setattr(batcher, "MOST_WAITING", 600)
    monkeypatch.setattr(recent, "FRESH_SECONDS", 60)  # Or a look-up would split the flood in two.

    async def scene(call, other):
        await asyncio.gather(call("POST", PREDICT, PLAIN), other("POST", PREDICT, PLAIN))
        flood = [call("POST", PREDICT, PLAIN) for _ in range(700)]
        own = await other("POST", PREDICT, PLAIN)
        return own, [await each for each in flood]

    own, flood = asyncio.run(scene(*callers))

    ids = [json.loads(reply.body)["id"] for reply in flood if reply.status == 200]
    assert (len(ids), {reply.status for reply in flood}) == (600, {200, 503})
    assert sum(each < json.loads(own.body)["id"] for each in ids) <= 2 * predictions.CASES_A_COMMIT


def test_a_client_that_does_not_read_loses_its_turn(callers, monkeypatch):
    monkeypatch.setattr(shares, "READER_PATIENCE_SECONDS", 0.05)

    async def scene(call, _):
        deaf = [call("GET", "/v1/admin/keys", reads=False) for _ in range(8)]
        assert (await call("GET", "/v1/admin/keys")).status == 200
        await asyncio.gather(*deaf)

    asyncio.run(scene(*callers))


@pytest.mark.parametrize(
    "spelling", ['"explain": true', '"expl\\u0061in": true', '"explain": false']
)
def test_a_case_is_parsed_once_and_explained_apart(served, monkeypatch, spelling):
    parsed, threads = [], []
    parse, explain = predictions.parse, Model.explain
    monkeypatch.setattr(predictions, "parse", lambda *given: parsed.append(1) or parse(*given))
    monkeypatch.setattr(
        Model,
        "explain",
        lambda *given: threads.append(threading.current_thread().name) or explain(*given),
    )

    answer = served.http.post(PREDICT, content=f'{{{spelling}, "features": {json.dumps(CASE)}}}')

    assert (len(parsed), "explanation" in answer.json()) == (1, "true" in spelling)
    assert not any(name.startswith("answers") for name in threads)

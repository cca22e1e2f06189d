import asyncio
import csv
import json

import httpx2
import numpy as np
import pytest
import sqlalchemy as sa
from pydantic import TypeAdapter
from starlette.testclient import TestClient

from concilium.api.answers import BatchAnswer
from concilium.diagnosis.answer import Answer
from concilium.server.application import create_application
from concilium.services.container import Services
from concilium.storage.rows.records import PredictionRow
from tests.support.clinic import CASE, Clinic, ok

PREDICT = "/v1/models/liver/predict"

any_backend = pytest.mark.parametrize("backend", ["sqlite"])


def without_id(answer):
    return {name: value for name, value in answer.items() if name != "id"}


def random_cases(count):
    random = np.random.default_rng(0)
    return [
        {
            "age": int(random.integers(20, 90)),
            "sex": str(random.choice(["female", "male"])),
            "marker": random.uniform(0, 5),
            "albumin": None if random.random() < 0.2 else random.uniform(30, 48),
        }
        for _ in range(count)
    ]


def test_an_answer_holds_every_vote_and_is_recorded_as_given(served):
    answer = ok(served.predict(case_id="order-1", patient_id=17, explain=True))

    TypeAdapter(Answer).validate_python(answer)
    assert answer["prediction"] == max(answer["probabilities"], key=answer["probabilities"].get)
    assert len(answer["members"]) == 5
    assert len(answer["explanation"]["contributions"]) == len(CASE)
    record = ok(served.http.get(f"/v1/admin/predictions/{answer['id']}"))
    assert (record["answer"], record["features"]) == (answer, CASE)
    assert (record["case_id"], record["patient_id"]) == ("order-1", "17")
    assert record["caller"].startswith("admin (")


def test_a_case_gets_one_answer_alone_in_a_batch_and_after_a_restart(served, services):
    cases = random_cases(150)
    batch = {"cases": [{"features": case} for case in cases]}

    together = ok(served.http.post(f"{PREDICT}/batch", json=batch))

    BatchAnswer.model_validate(together)
    restarted = Services(services.settings)
    with TestClient(create_application(restarted), headers=served.http.headers) as http:
        for case, answer in list(zip(cases, together["results"], strict=True))[::10]:
            assert sum(answer["probabilities"].values()) == pytest.approx(1, abs=1e-9)
            assert without_id(ok(served.predict(case))) == without_id(answer)
            assert without_id(ok(Clinic(http).predict(case))) == without_id(answer)
    restarted.database.engine.dispose()


def test_concurrent_callers_each_get_their_own_answer(served, services):
    served.train(seed=1)
    asked = [(case, 1 + index % 2) for index, case in enumerate(random_cases(40))]

    async def ask_at_once():
        transport = httpx2.ASGITransport(create_application(services))
        options = {"base_url": "http://test", "headers": served.http.headers}
        async with httpx2.AsyncClient(transport=transport, **options) as http:
            calls = [Clinic(http).predict(case, version=version) for case, version in asked]
            return await asyncio.gather(*calls)

    for (case, version), response in zip(asked, asyncio.run(ask_at_once()), strict=True):
        assert without_id(ok(response)) == without_id(ok(served.predict(case, version=version)))


@any_backend
def test_a_bad_case_is_refused_by_name_alone_and_in_a_batch(served):
    faults = [
        ("albumin", {"features": {name: CASE[name] for name in ("age", "sex", "marker")}}),
        ("markr", {"features": CASE | {"markr": 1}}),
        ("sex", {"features": CASE | {"sex": "4711"}}),
        ("age", {"features": CASE | {"age": "4711"}}),
        ("age", {"features": CASE | {"age": True}}),
        ("age", {"features": CASE | {"age": float("nan")}}),
        ("age", {"features": CASE | {"age": 10**400}}),
        ("features", {"features": dict.fromkeys(CASE)}),
        ("features", {}),
        ("case_id", {"features": CASE, "case_id": "4711\0"}),
        ("explian", {"features": CASE, "explian": True}),
    ]
    batch = {"cases": [*(request for _, request in faults), {"features": CASE}]}

    *refused, answered = ok(served.http.post(f"{PREDICT}/batch", content=json.dumps(batch)))[
        "results"
    ]

    assert "prediction" in answered
    for (field, request), result in zip(faults, refused, strict=True):
        alone = served.http.post(PREDICT, content=json.dumps(request))
        assert (alone.status_code, alone.json()["field"]) == (422, field)
        assert alone.headers["content-type"] == "application/problem+json"
        assert result["error"] == alone.json()
        assert "4711" not in alone.text
    assert len(ok(served.http.get("/v1/admin/predictions"))) == 1


@any_backend
def test_requests_past_a_limit_are_refused(served):
    def pieces():
        yield from [b" " * 2**19] * 3

    assert served.http.post(PREDICT, content=b" " * (2**20 + 1)).status_code == 413
    assert served.http.post(PREDICT, content=pieces()).status_code == 413
    assert served.http.post(PREDICT, content=b"[" * 100_000).status_code == 422
    assert served.http.post(f"{PREDICT}/batch", json={"cases": [{}] * 10_001}).status_code == 413
    for query in ("version=0", f"version={2**31}", "verison=1"):
        assert served.http.post(f"{PREDICT}?{query}", json={"features": CASE}).status_code == 422


def test_no_answer_is_given_unless_its_record_is_committed(served, services):
    def run(*statements):
        with services.database.writing() as session:
            for statement in statements:
                session.execute(sa.text(statement))

    ok(served.predict())
    # Each database is made to raise an operational error on an insert.
    if services.database.is_sqlite:
        run("CREATE TRIGGER fault BEFORE INSERT ON predictions BEGIN SELECT * FROM gone; END")
    else:
        run(
            "CREATE FUNCTION fault() RETURNS trigger LANGUAGE plpgsql "
            "AS 'BEGIN RAISE disk_full; END'",
            "CREATE TRIGGER fault BEFORE INSERT ON predictions_000000001 EXECUTE FUNCTION fault()",
        )
    batch = served.http.post(f"{PREDICT}/batch", json={"cases": [{"features": CASE}]})
    for response in (served.predict(), served.predict(explain=True), batch):
        assert (response.status_code, response.headers["retry-after"]) == (503, "2")
        assert "probabilities" not in response.text

    run("DROP TRIGGER fault" if services.database.is_sqlite else "DROP FUNCTION fault CASCADE")
    ok(served.predict())
    with services.database.reading() as session:
        assert session.scalar(sa.select(sa.func.count(PredictionRow.id))) == 2


def test_the_audit_trail_is_searched_and_paged(served):
    ids = [ok(served.predict(patient_id=patient))["id"] for patient in "abab"]

    def found(**query):
        return [each["id"] for each in ok(served.http.get("/v1/admin/predictions", params=query))]

    assert found(patient_id="a") == [ids[2], ids[0]]
    assert found(limit=2, before=ids[3]) == [ids[2], ids[1]]
    assert found(model="kidney") == []
    third = ok(served.http.get(f"/v1/admin/predictions/{ids[2]}"))["at"]
    assert (found(since=third), found(until=third)) == ([ids[3], ids[2]], [ids[1], ids[0]])


@any_backend
def test_a_file_is_answered_row_by_row(served):
    cases = b"case_id;marker;age;sex;albumin\n=1+1;2,5;61; Female;38\nb;2,5;61;other;38\n"

    response = served.http.post(f"{PREDICT}/file", files={"file": cases})

    answered, refused = csv.DictReader(response.content.decode("utf-8-sig").splitlines())
    expected = ok(served.predict())
    assert answered["prediction"] == expected["prediction"]
    assert float(answered["p(healthy)"]) == expected["probabilities"]["healthy"]
    assert answered["case_id"] == "'=1+1"
    assert ok(served.http.get(f"/v1/admin/predictions/{answered['id']}"))["case_id"] == "=1+1"
    assert (refused["row"], refused["prediction"]) == ("3", "")
    assert "sex" in refused["error"]
    assert response.headers["x-refused-rows"] == "1"

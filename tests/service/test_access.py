import re

import sqlalchemy as sa

from concilium.storage.rows.base import Base
from tests.support.clinic import bearer, ok

OPEN = {"/healthz", "/readyz"}
ANSWERING = ("/v1/models", "/cds-services")


def operations(clinic):
    for path, methods in ok(clinic.http.get("/openapi.json"))["paths"].items():
        if path not in OPEN:
            concrete = re.sub(r"{\w+}", "1", path.replace("{name}", "liver"))
            yield from ((method, concrete) for method in methods)


def test_every_route_refuses_the_wrong_key(clinic):
    revoked = clinic.new_key("admin")
    ok(clinic.http.get("/v1/models", headers=bearer(revoked["key"])))
    clinic.http.delete(f"/v1/admin/keys/{revoked['id']}")
    predict, monitor = clinic.new_key()["key"], clinic.new_key("monitor")["key"]
    elsewhere = clinic.new_key(models=["kidney"])["key"]

    for method, path in operations(clinic):

        def status(key, method=method, path=path):
            return clinic.http.request(method, path, headers=bearer(key)).status_code

        assert [status(key) for key in ("", "cnc_guess", revoked["key"])] == [401] * 3, path
        assert (status(monitor) == 403) == (path != "/metrics"), path
        assert (status(predict) == 403) == (not path.startswith(ANSWERING)), path
        assert (status(elsewhere) == 403) == (path not in ANSWERING), path


def test_a_limited_key_sees_only_its_models(served):
    served.train("kidney", promote=True)
    key = served.new_key(models=["kidney"])["key"]

    assert ok(served.predict(model="kidney", key=key))["model"] == "kidney"
    assert [m["name"] for m in ok(served.http.get("/v1/models", headers=bearer(key)))] == ["kidney"]
    limited_admin = {"name": "x", "role": "admin", "models": ["kidney"]}
    assert served.http.post("/v1/admin/keys", json=limited_admin).status_code == 422


def test_a_secret_is_stored_nowhere(clinic, services):
    secret = clinic.new_key()["key"].removeprefix("cnc_")

    with services.database.reading() as session:
        everything = [session.execute(sa.select(t)).all() for t in Base.metadata.sorted_tables]
    assert "ward" in repr([tuple(row) for rows in everything for row in rows])
    assert all(secret not in str(cell) for rows in everything for row in rows for cell in row)
    assert secret not in clinic.http.get("/v1/admin/keys").text


def test_admin_actions_are_recorded_with_who_did_them(served):
    second = served.new_key("admin", name="second")
    served.train(seed=1)
    served.http.post("/v1/admin/models/liver/versions/2/promote", headers=bearer(second["key"]))

    actions = ok(served.http.get("/v1/admin/actions"))

    assert [action["action"] for action in reversed(actions)] == [
        *("key.create", "dataset.register", "job.train", "model.promote"),
        *("key.create", "job.train", "model.promote"),
    ]
    assert actions[0]["actor"] == f"second ({second['id']})"
    assert actions[0]["details"] == {"version": 2, "previous": 1}

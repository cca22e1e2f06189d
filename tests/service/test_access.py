from datetime import timedelta

import pytest
import sqlalchemy as sa

from concilium.errors import Unauthenticated
from concilium.services.access import keys
from concilium.storage.rows.base import Base, now
from tests.support.clinic import bearer, ok


def test_a_key_and_its_sessions_end_when_it_expires(clinic, services, monkeypatch):
    key = clinic.new_key("admin", expires_in_days=0.01)["key"]
    session = services.sessions.sign_in(key, "here")
    services.keys.authenticate(key), services.sessions.resume(session)

    monkeypatch.setattr(keys, "now", lambda: now() + timedelta(minutes=15))

    refusal = clinic.http.get("/v1/models", headers=bearer(key))
    assert (refusal.status_code, "expired" in refusal.json()["detail"]) == (401, True)
    with pytest.raises(Unauthenticated):
        services.sessions.resume(session)
    own = ok(clinic.http.get("/v1/admin/keys"))[0]["id"]
    assert "No other admin key works" in ok(clinic.http.delete(f"/v1/admin/keys/{own}"))["warning"]


def test_no_limited_key_opens_the_next_model_of_a_retired_name(served):
    only, among, other, unlimited = (
        served.new_key(models=models)["key"]
        for models in (["liver"], ["liver", "kidney"], ["kidney"], None)
    )
    ok(served.predict(key=among))

    assert served.http.delete("/v1/admin/models/liver").status_code == 204
    served.train(promote=True)

    statuses = [served.predict(key=key).status_code for key in (only, among, other, unlimited)]
    assert statuses == [401, 403, 403, 200]
    assert ok(served.http.get("/v1/admin/keys"))[2]["models"] == ["kidney"]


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

from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from concilium.storage.rows.registry import BlobPartRow, VersionRow
from tests.support.clinic import eventually, noise, ok, table
from tests.support.servers import Site

MODEL = "/v1/admin/models/liver"
on_sqlite = pytest.mark.parametrize("backend", ["sqlite"])


def state(clinic):
    return ok(clinic.http.get(MODEL))


@pytest.fixture
def three(served):
    """Versions 1, 2 and 3, promoted in turn."""
    for _ in range(2):
        ok(served.promote(served.copy(1, to="liver")["version"]))
    return served


@on_sqlite
def test_a_model_no_better_than_chance_is_held_back_until_a_person_promotes_it(clinic):
    clinic.register(noise())

    job = clinic.train(promote=True)

    assert job["note"].startswith("Not promoted. It is not clearly better than chance")
    assert state(clinic)["version"] is None
    assert ok(clinic.promote(1))["served"]


@on_sqlite
def test_a_model_of_something_else_does_not_replace_the_served_one(served):
    served.register(table().replace(b"marker", b"glucose").replace(b"cirrhosis", b"diabetes"))

    job = served.train(promote=True)

    assert "The classes change" in job["note"]
    assert "add 'glucose'" in job["note"]
    assert state(served)["version"] == 1


@on_sqlite
def test_a_job_yields_to_a_persons_later_choice_but_not_to_another_job(three):
    first, second = ok(three.submit(promote=True)), ok(three.submit(promote=True, seed=1))
    assert [three.finish(job)["note"] for job in (first, second)] == ["Promoted."] * 2
    overtaken = ok(three.submit(promote=True))

    ok(three.http.post(f"{MODEL}/rollback"))

    assert "Someone chose" in three.finish(overtaken)["note"]
    assert state(three)["version"] == 4


def test_the_second_of_two_admins_does_not_withdraw_a_version_that_she_never_saw(three):
    first, second = (three.http.post(f"{MODEL}/rollback?if_served=3") for _ in range(2))

    assert ok(first)["version"] == 2
    assert (second.status_code, second.json()["field"]) == (409, "if_served")
    assert (state(three)["version"], state(three)["previous_version"]) == (2, 1)


@on_sqlite
def test_every_change_to_a_model_refuses_a_stale_expectation(three):
    shares = {"prevalence": {"healthy": 0.8, "hepatitis": 0.1}}
    changes = [
        ("POST", "/versions/1/promote", None),
        ("POST", "/rollback", None),
        ("POST", "/versions/1/shadow", None),
        ("DELETE", "/shadow", None),
        ("DELETE", "/versions/1", None),
        ("DELETE", "", None),
        ("POST", "/train", {"dataset": "liver"}),
        ("POST", "/retrain", None),
        ("POST", "/versions/1/prevalence", shares),
        ("POST", "/versions/1/recalibrate", {"dataset": "liver"}),
        ("POST", "/versions/1/recalibrate", {"confirmed_cases": True}),
    ]
    true = {"if_served": 3, "if_previous": 2, "if_shadow": 0, "if_newest": 3}
    before = ok(three.http.get("/v1/admin/actions"))

    for method, path, body in changes:
        for field in true:
            refused = three.http.request(method, MODEL + path, json=body, params=true | {field: 1})
            assert (refused.status_code, refused.json()["field"]) == (409, field), path

    assert three.http.post(f"{MODEL}/rollback?if_serving=1").status_code == 422
    assert ok(three.http.get("/v1/admin/actions")) == before
    assert ok(three.http.post(f"{MODEL}/rollback", params=true))["version"] == 2


@on_sqlite
def test_a_promoted_shadow_does_not_come_back(three):
    ok(three.http.post(f"{MODEL}/versions/1/shadow"))
    ok(three.http.post(f"{MODEL}/rollback"))
    assert state(three)["shadow_version"] == 1

    ok(three.promote(1))
    ok(three.http.post(f"{MODEL}/rollback"))

    assert state(three)["shadow_version"] is None


def test_a_rollback_to_a_damaged_version_is_refused_even_where_a_copy_is_loaded(three, services):
    assert ok(three.predict(version=2))
    blob = sa.select(VersionRow.blob_id).filter_by(version=2).scalar_subquery()
    with services.database.appending() as connection:
        connection.execute(sa.update(BlobPartRow).filter_by(blob_id=blob).values(content=b"?"))

    for refused in (three.http.post(f"{MODEL}/rollback"), three.promote(2)):
        assert refused.json()["detail"] == "Version 2 of 'liver' is damaged in the database."

    assert ok(three.predict())["version"] == 3
    three.http.delete(f"{MODEL}/versions/2")
    assert ok(three.http.post(f"{MODEL}/rollback"))["version"] == 1


def test_two_people_save_different_fields_of_the_card(served):
    def save(**fields):
        return served.http.patch(f"{MODEL}/card", json=fields)

    ok(save(intended_use="Triage", expected={"intended_use": ""}))
    ok(save(limits="Adults only", expected={"limits": ""}))
    stale = save(intended_use="Screening", users="Nurses", expected={"intended_use": ""})

    assert (stale.status_code, stale.json()["field"]) == (409, "intended_use")
    card = ok(served.http.get(f"{MODEL}/card"))
    assert {name: text for name, text in card.items() if text} == {
        "intended_use": "Triage",
        "limits": "Adults only",
    }
    assert ok(save(limits=""))["limits"] == ""


@pytest.mark.parametrize("backend", ["postgresql"])
def test_promotions_and_rollbacks_reach_every_process(three, services, tmp_path):
    url = services.database.url.render_as_string(hide_password=False)
    key = three.new_key("admin")["key"]
    with Site(tmp_path, url) as site:
        servers = [site.serve(CONCILIUM_HOME=str(tmp_path / host)) for host in "ab"]
        hosts = [site.clinic(server, key) for server in servers]

        def all_answer_with(version):
            return eventually(lambda: all(ok(h.predict())["version"] == version for h in hosts), 5)

        assert [ok(host.predict())["version"] for host in hosts] == [3, 3]
        with ThreadPoolExecutor() as pool:
            both = pool.map(lambda host: host.http.post(f"{MODEL}/rollback?if_served=3"), hosts)
        assert sorted(response.status_code for response in both) == [200, 409]
        assert all_answer_with(2)
        ok(hosts[1].promote(1))
        assert all_answer_with(1)
        assert len(list(tmp_path.glob("[ab]/models/*"))) == 2
        hosts[0].http.delete(MODEL)
        assert eventually(lambda: not list(tmp_path.glob("[ab]/models/*")), 20)

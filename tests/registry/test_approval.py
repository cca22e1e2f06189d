import pytest

from concilium.errors import Forbidden
from concilium.services.access.actors import Actor
from concilium.services.container import Services
from concilium.services.jobs.execution import execute
from concilium.services.registry.approvals import ApprovalRequest, Approvals
from tests.support.clinic import bearer, ok, table

MODEL = "/v1/admin/models/liver"
on_sqlite = pytest.mark.parametrize("backend", ["sqlite"])


@pytest.fixture
def services(services):
    strict = Services(services.settings.model_copy(update={"require_approval": True}))
    yield strict
    strict.database.engine.dispose()


@pytest.fixture
def lax(services):
    """A process on the same database that does not have the setting."""
    lax = Services(services.settings.model_copy(update={"require_approval": False}))
    yield lax
    lax.database.engine.dispose()


def approve(clinic, version, key=None, model="liver", reason="Validated here"):
    path = f"/v1/admin/models/{model}/versions/{version}/approve"
    return clinic.http.post(path, json={"reason": reason}, headers=bearer(key) if key else None)


def test_a_version_answers_only_once_a_second_person_has_approved_it(clinic):
    clinic.register()
    approver = clinic.new_key("approver")

    job = clinic.train(promote=True)

    assert job["note"] == "Not promoted. Version 1 of 'liver' awaits approval by a second person."
    assert clinic.version(1)["awaits_approval"]
    assert (clinic.promote(1).status_code, clinic.predict(version=1).status_code) == (409, 409)
    assert approve(clinic, 1).status_code == 403
    assert approve(clinic, 1, clinic.new_key("data_scientist")["key"]).status_code == 403
    assert approve(clinic, 1, approver["key"], reason=" ").status_code == 422

    approved = ok(approve(clinic, 1, approver["key"]))

    assert (approved["served"], approved["awaits_approval"]) == (False, False)
    assert approver["id"] in approved["approval"]["by"]
    action = ok(clinic.http.get("/v1/admin/actions"))[0]
    assert (action["action"], action["details"]["reason"]) == ("version.approve", "Validated here")
    assert approve(clinic, 1, approver["key"]).status_code == 409
    ok(clinic.promote(1))
    assert ok(clinic.predict())["version"] == 1


@on_sqlite
def test_an_approval_does_not_pass_to_a_version_made_from_it(served):
    ok(approve(served, 1, served.new_key("approver")["key"]))

    served.copy(1)
    served.run("versions/1/prevalence", prevalence={"healthy": 0.8, "hepatitis": 0.1}, promote=True)

    assert served.version(1, "visitor")["awaits_approval"]
    assert served.version(2)["awaits_approval"]
    assert approve(served, 1, model="visitor").status_code == 403


@on_sqlite
def test_a_worker_that_lacks_the_setting_serves_nothing_unapproved(clinic, lax):
    clinic.register()
    job = ok(clinic.submit(promote=True))

    execute(lax, job["id"])

    assert "awaits approval" in clinic.job(job)["note"]


@on_sqlite
def test_a_version_can_be_examined_while_it_waits(served):
    served.register(table(seed=1), name="local")

    served.run("versions/1/validate", dataset="local")

    assert served.version(1)["validations"]
    assert ok(served.http.get(f"{MODEL}/monitoring?version=1"))["answers"] == 0


@on_sqlite
def test_what_was_served_before_the_rule_stays_served_and_can_be_gone_back_to(served, lax):
    served.copy(1, to="liver")
    for version in (1, 2):
        lax.versions.promote("liver", version, "test")

    assert ok(served.predict())["version"] == 2
    assert ok(served.http.post(f"{MODEL}/rollback"))["version"] == 1
    assert served.promote(2).status_code == 409


@on_sqlite
@pytest.mark.usefixtures("served")
def test_where_people_sign_in_a_key_is_no_second_person(services, tmp_path):
    settings = services.settings.model_copy(update={"oidc_file": tmp_path})
    approvals, asked = Approvals(services.database, settings), ApprovalRequest(reason="Sound")

    with pytest.raises(Forbidden, match="a person approves"):
        approvals.approve("liver", 1, asked, Actor("key", "k", "spare key", "admin"))
    assert approvals.approve("liver", 1, asked, Actor("person", "p", "chair", "approver"))

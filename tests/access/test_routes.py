"""Every route, with every role. Routes are found in the application, so none is missed."""

import re

import pytest
from fastapi.routing import APIRoute

from concilium.api import rules
from concilium.api.app import ROUTES
from concilium.services.access.actors import PERMISSIONS, Actor
from tests.support.clinic import bearer, ok

pytestmark = pytest.mark.parametrize("backend", ["sqlite"])

OPEN = {"GET /healthz", "GET /readyz"}
# Stated apart from the product's own tables, so that opening a route by mistake fails here.
READING = r"GET /(v1/models|cds-services).*"
ANSWERING = r"POST /(v1/models|cds-services)/.*"
WORK = r"GET /v1/admin/(datasets|jobs|validations|comparisons|models)(?!.*/(export|feedback)$).*"
WORK += r"|POST .*/bindings/trial"
RECORDS = r"GET /v1/admin/(predictions.*|models/.*/feedback)"
BUILDING = r"\w+ /v1/admin/(datasets|jobs|comparisons|models)(?!.*/approve$).*"
MAY = {
    "admin": [r".*"],
    "data_scientist": [READING, ANSWERING, WORK, RECORDS, BUILDING],
    "approver": [READING, ANSWERING, WORK, r"POST /v1/admin/models/.*/(approve|promote|rollback)"],
    "auditor": [r"GET (?!.*/versions/.*/export$).*", WORK],
    "predict": [READING, ANSWERING],
    "monitor": [r"GET /metrics"],
}


@pytest.fixture
def routes(clinic):
    """As `METHOD path`, with `liver` for every name."""
    found = {
        f"{method.upper()} {path}"
        for path, methods in ok(clinic.http.get("/openapi.json"))["paths"].items()
        for method in methods
    }
    assert found == {f"{method} {route.path}" for route in ROUTES for method in route.methods}
    return [re.sub(r"{\w+}", "1", each.replace("{name}", "liver")) for each in sorted(found - OPEN)]


def refused(clinic, routes, key, status):
    def status_of(route):
        return clinic.http.request(*route.split(), headers=bearer(key)).status_code

    return {route for route in routes if status_of(route) == status}


def test_every_route_needs_a_live_key(clinic, routes):
    revoked, expired = clinic.new_key("admin"), clinic.new_key("admin", expires_in_days=1e-9)
    ok(clinic.http.get("/v1/models", headers=bearer(revoked["key"])))
    clinic.http.delete(f"/v1/admin/keys/{revoked['id']}")
    routes += ["GET /v1/nowhere", "PUT /v1/models", "GET /v1/admin/keys/"]

    for key in ("", "cnc_guess", revoked["key"], expired["key"]):
        assert refused(clinic, routes, key, 401) == set(routes)


@pytest.mark.parametrize("role", PERMISSIONS)
def test_every_route_with_every_role(clinic, routes, role):
    allowed = {route for route in routes if re.fullmatch("|".join(MAY[role]), route)}

    assert refused(clinic, routes, clinic.new_key(role)["key"], 403) == set(routes) - allowed


def test_every_route_of_another_model_is_shut_to_a_limited_key(clinic, routes):
    key = clinic.new_key(models=["kidney"])["key"]

    assert set(routes) - refused(clinic, routes, key, 403) == {
        "GET /v1/models",
        "GET /cds-services",
    }


def test_no_rule_outlives_its_route(backend):
    paths = [route.replace("{", "").split() for each in rules.ROUTES.values() for route in each]
    found = [rules.Rules(ROUTES).find(method, path) for method, path in paths]

    assert [rule and rule.permission for rule in found] == [
        permission for permission, each in rules.ROUTES.items() for _ in each
    ]


def test_a_route_that_names_no_rule_is_for_admins_alone(backend):
    added = APIRoute("/v1/models/{name}/secrets", lambda: None)

    rule = rules.Rules([*ROUTES, added]).find("GET", "/v1/models/liver/secrets")

    assert [role for role in PERMISSIONS if rule.permission in PERMISSIONS[role]] == ["admin"]


def test_a_second_role_does_not_widen_a_limit(backend):
    person = Actor("person", "1", "A", "auditor", ["liver"], other_roles=("predict",))

    assert person.may("read_models", "kidney")
    assert (person.may("answer", "liver"), person.may("answer", "kidney")) == (True, False)

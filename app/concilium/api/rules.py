"""The permission that each route needs. A route that is not listed here is for admins alone."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from fastapi.routing import APIRoute

from concilium.services.access.actors import ADMINS_ONLY, Permission

_MODEL = "/v1/models/{name}"
_ADMIN_MODEL = "/v1/admin/models/{name}"
_VERSION = "/versions/{version}"

# None is for the routes that need no key.
ROUTES: dict[Permission | None, list[str]] = {
    None: ["GET /healthz", "GET /readyz"],
    "read_models": [
        "GET /v1/models",
        f"GET {_MODEL}",
        f"GET {_MODEL}/versions",
        f"GET {_MODEL}{_VERSION}",
        f"GET {_MODEL}{_VERSION}/report",
        f"GET {_MODEL}{_VERSION}/report.html",
        f"GET {_MODEL}{_VERSION}/validations/{{job_id}}",
        f"GET {_MODEL}{_VERSION}/validations/{{job_id}}/report.html",
        "GET /cds-services",
    ],
    "answer": [
        f"POST {_MODEL}/predict",
        f"POST {_MODEL}/predict/batch",
        f"POST {_MODEL}/predict/file",
        f"POST {_MODEL}/predict/fhir",
        f"POST {_MODEL}/outcomes",
        f"POST {_MODEL}/outcomes/file",
        "POST /cds-services/{name}",
        "POST /cds-services/{name}/feedback",
    ],
    "read_work": [
        "GET /v1/admin/datasets",
        "GET /v1/admin/datasets/{name}",
        f"GET /v1/admin/datasets/{{name}}{_VERSION}",
        "GET /v1/admin/jobs",
        "GET /v1/admin/jobs/{job_id}",
        "GET /v1/admin/validations/{job_id}",
        "GET /v1/admin/validations/{job_id}/report.html",
        "GET /v1/admin/comparisons/{job_id}",
        f"GET {_ADMIN_MODEL}",
        f"GET {_ADMIN_MODEL}/outcomes/dataset",
        f"GET {_ADMIN_MODEL}/card",
        f"GET {_ADMIN_MODEL}/bindings",
        f"POST {_ADMIN_MODEL}/bindings/trial",
        f"GET {_ADMIN_MODEL}/monitoring",
        f"GET {_ADMIN_MODEL}{_VERSION}/datasets",
    ],
    "build": [
        "POST /v1/admin/datasets",
        "DELETE /v1/admin/datasets/{name}",
        f"DELETE /v1/admin/datasets/{{name}}{_VERSION}",
        "POST /v1/admin/jobs/{job_id}/cancel",
        "POST /v1/admin/comparisons",
        f"DELETE {_ADMIN_MODEL}",
        f"POST {_ADMIN_MODEL}/train",
        f"POST {_ADMIN_MODEL}/retrain",
        f"POST {_ADMIN_MODEL}/import/file",
        f"POST {_ADMIN_MODEL}/outcomes/dataset",
        f"PUT {_ADMIN_MODEL}/card",
        f"PATCH {_ADMIN_MODEL}/card",
        f"PUT {_ADMIN_MODEL}/bindings",
        f"DELETE {_ADMIN_MODEL}/bindings",
        f"DELETE {_ADMIN_MODEL}/shadow",
        f"DELETE {_ADMIN_MODEL}{_VERSION}",
        f"GET {_ADMIN_MODEL}{_VERSION}/export",
        f"POST {_ADMIN_MODEL}{_VERSION}/prevalence",
        f"POST {_ADMIN_MODEL}{_VERSION}/recalibrate",
        f"POST {_ADMIN_MODEL}{_VERSION}/validate",
        f"POST {_ADMIN_MODEL}{_VERSION}/shadow",
    ],
    "serve": [f"POST {_ADMIN_MODEL}{_VERSION}/promote", f"POST {_ADMIN_MODEL}/rollback"],
    "approve": [f"POST {_ADMIN_MODEL}{_VERSION}/approve"],
    "read_records": [
        "GET /v1/admin/predictions",
        "GET /v1/admin/predictions/count",
        "GET /v1/admin/predictions/export",
        "GET /v1/admin/predictions/{prediction_id}",
        f"GET {_ADMIN_MODEL}/feedback",
    ],
    "read_actions": [
        "GET /v1/admin/actions",
        "GET /v1/admin/keys",
        "GET /v1/admin/people",
        "GET /v1/admin/erasures",
        "GET /v1/admin/erasures/{erasure_id}",
    ],
    "erase": [
        "POST /v1/admin/erasures",
        "POST /v1/admin/erasures/{erasure_id}/datasets",
        "POST /v1/admin/retention",
    ],
    "manage_access": [
        "POST /v1/admin/keys",
        "DELETE /v1/admin/keys/{key_id}",
        "DELETE /v1/admin/people/{person_id}/sessions",
    ],
    "read_metrics": ["GET /metrics"],
}
_NAME_IN_PATH = re.compile(r"{\w+}")
_NEEDED = {
    _NAME_IN_PATH.sub("*", route): permission
    for permission, routes in ROUTES.items()
    for route in routes
}


def permission_for(method: str, path: str) -> Permission | None:
    """`path` is the route's pattern. None if it needs no key."""
    return _NEEDED.get(_NAME_IN_PATH.sub("*", f"{method} {path}"), ADMINS_ONLY)


class Rule(NamedTuple):
    path: str
    permission: Permission | None
    names: dict[str, str]


class Rules:
    """Finds a request's route as the router will, so that the rule is that route's own."""

    def __init__(self, routes: Iterable[APIRoute]) -> None:
        self._routes = [
            (method, route.path_regex, route.path, permission_for(method, route.path))
            for route in routes
            for method in route.methods or ()
        ]

    def find(self, method: str, path: str) -> Rule | None:
        """None for a page of the console or of the docs, and for what does not exist."""
        for its_method, pattern, its_path, permission in self._routes:
            if its_method == method and (match := pattern.match(path)):
                return Rule(its_path, permission, match.groupdict())
        return None

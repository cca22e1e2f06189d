"""What FastAPI cannot see for itself: keys, problem documents and each method's parameters."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from concilium.api.problems import FHIR_MEDIA_TYPE, FHIR_SUFFIX, MEDIA_TYPE, Problem
from concilium.api.rules import permission_for
from concilium.diagnosis.methods import METHODS
from concilium.services.access.actors import roles_with

_SCHEMAS = "#/components/schemas/"
_PROBLEM = {"content": {MEDIA_TYPE: {"schema": {"$ref": f"{_SCHEMAS}Problem"}}}}
_OUTCOME = {
    "content": {FHIR_MEDIA_TYPE: {"schema": {"title": "OperationOutcome", "type": "object"}}}
}
_TRAIN_EXAMPLES = [
    {"dataset": "liver"},
    {"dataset": "liver", "method": "bagging", "params": {"n_members": 100}, "promote": True},
]


def completed(document: dict[str, Any]) -> dict[str, Any]:
    components = document["components"]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    _describe_parameters(components["schemas"])
    for path, operations in document["paths"].items():
        error = _OUTCOME if path.endswith(FHIR_SUFFIX) else _PROBLEM
        for method, operation in operations.items():
            _describe_access(operation, method.upper(), path)
            operation["responses"].pop("422", None)
            operation["responses"]["4XX"] = error | {"description": "Refused, with the reason."}
            operation["responses"]["503"] = error | {"description": "Try again later."}
    return document


def _describe_access(operation: dict[str, Any], method: str, path: str) -> None:
    permission = permission_for(method, path)
    operation["security"] = [{"key": []}] if permission else []
    if permission:
        roles = f"Roles: {', '.join(roles_with(permission))}."
        operation["description"] = f"{operation.get('description', '')}\n\n{roles}".strip()


def _describe_parameters(schemas: dict[str, Any]) -> None:
    models: list[type[BaseModel]] = [Problem, *METHODS.values()]
    _, extra = models_json_schema(
        [(model, "validation") for model in models],
        ref_template=_SCHEMAS + "{model}",
    )
    schemas.update(extra["$defs"])
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    choices = [{"$ref": _SCHEMAS + params.__name__} for params in METHODS.values()]
    for name in ("Recipe", "TrainRequest"):
        schemas[name]["properties"]["params"]["anyOf"] = choices
    schemas["TrainRequest"]["examples"] = _TRAIN_EXAMPLES

"""Every error as an RFC 9457 problem document, or for a FHIR client as an OperationOutcome."""

import errno
import json
from http import HTTPStatus
from typing import Any

import structlog
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field
from starlette.exceptions import HTTPException
from starlette.responses import Response

from concilium import errors
from concilium.ehr.operation_outcome import operation_outcome
from concilium.services.parsing import invalid_input

MEDIA_TYPE = "application/problem+json"
FHIR_MEDIA_TYPE = "application/fhir+json"
FHIR_SUFFIX = "/predict/fhir"
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    503: {"Retry-After": "2"},
}

log = structlog.get_logger()


class Problem(BaseModel):
    model_config = ConfigDict(extra="allow")

    type: str = Field(examples=["urn:concilium:problem:invalid_input"])
    title: str = Field(examples=["Unprocessable Entity"])
    status: int = Field(examples=[422])
    detail: str = Field(examples=["'age' accepts a finite number, or null."])
    field: str | None = Field(None, examples=["age"])
    row: int | None = Field(None, description="The row of the file, counted from 1.")
    column: str | None = None
    option: str | None = Field(None, description="The option that would settle the matter.")


def problem_of(error: errors.ConciliumError) -> dict[str, Any]:
    return (
        _problem(error.status, error.message, f"urn:concilium:problem:{error.code}") | error.where
    )


def problem_response(error: Exception, request_id: str, path: str) -> Response:
    headers: dict[str, str] = {}
    if isinstance(error, RequestValidationError):
        error = _invalid_request(error)
    # FastAPI wraps whatever goes wrong while it reads a body.
    cause = error.__cause__ if isinstance(error, HTTPException) else error
    if isinstance(cause, OSError) and cause.errno == errno.ENOSPC:
        error = errors.Unavailable("The server's disk is full. Try again once there is room.")
    elif isinstance(cause, RecursionError) and cause is not error:
        error = errors.InvalidInput("The body is nested too deeply.")
    if isinstance(error, errors.ConciliumError):
        problem = problem_of(error)
    elif isinstance(error, HTTPException):
        problem = _problem(error.status_code, error.detail)
        headers.update(error.headers or {})
    else:
        log.error("unexpected error", request_id=request_id, exc_info=error)
        problem = _problem(500, "An unexpected error. The server's log has this request's id.")
    status = problem["status"]
    headers |= _HEADERS.get(status, {})
    if path.endswith(FHIR_SUFFIX):
        return Response(json.dumps(operation_outcome(problem)), status, headers, FHIR_MEDIA_TYPE)
    return Response(json.dumps(problem), status, headers, MEDIA_TYPE)


def _problem(status: int, detail: str, kind: str = "about:blank") -> dict[str, Any]:
    return {"type": kind, "title": HTTPStatus(status).phrase, "status": status, "detail": detail}


def _invalid_request(error: RequestValidationError) -> errors.InvalidInput:
    faults = error.errors()
    if faults[0]["type"] == "json_invalid":
        return errors.InvalidInput(f"The body is not JSON, from character {faults[0]['loc'][1]}.")
    if faults[0]["loc"] == ("body",) and faults[0]["type"] != "value_error":
        return errors.InvalidInput("Send a JSON object, with Content-Type: application/json.")
    # A location starts with "body", "query" or "path", which is no part of the field's name.
    return invalid_input([fault | {"loc": fault["loc"][1:]} for fault in faults])

"""An error as a FHIR R4 OperationOutcome."""

from typing import Any

PROBLEM_SYSTEM = "urn:concilium:problem"
_BY_PROBLEM = {
    "incomplete_record": "required",
    "ineligible": "business-rule",
    "several_patients": "multiple-matches",
}
_BY_STATUS = {
    401: "login",
    403: "forbidden",
    404: "not-found",
    405: "not-supported",
    408: "timeout",
    409: "conflict",
    413: "too-long",
    422: "invalid",
    429: "throttled",
    500: "exception",
    503: "transient",
}


def operation_outcome(problem: dict[str, Any]) -> dict[str, Any]:
    """From an RFC 9457 problem document."""
    system, _, code = problem["type"].rpartition(":")
    details = {"text": problem["detail"]}
    if system == PROBLEM_SYSTEM:
        details["coding"] = [{"system": system, "code": code}]
    issue = {
        "severity": "error",
        "code": _BY_PROBLEM.get(code) or _BY_STATUS.get(problem["status"], "processing"),
        "details": details,
        "diagnostics": problem["detail"],
    }
    if problem.get("field", "").startswith("Bundle."):
        issue["expression"] = [problem["field"]]
    return {"resourceType": "OperationOutcome", "issue": [issue]}

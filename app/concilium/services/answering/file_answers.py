"""Answering every row of a table, as a table."""

from typing import Any

from concilium.errors import InvalidInput
from concilium.services.access.actors import Actor
from concilium.services.answering.predictions import Answered, Predictions
from concilium.services.registry.artifacts import LoadedVersion
from concilium.tables.files.case_files import CaseRow, read_cases
from concilium.tables.schema import ReadOptions


def answer_file(
    predictions: Predictions,
    loaded: LoadedVersion,
    caller: Actor,
    content: bytes,
    read: ReadOptions,
) -> list[dict[str, Any]]:
    """One flat row for each case, all with the same keys."""
    cases = read_cases(content, loaded.model.schema, read)
    requests = (
        {"features": case.features, "case_id": case.case_id, "patient_id": case.patient_id}
        for case in cases
    )
    results = predictions.answer_each(loaded, caller, requests)
    blank = dict.fromkeys(_columns(loaded))
    return [blank | _row(case, result) for case, result in zip(cases, results, strict=True)]


def _columns(loaded: LoadedVersion) -> list[str]:
    model = loaded.model
    return [
        *("row", "case_id", "patient_id", "prediction", "probability"),
        *(f"p({label})" for label in model.schema.classes),
        *(["risk"] if model.schema.normal else []),
        *(["flag"] if model.recipe.operating_point else []),
        *("prediction_set", "agreement", "review", "warnings", "error", "version", "id"),
    ]


def _row(case: CaseRow, result: Answered | InvalidInput) -> dict[str, Any]:
    row = {"row": case.row, "case_id": case.case_id, "patient_id": case.patient_id}
    if isinstance(result, InvalidInput):
        return row | {"error": result.message}
    answer = result.summary
    plain = ("prediction", "risk", "flag", "agreement", "version", "id")
    return {
        **row,
        **{name: answer.get(name) for name in plain if name in answer},
        **{f"p({label})": share for label, share in answer["probabilities"].items()},
        "probability": answer["probabilities"][answer["prediction"]],
        "prediction_set": " | ".join(answer["prediction_set"]),
        "review": " | ".join(answer["review"]["reasons"]) or None,
        "warnings": " ".join(warning["message"] for warning in answer["warnings"]) or None,
    }

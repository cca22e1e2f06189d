"""Answering every row of a table, as a table."""

from typing import Any, NamedTuple

import msgspec

from concilium.errors import InvalidInput, TooLarge
from concilium.services.access.actors import Actor
from concilium.services.answering.predictions import Answered, Predictions
from concilium.services.registry.artifacts import LoadedVersion
from concilium.tables.columns.spelling import listing
from concilium.tables.files.case_files import CaseFile, CaseRow, read_cases
from concilium.tables.files.limits import MEGABYTE
from concilium.tables.schema import Notice, ReadOptions

# A compressed file of a few kilobytes can hold a million rows. Its records may take this much
# room, and so many times the file's size besides.
RECORD_BYTES, RECORD_BYTES_A_BYTE = 32 * MEGABYTE, 200
_WARNING_BYTES = 100


class AnsweredFile(NamedTuple):
    rows: list[dict[str, Any]]
    """One flat row for each case, all with the same keys."""
    warnings: list[Notice]
    """About the file as a whole."""


def score_file(
    predictions: Predictions,
    loaded: LoadedVersion,
    caller: Actor,
    content: bytes,
    read: ReadOptions,
) -> AnsweredFile:
    """A row that is refused has its `error`, and spoils no other."""
    cases = read_cases(content, loaded.model.schema, read)
    _check_room(loaded, cases, RECORD_BYTES + RECORD_BYTES_A_BYTE * len(content))
    requests = (
        {"features": case.features, "case_id": case.case_id, "patient_id": case.patient_id}
        for case in cases
    )
    results = predictions.answer_each(loaded, caller, requests)
    blank = dict.fromkeys(_columns(loaded))
    rows = [blank | _row(case, result, cases) for case, result in zip(cases, results, strict=True)]
    return AnsweredFile(rows, _warnings(cases))


def _check_room(loaded: LoadedVersion, cases: CaseFile, room: int) -> None:
    model = loaded.model
    [(summary, votes)] = model.answer([model.encoder.encode(model.typical_case())])
    answer, taken = len(msgspec.json.encode(summary)) + len(votes), 0
    for fitting, case in enumerate(cases):
        gaps = [*case.features.values()].count(None)
        taken += answer + len(msgspec.json.encode(case)) + gaps * _WARNING_BYTES
        if taken > room:
            raise TooLarge(
                f"The records of {len(cases):,} cases would take over {room // MEGABYTE:,} MB, the "
                f"limit for a file of this size. Send at most {fitting:,} rows at a time.",
                field="file",
            )


def _warnings(cases: CaseFile) -> list[Notice]:
    if not cases.extra_columns:
        return cases.warnings
    message = f"These columns played no part: {listing(cases.extra_columns)}."
    return [*cases.warnings, Notice(code="unused_columns", message=message)]


def _columns(loaded: LoadedVersion) -> list[str]:
    model = loaded.model
    return [
        *("row", "case_id", "patient_id", "prediction", "probability"),
        *(f"p({label})" for label in model.schema.classes),
        *(["risk"] if model.schema.normal else []),
        *(["flag"] if model.recipe.operating_point else []),
        *("prediction_set", "agreement", "review", "warnings", "error", "version", "id"),
    ]


def _row(case: CaseRow, result: Answered | InvalidInput, file: CaseFile) -> dict[str, Any]:
    row = {"row": case.row, "case_id": case.case_id, "patient_id": case.patient_id}
    if isinstance(result, InvalidInput):
        return row | {"error": file.problems.get(case.row) or result.message}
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

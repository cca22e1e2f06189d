"""The audit trail: every answer, and every change."""

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from concilium.api.context import Caller, Use
from concilium.services.records.actions import Action, ActionSearch
from concilium.services.records.audit import (
    PredictionExport,
    PredictionRecord,
    PredictionSearch,
    PredictionSummary,
)
from concilium.services.records.erasure import Erased, ErasureRequest, Forgotten, RetentionRequest

router = APIRouter(prefix="/v1/admin", tags=["audit"])

_MEDIA_TYPES = {"jsonl": "application/jsonl", "csv": "text/csv"}


@router.get("/predictions")
def search_predictions(
    search: Annotated[PredictionSearch, Query()], use: Use, actor: Caller
) -> list[PredictionSummary]:
    """Newest first. The search is recorded among the actions."""
    return use.audit.search(search, actor)


@router.get(
    "/predictions/export",
    response_class=StreamingResponse,
    responses={200: {"content": {kind: {} for kind in _MEDIA_TYPES.values()}}},
)
def export_predictions(
    export: Annotated[PredictionExport, Query()], use: Use, actor: Caller
) -> StreamingResponse:
    """Whole records, newest first. They hold patient values."""
    headers = {"Content-Disposition": f'attachment; filename="audit.{export.format}"'}
    pieces = use.audit.export(export, actor)
    return StreamingResponse(pieces, headers=headers, media_type=_MEDIA_TYPES[export.format])


@router.get("/predictions/{prediction_id}")
def read_prediction(prediction_id: str, use: Use, actor: Caller) -> PredictionRecord:
    """What was asked, by whom, and the answer as it was given."""
    return use.audit.get(prediction_id, actor)


@router.get("/actions")
def list_actions(page: Annotated[ActionSearch, Query()], use: Use) -> list[Action]:
    return use.actions.search(page)


@router.post("/erasures")
def erase_patients(asked: ErasureRequest, use: Use, actor: Caller) -> Erased:
    """Delete the patients' records and rewrite the database's files. Answers wait meanwhile."""
    return use.erasure.erase(asked, actor)


@router.post("/retention")
def expire_records(asked: RetentionRequest, use: Use, actor: Caller) -> Forgotten:
    """Delete older records and rewrite the database's files. Answers wait meanwhile."""
    return use.erasure.expire(asked, actor)

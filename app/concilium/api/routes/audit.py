"""The audit trail: every answer, and every change."""

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from concilium.api.context import Caller, Use
from concilium.services.records.actions import Action, ActionSearch
from concilium.services.records.audit import (
    PredictionExport,
    PredictionFilter,
    PredictionRecord,
    PredictionSearch,
    PredictionSummary,
)
from concilium.services.records.erasure import Erased, ErasureRequest, Forgotten, RetentionRequest
from concilium.services.registry.datasets import DatasetDetail
from concilium.services.shapes import Paging

router = APIRouter(prefix="/v1/admin", tags=["audit"])

_MEDIA_TYPES = {"jsonl": "application/jsonl", "csv": "text/csv"}


class Count(BaseModel):
    records: int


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


@router.get("/predictions/count")
def count_predictions(wanted: Annotated[PredictionFilter, Query()], use: Use) -> Count:
    """How many records an export with these filters would hold."""
    return Count(records=use.audit.count(wanted))


@router.get("/predictions/{prediction_id}")
def read_prediction(prediction_id: str, use: Use, actor: Caller) -> PredictionRecord:
    """What was asked, by whom, and the answer as it was given."""
    return use.audit.get(prediction_id, actor)


@router.get("/actions")
def list_actions(page: Annotated[ActionSearch, Query()], use: Use) -> list[Action]:
    return use.actions.search(page)


@router.post("/erasures")
def erase_patients(asked: ErasureRequest, use: Use, actor: Caller) -> Erased:
    """Delete the patients' records now. Wiping the files follows, and stops no answer."""
    return use.erasure.erase(asked, actor)


@router.get("/erasures")
def list_erasures(page: Annotated[Paging, Query()], use: Use) -> list[Erased]:
    """Erasures and purges by age, newest first."""
    return use.erasure.recent(page)


@router.get("/erasures/{erasure_id}")
def read_erasure(erasure_id: str, use: Use) -> Erased:
    """Where its wiping stands, and what still holds the patients."""
    return use.erasure.get(erasure_id)


@router.post("/erasures/{erasure_id}/datasets", status_code=201, response_model_exclude_none=True)
def remake_datasets(erasure_id: str, use: Use, actor: Caller) -> list[DatasetDetail]:
    """Give each dataset whose newest version holds the patients a next version without them."""
    return use.erasure.remake_datasets(erasure_id, actor)


@router.post("/retention")
def expire_records(asked: RetentionRequest, use: Use, actor: Caller) -> Forgotten:
    """Delete older records now. The list of erasures shows where their wiping stands."""
    return use.erasure.expire(asked, actor)

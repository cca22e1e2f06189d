"""The audit trail: every answer, and every change."""

from typing import Annotated

from fastapi import APIRouter, Query

from concilium.api.context import Use
from concilium.services.actions import Action
from concilium.services.audit import PredictionRecord, PredictionSearch, PredictionSummary
from concilium.services.pages import Page

router = APIRouter(prefix="/v1/admin", tags=["audit"])


@router.get("/predictions")
def search_predictions(
    search: Annotated[PredictionSearch, Query()], use: Use
) -> list[PredictionSummary]:
    return use.audit.search(search)


@router.get("/predictions/{prediction_id}")
def read_prediction(prediction_id: str, use: Use) -> PredictionRecord:
    """What was asked, by whom, and the answer as it was given."""
    return use.audit.get(prediction_id)


@router.get("/actions")
def list_actions(page: Annotated[Page, Query()], use: Use) -> list[Action]:
    return use.actions.search(page)

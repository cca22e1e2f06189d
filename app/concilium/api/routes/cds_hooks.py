"""CDS Hooks 2.0: each bound model is a service of the same name."""

from typing import Annotated, Any

from fastapi import APIRouter, Query

from concilium.api.context import Caller, Use
from concilium.api.routes.fhir import AsOf, RawBody, takes
from concilium.ehr.feedback import Reactions
from concilium.ehr.hooks import HOOK, describe_service
from concilium.services.ehr.assessments import Assessor
from concilium.services.ehr.feedback import CardFeedback, Receipt
from concilium.services.shapes import Paging

CDS_PATH = "/cds-services"
_CALL = {
    "hook": HOOK,
    "hookInstance": "7b1c6f0e-52d4-4c57-9a0b-3f1de4a6c821",
    "context": {"userId": "Practitioner/1", "patientId": "1"},
}

router = APIRouter(tags=["health record"])


@router.get(CDS_PATH)
def discover_services(use: Use, caller: Caller) -> dict[str, Any]:
    """The models that are bound and served, each with its prefetch templates."""
    bound = use.bindings.served().items()
    return {"services": [describe_service(*each) for each in bound if caller.may_use(each[0])]}


@router.post(CDS_PATH + "/{name}", openapi_extra=takes("application/json", _CALL))
def call_service(
    name: str, body: RawBody, use: Use, actor: Caller, as_of: AsOf = None
) -> dict[str, Any]:
    """One card, or none for an ineligible patient. 412 if a search's results were not all sent."""
    return Assessor(use, name, None, as_of).answer_hook(body, actor)


@router.post(CDS_PATH + "/{name}/feedback")
def give_feedback(name: str, reactions: Reactions, use: Use, actor: Caller) -> Receipt:
    return use.feedback.record(name, reactions.feedback, actor)


@router.get("/v1/admin/models/{name}/feedback")
def list_feedback(name: str, page: Annotated[Paging, Query()], use: Use) -> list[CardFeedback]:
    """What clinicians did with the model's cards, newest first."""
    return use.feedback.search(name, page)

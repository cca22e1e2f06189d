"""A FHIR R4 Bundle in, a RiskAssessment out."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import JSONResponse

from concilium.api.context import Caller, Pin, Use
from concilium.api.problems import FHIR_MEDIA_TYPE, FHIR_SUFFIX
from concilium.services.ehr.assessments import Assessor

router = APIRouter(tags=["health record"])


class FhirResponse(JSONResponse):
    media_type = FHIR_MEDIA_TYPE


async def _body(request: Request) -> bytes:
    return await request.body()


RawBody = Annotated[bytes, Depends(_body)]
AsOf = Annotated[
    str | None,
    Query(description="A date, or a time with its zone. By default, now.", examples=["2024-05-31"]),
]


def takes(media_type: str, example: dict[str, Any]) -> dict[str, Any]:
    """Describe a body whose shape another specification defines."""
    schema = {"type": "object", "required": list(example), "examples": [example]}
    return {"requestBody": {"required": True, "content": {media_type: {"schema": schema}}}}


@router.post(
    "/v1/models/{name}" + FHIR_SUFFIX,
    response_class=FhirResponse,
    response_model=dict[str, Any],
    openapi_extra=takes(FHIR_MEDIA_TYPE, {"resourceType": "Bundle"}),
)
def predict_from_bundle(
    name: str,
    body: RawBody,
    use: Use,
    actor: Caller,
    version: Pin = None,
    as_of: AsOf = None,
) -> FhirResponse:
    """Answer from one patient's Bundle. The RiskAssessment's `id` is its audit record's."""
    return FhirResponse(Assessor(use, name, version, as_of).answer_bundle(body, actor))

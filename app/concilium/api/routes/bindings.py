"""Where in a patient's record a model's features are found."""

from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Query, Response

from concilium.api.context import Caller, Pin, Use
from concilium.api.routes.fhir import AsOf
from concilium.ehr.bindings import Bindings
from concilium.ehr.trial import Trial
from concilium.services.shapes import RequestBody

router = APIRouter(prefix="/v1/admin/models/{name}/bindings", tags=["health record"])

IfDigest = Annotated[
    str | None,
    Query(description="The `ETag` that you read, or empty for no bindings. 409 if it has changed."),
]


class TrialRequest(RequestBody):
    bundle: dict[str, Any]
    bindings: Bindings | None = None


@router.get("", response_model_exclude_defaults=True)
def read_bindings(name: str, use: Use, response: Response) -> Bindings:
    """The `ETag` header holds their digest."""
    return _tagged(use.bindings.get(name), response)


@router.put("", response_model_exclude_defaults=True)
def write_bindings(
    name: str,
    bindings: Bindings,
    use: Use,
    actor: Caller,
    response: Response,
    if_digest: IfDigest = None,
) -> Bindings:
    """Replace them. They must cover the served version, and may also cover others."""
    return _tagged(use.bindings.put(name, bindings, actor, _unquoted(if_digest)), response)


@router.delete("", status_code=204)
def delete_bindings(name: str, use: Use, actor: Caller, if_digest: IfDigest = None) -> None:
    """The model stops answering over FHIR and CDS Hooks."""
    use.bindings.delete(name, actor, _unquoted(if_digest))


@router.post("/trial")
def try_bindings(
    name: str, request: TrialRequest, use: Use, version: Pin = None, as_of: AsOf = None
) -> Trial:
    """What these bindings, or else the stored ones, read from a Bundle. Nothing is stored."""
    bundle = msgspec.json.encode(request.bundle)
    return use.bindings.trial(name, request.bindings, bundle, as_of, version)


def _tagged(bindings: Bindings, response: Response) -> Bindings:
    response.headers["ETag"] = f'"{bindings.digest}"'
    return bindings


def _unquoted(tag: str | None) -> str | None:
    return tag and tag.strip('"')

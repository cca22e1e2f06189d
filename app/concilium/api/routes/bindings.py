"""Where in a patient's record a model's features are found."""

from fastapi import APIRouter

from concilium.api.context import Caller, Use
from concilium.ehr.bindings import Bindings

router = APIRouter(prefix="/v1/admin/models/{name}/bindings", tags=["health record"])


@router.get("", response_model_exclude_defaults=True)
def read_bindings(name: str, use: Use) -> Bindings:
    return use.bindings.get(name)


@router.put("", response_model_exclude_defaults=True)
def write_bindings(name: str, bindings: Bindings, use: Use, actor: Caller) -> Bindings:
    """Replace them. They must cover the served version, and may also cover others."""
    return use.bindings.put(name, bindings, actor)


@router.delete("", status_code=204)
def delete_bindings(name: str, use: Use, actor: Caller) -> None:
    """The model stops answering over FHIR and CDS Hooks."""
    use.bindings.delete(name, actor)

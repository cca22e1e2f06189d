"""Moving a version between sites."""

from fastapi import APIRouter, Response, UploadFile

from concilium.api.context import Caller, Number, Use
from concilium.services.registry.transfer import Imported

router = APIRouter(prefix="/v1/admin/models/{name}", tags=["versions"])


@router.get("/versions/{version}/export")
def export_version(
    name: str, version: Number, use: Use, actor: Caller, force: bool = False
) -> Response:
    """The version with its reports, card and bindings. If it holds patients' rows, 409."""
    content = use.transfer.export(name, version, force, actor)
    headers = {"Content-Disposition": f'attachment; filename="{name}-{version}.json"'}
    return Response(content, headers=headers, media_type="application/json")


@router.post("/import/file", status_code=201)
def import_version(name: str, file: UploadFile, use: Use, actor: Caller) -> Imported:
    """Store an exported version as this model's next. It is not promoted."""
    return use.transfer.bring_in(name, file.file.read(), actor)

"""Registering, describing and deleting tables."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Response

from concilium.api.context import Caller, Number, Use
from concilium.api.forms import DatasetForm
from concilium.services.registry.datasets import DatasetDetail, DatasetSummary
from concilium.services.registry.expectations import ExpectedNewest

router = APIRouter(prefix="/v1/admin/datasets", tags=["datasets"])

Expects = Annotated[ExpectedNewest, Query()]


@router.post(
    "",
    status_code=201,
    response_model_exclude_none=True,
    responses={200: {"model": DatasetDetail, "description": "A dry run."}},
)
def register_dataset(
    form: Annotated[DatasetForm, Form(media_type="multipart/form-data")],
    response: Response,
    use: Use,
    actor: Caller,
    expected: Expects,
) -> DatasetDetail:
    """Read, check and store a table. A known name gets a new version."""
    if form.dry_run:
        response.status_code = 200
        return use.datasets.preview(form.name, form.content(), form.options())
    return use.datasets.register(
        form.name, form.content(), form.options(), actor, expected.if_newest
    )


@router.get("")
def list_datasets(use: Use) -> list[DatasetSummary]:
    return use.datasets.all()


@router.get("/{name}", response_model_exclude_none=True)
def describe_dataset(name: str, use: Use) -> DatasetDetail:
    """The newest version."""
    return use.datasets.describe(name)


@router.get("/{name}/versions/{version}", response_model_exclude_none=True)
def describe_dataset_version(name: str, version: Number, use: Use) -> DatasetDetail:
    return use.datasets.describe(name, version)


@router.delete("/{name}", status_code=204)
def delete_dataset(name: str, use: Use, actor: Caller, expected: Expects) -> None:
    """Delete every version. 409, and nothing is deleted, while a model or a job needs one."""
    use.datasets.delete(name, None, actor, expected.if_newest)


@router.delete("/{name}/versions/{version}", status_code=204)
def delete_dataset_version(
    name: str, version: Number, use: Use, actor: Caller, expected: Expects
) -> None:
    use.datasets.delete(name, version, actor, expected.if_newest)

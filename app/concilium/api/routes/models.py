"""What any caller may read about a model."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from concilium.api.context import Caller, Number, Pin, Use
from concilium.evaluation.results import Report
from concilium.services.registry.evidence import VersionReport
from concilium.services.registry.versions import ModelDescription, ModelSummary, Version

router = APIRouter(prefix="/v1/models", tags=["models"])


@router.get("")
def list_models(use: Use, caller: Caller) -> list[ModelSummary]:
    return [model for model in use.versions.models() if caller.may_use(model.name)]


@router.get("/{name}", response_model_exclude_none=True)
def describe_model(name: str, use: Use, version: Pin = None) -> ModelDescription:
    """The classes, and the features that a case must hold."""
    return use.versions.describe(name, version)


@router.get("/{name}/versions")
def list_versions(name: str, use: Use) -> list[Version]:
    return use.versions.all(name)


@router.get("/{name}/versions/{version}")
def describe_version(name: str, version: Number, use: Use) -> Version:
    return use.versions.get(name, version)


@router.get("/{name}/versions/{version}/report")
def read_report(name: str, version: Number, use: Use) -> VersionReport:
    """Cross-validated figures with 95% intervals, and the version's validations in brief."""
    return use.reports.report(name, version)


@router.get("/{name}/versions/{version}/report.html", response_class=HTMLResponse)
def read_report_document(name: str, version: Number, use: Use) -> str:
    """The report and the model card as one printable file."""
    return use.reports.document(name, version)


@router.get("/{name}/versions/{version}/validations/{job_id}")
def read_version_validation(name: str, version: Number, job_id: str, use: Use) -> Report:
    """The whole report of one of the version's `validations`."""
    return use.reports.version_validation(name, version, job_id)


@router.get(
    "/{name}/versions/{version}/validations/{job_id}/report.html", response_class=HTMLResponse
)
def read_version_validation_document(name: str, version: Number, job_id: str, use: Use) -> str:
    return use.reports.version_validation_document(name, version, job_id)

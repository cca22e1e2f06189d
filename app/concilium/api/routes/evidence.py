"""External validation, and methods side by side."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from concilium.api.context import Caller, Number, Use
from concilium.evaluation.results import Comparison, Report
from concilium.services.jobs.submission import Job
from concilium.services.jobs.tasks import ComparisonRequest, DatasetChoice
from concilium.services.registry.datasets import DatasetSummary

router = APIRouter(prefix="/v1/admin", tags=["validation"])


@router.get("/models/{name}/versions/{version}/datasets")
def list_suitable_datasets(name: str, version: Number, use: Use) -> list[DatasetSummary]:
    """The datasets that could validate or recalibrate the version."""
    return use.datasets.suited_to(name, version)


@router.post("/models/{name}/versions/{version}/validate", status_code=202)
def validate(name: str, version: Number, choice: DatasetChoice, use: Use, actor: Caller) -> Job:
    """Evaluate a stored version on another dataset, less any rows that it was trained on."""
    return use.jobs.validate(name, version, choice, actor)


@router.get("/validations/{job_id}")
def read_validation(job_id: str, use: Use) -> Report:
    return use.reports.validation(job_id)


@router.get("/validations/{job_id}/report.html", response_class=HTMLResponse)
def read_validation_document(job_id: str, use: Use) -> str:
    return use.reports.validation_document(job_id)


@router.post("/comparisons", status_code=202)
def compare(asked: ComparisonRequest, use: Use, actor: Caller) -> Job:
    """Cross-validate several recipes on the same folds. No version is stored."""
    return use.jobs.compare(asked, actor)


@router.get("/comparisons/{job_id}")
def read_comparison(job_id: str, use: Use) -> Comparison:
    return use.reports.comparison(job_id)

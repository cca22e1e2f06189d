"""Following and cancelling jobs."""

from typing import Annotated

from fastapi import APIRouter, Query

from concilium.api.context import Caller, Use
from concilium.services.jobs.submission import Job, JobSearch

router = APIRouter(prefix="/v1/admin/jobs", tags=["jobs"])


@router.get("")
def list_jobs(search: Annotated[JobSearch, Query()], use: Use) -> list[Job]:
    return use.jobs.search(search)


@router.get("/{job_id}")
def read_job(job_id: str, use: Use) -> Job:
    return use.jobs.get(job_id)


@router.post("/{job_id}/cancel")
def cancel_job(job_id: str, use: Use, actor: Caller) -> Job:
    return use.jobs.cancel(job_id, actor)

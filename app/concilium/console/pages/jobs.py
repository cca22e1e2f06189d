"""Following jobs, and reading what they found."""

from contextlib import suppress

from starlette.responses import JSONResponse, Response

from concilium.console.rendering import download, go_to
from concilium.console.routing import Pages
from concilium.console.visit import Visit
from concilium.errors import NotFound
from concilium.services.jobs.submission import JobSearch
from concilium.services.parsing import parse

pages = Pages()


@pages.get("/jobs")
def list_jobs(visit: Visit) -> Response:
    search = parse(JobSearch, dict(visit.request.query_params))
    return visit.page("jobs.html", jobs=visit.use.jobs.search(search), search=search)


@pages.get("/jobs/{job_id}")
def show_job(visit: Visit, job_id: str) -> Response:
    job, reports = visit.use.jobs.get(job_id), visit.use.reports
    done = job.kind if job.status == "succeeded" else None
    stored = None
    if done == "train" and job.model and job.version:
        with suppress(NotFound):  # A job outlives its version.
            stored = visit.use.versions.get(job.model, job.version)
    return visit.page(
        "job.html",
        job=job,
        stored=stored,
        report=reports.validation(job_id) if done == "validate" else None,
        comparison=reports.comparison(job_id) if done == "compare" else None,
        no_worker=job.status == "queued" and not visit.use.workers.count(),
    )


@pages.get("/jobs/{job_id}/progress", active=False)
def read_progress(visit: Visit, job_id: str) -> Response:
    job = visit.use.jobs.get(job_id)
    return JSONResponse(job.model_dump(include={"status", "progress", "stage"}))


@pages.post("/jobs/{job_id}/cancel", retry=show_job)
def cancel_job(visit: Visit, job_id: str) -> Response:
    visit.use.jobs.cancel(job_id, visit.actor)
    return go_to(f"/jobs/{job_id}")


@pages.get("/jobs/{job_id}/download")
def download_validation(visit: Visit, job_id: str) -> Response:
    job = visit.use.jobs.get(job_id)
    filename = f"{job.model}-v{job.version}-on-{job.dataset}.html"
    return download(visit.use.reports.validation_document(job_id), filename)

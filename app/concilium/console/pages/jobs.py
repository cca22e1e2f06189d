"""Following jobs, and reading what they found."""

from contextlib import suppress

from starlette.responses import JSONResponse, Response

from concilium.console.rendering import go_to
from concilium.console.routing import Pages
from concilium.console.visit import Visit
from concilium.errors import NotFound
from concilium.services.jobs.submission import JobSearch
from concilium.services.parsing import parse

pages = Pages()


@pages.get("/jobs", needs="read_work")
def list_jobs(visit: Visit) -> Response:
    """Newest first."""
    search = parse(JobSearch, visit.query("before"))
    return visit.page("jobs/list.html", jobs=visit.use.jobs.search(search), search=search)


@pages.get("/jobs/{job_id}", needs="read_work")
def show_job(visit: Visit, job_id: str) -> Response:
    """Its progress, and then what it made."""
    job, reports = visit.use.jobs.get(job_id), visit.use.reports
    done = job.kind if job.status == "succeeded" else None
    stored = None
    if done and job.model and job.version:
        with suppress(NotFound):  # A job outlives its version.
            stored = visit.use.versions.get(job.model, job.version)
    return visit.page(
        "jobs/job.html",
        job=job,
        stored=stored,
        report=reports.validation(job_id) if done == "validate" else None,
        comparison=reports.comparison(job_id) if done == "compare" else None,
        no_worker=job.status == "queued" and not visit.use.workers.count(),
    )


@pages.get("/jobs/{job_id}/progress", needs="read_work", active=False)
def read_progress(visit: Visit, job_id: str) -> Response:
    """For the job's page to poll."""
    job = visit.use.jobs.get(job_id)
    return JSONResponse(job.model_dump(include={"status", "progress", "stage"}))


@pages.post(
    "/jobs/{job_id}/cancel", needs="build", retry=show_job, unsaved="The job was not cancelled."
)
def cancel_job(visit: Visit, job_id: str) -> Response:
    """Its work so far is lost."""
    visit.use.jobs.cancel(job_id, visit.actor)
    return go_to(f"/jobs/{job_id}")

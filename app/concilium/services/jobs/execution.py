"""Doing a job's work. Only a worker's child process imports this, and the fitting libraries."""

import time
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import NamedTuple

import structlog
from sqlalchemy.orm import Session

from concilium.diagnosis.artifact import dump_model, load_model
from concilium.diagnosis.fitting.contest import Contestant, contest
from concilium.diagnosis.fitting.progress import part_of
from concilium.diagnosis.held_out_file import dump_held_out
from concilium.diagnosis.model import Model
from concilium.diagnosis.recalibration import recalibrate, restate
from concilium.diagnosis.training import Trained, compare_recipes, train
from concilium.diagnosis.validation import validate
from concilium.errors import ConciliumError
from concilium.evaluation.held_out import HeldOut
from concilium.evaluation.monitoring.drift import DriftReference
from concilium.evaluation.monitoring.gate import Gate
from concilium.evaluation.results import Report
from concilium.reports.card import Change
from concilium.services.container import Services
from concilium.services.jobs.stored_version import REFITTED, StoredVersion
from concilium.services.jobs.tasks import CompareTask, TrainTask, ValidateTask
from concilium.services.lookups import find_job, find_version
from concilium.services.registry.promotion import serve_if_fit
from concilium.services.registry.publishing import Origin, add_version, version_row
from concilium.storage.database import Outage
from concilium.storage.rows.base import now
from concilium.storage.rows.registry import JobRow, ValidationRow, VersionRow
from concilium.tables.columns.compatibility import breaking_changes
from concilium.tables.dataset import Dataset

PROGRESS_EVERY_SECONDS = 0.2


log = structlog.get_logger()


def execute(services: Services, job_id: str) -> None:
    """Leave the job succeeded or failed, unless the database is away."""
    try:
        Execution(services, job_id).run()
    except Outage:
        raise
    except ConciliumError as error:
        services.attempts.fail(job_id, error.message)
    except MemoryError:
        services.attempts.fail(job_id, "The worker ran out of memory. Try fewer members.")
    except Exception as error:
        # A library's own text may quote patient values, so only the type is kept.
        log.exception("job failed", job=job_id)
        services.attempts.fail(
            job_id, f"An unexpected {type(error).__name__} ended the job. See the worker's log."
        )


class _Made(NamedTuple):
    model: Model
    report: Report
    held_out: HeldOut | None
    reference: DriftReference
    gate: Gate | None = None

    @classmethod
    def of(cls, model: Model, report: Report, held_out: HeldOut) -> "_Made":
        """Drift is measured against the rows of the report."""
        rows, _ = held_out.dataset.aligned_to(model.schema)
        reference = DriftReference.of(rows, model.recipe.stated_shares(model.schema))
        return cls(model, report, held_out, reference)


class Execution:
    def __init__(self, services: Services, job_id: str) -> None:
        self._services = services
        self._job = services.jobs.get(job_id)
        self._name = self._job.model or ""
        self._threads = services.settings.job_threads
        self._stage, self._next_progress = "", 0.0

    def run(self) -> None:
        with self._services.database.reading() as session:
            task = find_job(session, self._job.id).task
        match self._job.kind:
            case "train":
                self._make_version(TrainTask.model_validate(task))
            case "validate":
                self._validate(ValidateTask.model_validate(task))
            case "compare":
                self._compare(CompareTask.model_validate(task))

    @cached_property
    def _dataset(self) -> Dataset:
        return self._services.datasets.load(str(self._job.dataset), self._job.dataset_version)

    def _make_version(self, task: TrainTask) -> None:
        if task.source is None:
            made = self._train(task)
        elif task.purpose == "restate":
            made = self._restate(self._stored(task.source), task.recipe.prevalence or {})
        else:
            made = self._recalibrate(self._stored(task.source))
        artifact = dump_model(made.model)
        load_model(artifact)  # Nothing is stored that could not be served.
        row = version_row(made.model, artifact, made.report, made.reference)
        row.gate = made.gate.model_dump(mode="json") if made.gate else None
        with ExitStack() as stack:
            storing = self._services.blobs.storing
            row.blob_id = stack.enter_context(storing(artifact))
            if made.held_out:
                row.held_out_id = stack.enter_context(storing(dump_held_out(made.held_out)))
            self._publish_version(row, task)
        self._services.files.write(artifact)

    def _publish_version(self, row: VersionRow, task: TrainTask) -> None:
        with self._services.attempts.succeeding(self._job.id) as (session, job):
            row.job_id, row.created_by = job.id, job.created_by
            add_version(session, self._name, row, _trace(session, row, job, task))
            job.version = row.version
            if task.promote:
                job.note = serve_if_fit(session, row, job, self._services.approvals)

    def _train(self, task: TrainTask) -> _Made:
        if task.against is None:
            return _Made.of(*train(self._dataset, task.recipe, self._progress, self._threads))
        served = self._stored(task.against)
        training = part_of(self._progress, 0, 2) if served.needs_folds else self._progress
        trained = train(self._dataset, task.recipe, training, self._threads)
        gate = _gate(served, served.held_out(part_of(self._progress, 1, 2)), trained)
        return _Made.of(*trained)._replace(gate=gate)

    def _restate(self, source: StoredVersion, shares: dict[str, float]) -> _Made:
        held_out = source.held_out(self._progress) if source.datasets else None
        model, report = restate(source.model, shares, source.report, held_out)
        if held_out:
            return _Made.of(model, report, held_out)
        # Without the rows, the features' profiles cannot be weighted to the new shares.
        stated = {"class_shares": model.recipe.stated_shares(model.schema)}
        return _Made(model, report, None, source.reference.model_copy(update=stated))

    def _recalibrate(self, source: StoredVersion) -> _Made:
        trained = recalibrate(
            source.model,
            self._dataset,
            source.training_set,
            self._progress,
            also_seen=source.calibration_sets,
        )
        return _Made.of(*trained)

    def _validate(self, task: ValidateTask) -> None:
        version = self._stored(task.version)
        report = validate(
            version.model, self._dataset, version.training_set, also_seen=version.calibration_sets
        )
        with self._services.attempts.succeeding(self._job.id) as (session, job):
            job.result = report.model_dump(mode="json")
            row = find_version(session, self._name, task.version)
            row.validation_rows.append(
                ValidationRow(
                    id=job.id,
                    dataset=self._job.dataset,
                    dataset_version=self._job.dataset_version,
                    dataset_digest=self._dataset.digest,
                    report=job.result,
                    created_by=job.created_by,
                )
            )

    def _stored(self, number: int) -> StoredVersion:
        return StoredVersion(self._services, self._name, number)

    def _compare(self, task: CompareTask) -> None:
        comparison = compare_recipes(self._dataset, task.recipes, self._progress, self._threads)
        with self._services.attempts.succeeding(self._job.id) as (_, job):
            job.result = comparison.model_dump(mode="json")

    def _progress(self, share: float, stage: str) -> None:
        if stage != self._stage or time.monotonic() >= self._next_progress:
            # A fit need not stop because the database is away for a moment.
            with suppress(Outage):
                self._services.attempts.advance(self._job.id, round(share, 3), stage)
            self._stage, self._next_progress = stage, time.monotonic() + PROGRESS_EVERY_SECONDS


def _gate(served: StoredVersion, held_out: HeldOut, trained: Trained) -> Gate:
    panels = contest(
        Contestant(served.model, held_out, served.datasets[:-1]),
        Contestant(trained.model, trained.held_out),
    )
    breaks = breaking_changes(served.model.schema, trained.model.schema)
    gate = Gate.judge(served.number, panels, trained.report.metrics, breaks)
    return gate.model_copy(update={"notes": [REFITTED] if REFITTED in held_out.notes else []})


def _trace(session: Session, row: VersionRow, job: JobRow, task: TrainTask) -> Origin:
    """Tie the row to the datasets that it has learned from, and say how it came to be."""
    if task.source is None:
        assert job.dataset
        row.dataset_id = job.dataset_id
        return Origin.of(job.dataset, job.created_by)
    # Found again, since a copy must not outlive a version that was deleted meanwhile.
    source = find_version(session, str(job.model), task.source)
    row.dataset_id, row.calibration_ids = source.dataset_id, source.calibration_ids
    about = {"kind": "restated", "model": source.model, "version": source.version}
    if task.purpose == "recalibrate" and job.dataset:
        row.calibration_ids = [*source.calibration_ids, job.dataset.id]
        about |= {
            "kind": "recalibrated",
            "dataset": job.dataset.name,
            "dataset_version": job.dataset.version,
        }
    return Origin(**source.origin).then(Change(**about, at=now(), by=job.created_by))

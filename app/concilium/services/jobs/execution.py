"""Doing a job's work. Only a worker's child process imports this, and the fitting libraries."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import structlog
from pydantic import BaseModel

from concilium.diagnosis.artifact import dump_model, load_model
from concilium.diagnosis.fitting.contest import Contestant, contest
from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.training import Trained, cross_validate, train
from concilium.diagnosis.validation import validate
from concilium.errors import ConciliumError, Unavailable
from concilium.evaluation.comparison import compare
from concilium.evaluation.monitoring.drift import DriftReference
from concilium.evaluation.monitoring.gate import Gate
from concilium.services.container import Services
from concilium.services.jobs.tasks import CompareTask, TrainTask, ValidateTask
from concilium.services.lookups import find_job
from concilium.services.registry.promotion import serve_if_fit
from concilium.services.registry.publishing import Origin, add_version, version_row
from concilium.tables.columns.compatibility import breaking_changes
from concilium.tables.dataset import Dataset

PROGRESS_EVERY_SECONDS = 0.2


log = structlog.get_logger()


def execute(services: Services, job_id: str) -> None:
    """Leave the job succeeded or failed, unless the database is away."""
    try:
        Execution(services, job_id).run()
    except ConciliumError as error:
        if type(error) is Unavailable:
            raise
        services.attempts.fail(job_id, error.message)
    except MemoryError:
        services.attempts.fail(job_id, "The worker ran out of memory. Try fewer members.")
    except Exception as error:
        # A library's own text may quote patient values, so only the type is kept.
        log.exception("job failed", job=job_id)
        services.attempts.fail(
            job_id, f"An unexpected {type(error).__name__} ended the job. See the worker's log."
        )


class Execution:
    def __init__(self, services: Services, job_id: str) -> None:
        self._services = services
        self._job = services.jobs.get(job_id)
        self._dataset = services.datasets.load(self._job.dataset, self._job.dataset_version)
        self._name = self._job.model or ""
        self._threads = services.settings.job_threads
        self._stage, self._next_progress = "", 0.0

    def run(self) -> None:
        with self._services.database.reading() as session:
            task = find_job(session, self._job.id).task
        match self._job.kind:
            case "train":
                self._train(TrainTask.model_validate(task))
            case "validate":
                self._validate(ValidateTask.model_validate(task))
            case "compare":
                self._compare(CompareTask.model_validate(task))

    def _train(self, task: TrainTask) -> None:
        parts = 1 if task.against is None else 2
        trained = train(self._dataset, task.recipe, self._part(0, parts), self._threads)
        artifact = dump_model(trained.model)
        load_model(artifact)  # Nothing is stored that could not be served.
        reference = DriftReference.of(
            self._dataset, task.recipe.stated_shares(self._dataset.schema)
        )
        row = version_row(trained.model, artifact, trained.report, reference)
        gate = None if task.against is None else self._gate(trained, task.against)
        row.gate = gate.model_dump(mode="json") if gate else None
        with (
            self._services.blobs.storing(artifact) as row.blob_id,
            self._services.attempts.succeeding(self._job.id) as (session, job),
        ):
            row.job_id, row.dataset_id, row.created_by = job.id, job.dataset_id, job.created_by
            row.origin = Origin.of(job.dataset).model_dump(mode="json")
            add_version(session, self._name, row)
            job.version = row.version
            job.note = serve_if_fit(session, row, gate) if task.promote else None
        self._services.files.write(artifact)

    def _gate(self, trained: Trained, against: int) -> Gate:
        served = self._services.artifacts.load(self._name, against).model
        # The seed fixes the folds and the fits, so these are the predictions behind its report.
        rows = self._training_set(against)
        held_out = cross_validate(rows, served.recipe, self._part(1, 2), self._threads)
        panels = contest(Contestant(served, held_out), Contestant(trained.model, trained.held_out))
        breaks = breaking_changes(served.schema, trained.model.schema)
        return Gate.judge(against, panels, trained.report.metrics, breaks)

    def _validate(self, task: ValidateTask) -> None:
        model = self._services.artifacts.load(self._name, task.version).model
        imported = self._services.versions.get(self._name, task.version).imported
        training = None if imported else self._training_set(task.version)
        self._publish(validate(model, self._dataset, training))

    def _training_set(self, number: int) -> Dataset:
        version = self._services.versions.get(self._name, number)
        return self._services.datasets.load(version.dataset, version.dataset_version)

    def _compare(self, task: CompareTask) -> None:
        seed, count = task.recipes[0].seed, len(task.recipes)
        held_out = [
            cross_validate(
                self._dataset,
                recipe.model_copy(update={"seed": seed}),
                self._part(index, count),
                n_jobs=self._threads,
            )
            for index, recipe in enumerate(task.recipes)
        ]
        probabilities = dict(
            zip(_labels(task.recipes), (each.probabilities for each in held_out), strict=True)
        )
        self._publish(compare(self._dataset, probabilities, seed, held_out[0].folds))

    def _publish(self, result: BaseModel) -> None:
        with self._services.attempts.succeeding(self._job.id) as (_, job):
            job.result = result.model_dump(mode="json")

    def _part(self, index: int, count: int) -> Callable[[float, str], None]:
        return lambda share, stage: self._progress((index + share) / count, stage)

    def _progress(self, share: float, stage: str) -> None:
        if stage != self._stage or time.monotonic() >= self._next_progress:
            # A fit need not stop because the database is away for a moment.
            with suppress(Unavailable):
                self._services.attempts.advance(self._job.id, round(share, 3), stage)
            self._stage, self._next_progress = stage, time.monotonic() + PROGRESS_EVERY_SECONDS


def _labels(recipes: list[Recipe]) -> list[str]:
    """A method's name, numbered where the method comes more than once."""
    uses = Counter(recipe.method for recipe in recipes)
    return [
        recipe.method if uses[recipe.method] == 1 else f"{recipe.method} (recipe {position})"
        for position, recipe in enumerate(recipes, 1)
    ]

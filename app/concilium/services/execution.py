"""Doing a job's work. Only a worker's child process imports this, and the fitting libraries."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import sqlalchemy as sa
from pydantic import BaseModel

from concilium.diagnosis.artifact import dump_model, load_model
from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.training import Trained, cross_validate, train
from concilium.diagnosis.validation import validate
from concilium.errors import Unavailable
from concilium.evaluation.comparison import compare
from concilium.services.container import Services
from concilium.services.lookups import find_job
from concilium.services.tasks import CompareTask, TrainTask, ValidateTask
from concilium.services.versions import serve
from concilium.storage.artifact_files import digest_of
from concilium.storage.rows import ModelRow, VersionRow

PROGRESS_EVERY_SECONDS = 0.2


class Execution:
    def __init__(self, services: Services, job_id: str) -> None:
        self._services = services
        self._job = services.jobs.get(job_id)
        self._dataset = services.datasets.load(self._job.dataset, self._job.dataset_version)
        self._threads = services.settings.job_threads
        self._next_progress = 0.0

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
        trained = train(self._dataset, task.recipe, self._progress, n_jobs=self._threads)
        artifact = dump_model(trained.model)
        load_model(artifact)  # Nothing is stored that could not be served.
        row = _version_row(trained, digest_of(artifact))
        newest = sa.select(sa.func.max(VersionRow.version)).filter_by(model=self._job.model)
        with (
            self._services.blobs.storing(artifact) as row.blob_id,
            self._services.attempts.succeeding(self._job.id) as (session, job),
        ):
            if session.get(ModelRow, job.model) is None:
                session.add(ModelRow(name=job.model, promotions=[], card={}))
            row.version = job.version = (session.scalar(newest) or 0) + 1
            row.model, row.job_id, row.dataset_id = str(job.model), job.id, job.dataset_id
            row.created_by = job.created_by
            session.add(row)
            if task.promote:
                serve(session, row, job.created_by)
        self._services.files.write(artifact)

    def _validate(self, task: ValidateTask) -> None:
        name = str(self._job.model)
        version = self._services.versions.get(name, task.version)
        training = self._services.datasets.load(version.dataset, version.dataset_version)
        model = self._services.artifacts.load(name, task.version).model
        self._publish(validate(model, self._dataset, training))

    def _compare(self, task: CompareTask) -> None:
        seed, count = task.recipes[0].seed, len(task.recipes)
        held_out = [
            cross_validate(
                self._dataset,
                recipe.model_copy(update={"seed": seed}),
                self._part_of_progress(index, count),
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

    def _part_of_progress(self, index: int, count: int) -> Callable[[float, str], None]:
        return lambda share, stage: self._progress((index + share) / count, stage)

    def _progress(self, share: float, stage: str) -> None:
        if time.monotonic() >= self._next_progress:
            # A fit need not stop because the database is away for a moment.
            with suppress(Unavailable):
                self._services.attempts.advance(self._job.id, round(share, 3), stage)
            self._next_progress = time.monotonic() + PROGRESS_EVERY_SECONDS


def _version_row(trained: Trained, digest: str) -> VersionRow:
    model, report = trained.model, trained.report.model_dump(mode="json")
    return VersionRow(
        digest=digest,
        recipe=model.recipe.model_dump(mode="json"),
        libraries=model.libraries,
        holds_rows=model.holds_rows,
        schema=model.schema.model_dump(mode="json"),
        member_ids=model.members.member_ids,
        metrics=report["metrics"],
        report=report,
    )


def _labels(recipes: list[Recipe]) -> list[str]:
    """A method's name, numbered where the method comes more than once."""
    uses = Counter(recipe.method for recipe in recipes)
    return [
        recipe.method if uses[recipe.method] == 1 else f"{recipe.method} (recipe {position})"
        for position, recipe in enumerate(recipes, 1)
    ]

"""Asking for work, following it, and calling it off."""

from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import AliasPath, BaseModel, Field
from sqlalchemy.orm import Session

from concilium.diagnosis.recipe import Recipe
from concilium.errors import Conflict
from concilium.services.access.actors import Actor
from concilium.services.jobs.tasks import (
    CompareTask,
    ComparisonRequest,
    DatasetChoice,
    JobKind,
    Making,
    PrevalenceRequest,
    RecalibrationRequest,
    RetrainRequest,
    TrainRequest,
    TrainTask,
    ValidateTask,
)
from concilium.services.lookups import (
    UNFINISHED,
    datasets_seen,
    find_dataset,
    find_job,
    find_version,
    newest_dataset,
    training_set,
)
from concilium.services.monitoring.confirmed_cases import ConfirmedCases
from concilium.services.parsing import parse
from concilium.services.records.actions import record_action
from concilium.services.registry.datasets import Datasets
from concilium.services.registry.expectations import ANY_STATE, Expected
from concilium.services.registry.promotion import require_bound
from concilium.services.shapes import Name, Paging, View, check_name
from concilium.settings import Settings
from concilium.storage.database import Database
from concilium.storage.queue import JobQueue
from concilium.storage.rows.base import now
from concilium.storage.rows.registry import DatasetRow, JobRow, ModelRow
from concilium.tables.schema import Schema

CONFIRMED = "-confirmed"
LONGEST_NAME = 64

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class Job(View):
    id: str
    kind: JobKind
    purpose: Making | JobKind = Field(description="For the kind `train`, how it makes a version.")
    model: str | None
    source: int | None = Field(
        None,
        validation_alias=AliasPath("task", "source"),
        description="The version that it restates or recalibrates.",
    )
    recipes: list[dict[str, Any]] = Field(description="Each with its method and parameters.")
    dataset: str | None = Field(
        None,
        validation_alias=AliasPath("dataset", "name"),
        description="Null when an imported version is restated.",
    )
    dataset_version: int | None = Field(None, validation_alias=AliasPath("dataset", "version"))
    status: Status
    progress: float = Field(description="From 0 to 1.")
    stage: str | None
    version: int | None = Field(description="The version that it stored, or that it validates.")
    error: str | None
    note: str | None = Field(description="Why a new version was or was not promoted.")
    created_at: datetime
    created_by: str
    finished_at: datetime | None

    @property
    def finished(self) -> bool:
        return self.status not in UNFINISHED


class JobSearch(Paging):
    model: Name | None = None
    kind: JobKind | None = None
    status: Status | None = None


class Jobs:
    def __init__(
        self,
        database: Database,
        queue: JobQueue,
        datasets: Datasets,
        confirmed: ConfirmedCases,
        settings: Settings,
    ) -> None:
        self._database = database
        self._queue = queue
        self._datasets = datasets
        self._confirmed = confirmed
        self._needs_approval = settings.require_approval

    def train(
        self, name: str, asked: TrainRequest, actor: Actor, expected: Expected = ANY_STATE
    ) -> Job:
        check_name(name)
        with self._database.writing() as session:
            expected.require(
                session, session.get(ModelRow, name) or ModelRow(name=name, promotions=[])
            )
            dataset = find_dataset(session, asked.dataset, asked.dataset_version)
            task = TrainTask(recipe=asked.recipe, promote=asked.promote)
            schema = Schema.model_validate(dataset.schema)
            task.recipe.check_new(schema)
            # Which features a model will have is known only if the recipe does not choose them.
            if task.promote and not (task.recipe.features or task.recipe.max_tests):
                require_bound(session, name, dataset.schema)
            return self._make_version(session, name, dataset, task, actor)

    def retrain(
        self, name: str, asked: RetrainRequest, actor: Actor, expected: Expected = ANY_STATE
    ) -> Job:
        """The served version's recipe, on the newest version of its dataset."""
        with self._database.writing() as session:
            if expected.model(session, name).served_version is None:
                raise Conflict(f"Model '{name}' has no served version whose recipe to reuse.")
            served = find_version(session, name)
            dataset = find_dataset(session, training_set(served).name)
            task = TrainTask(
                purpose="retrain",
                recipe=served.recipe,
                promote=asked.promote,
                against=served.version,
            )
            task.recipe.check(Schema.model_validate(dataset.schema))
            return self._make_version(session, name, dataset, task, actor)

    def restate(
        self,
        name: str,
        version: int,
        asked: PrevalenceRequest,
        actor: Actor,
        expected: Expected = ANY_STATE,
    ) -> Job:
        """The very same members, at another prevalence."""
        with self._database.writing() as session:
            expected.model(session, name)
            source = find_version(session, name, version)
            recipe = parse(Recipe, source.recipe | {"prevalence": asked.prevalence})
            recipe.stated_shares(Schema.model_validate(source.schema))
            task = TrainTask(
                purpose="restate", recipe=recipe, promote=asked.promote, source=version
            )
            *_, reported_on = None, *datasets_seen(session, source)
            return self._make_version(session, name, reported_on, task, actor)

    def recalibrate(
        self,
        name: str,
        version: int,
        asked: RecalibrationRequest,
        actor: Actor,
        expected: Expected = ANY_STATE,
    ) -> Job:
        """The very same members, with probabilities, sets and threshold fitted to local rows."""
        local = asked.dataset or "", asked.dataset_version
        if asked.confirmed_cases:
            local = self._confirmed_as_dataset(name, version, actor, expected)
        with self._database.writing() as session:
            expected.model(session, name)
            recipe = find_version(session, name, version).recipe | {"prevalence": None}
            task = TrainTask(
                purpose="recalibrate", recipe=recipe, promote=asked.promote, source=version
            )
            dataset = find_dataset(session, *local)
            return self._make_version(session, name, dataset, task, actor)

    def validate(self, name: str, version: int, choice: DatasetChoice, actor: Actor) -> Job:
        with self._database.writing() as session:
            find_version(session, name, version)
            dataset = find_dataset(session, choice.dataset, choice.dataset_version)
            row = JobRow(kind="validate", model=name, version=version, dataset=dataset)
            return self._submit(session, row, ValidateTask(version=version), actor)

    def compare(self, asked: ComparisonRequest, actor: Actor) -> Job:
        with self._database.writing() as session:
            dataset = find_dataset(session, asked.dataset, asked.dataset_version)
            for recipe in asked.recipes:
                recipe.check_new(Schema.model_validate(dataset.schema))
            row = JobRow(kind="compare", dataset=dataset)
            return self._submit(session, row, CompareTask(recipes=asked.recipes), actor)

    def get(self, job_id: str) -> Job:
        with self._database.reading() as session:
            return Job.model_validate(find_job(session, job_id))

    def search(self, search: JobSearch) -> list[Job]:
        """A search by model leaves out the jobs of a retired model that had its name."""
        equal = search.model_dump(exclude=set(Paging.model_fields), exclude_none=True)
        query = sa.select(JobRow).filter_by(**equal)
        with self._database.reading() as session:
            if search.model and (model := session.get(ModelRow, search.model)) and model.retired_at:
                query = query.where(JobRow.created_at > model.retired_at)
            return [Job.model_validate(row) for row in session.scalars(search.of(query, JobRow.id))]

    def counts(self) -> dict[str, int]:
        query = sa.select(JobRow.status, sa.func.count()).group_by(JobRow.status)
        with self._database.reading() as session:
            return dict(session.execute(query).all())

    def cancel(self, job_id: str, actor: Actor) -> Job:
        """Its worker sees the new status within a second and kills the fit."""
        with self._database.writing() as session:
            row = find_job(session, job_id)
            if row.status in UNFINISHED:
                row.status, row.finished_at = "cancelled", now()
                record_action(session, actor, "job.cancel", job_id)
            elif row.status != "cancelled":
                raise Conflict(f"The job has already {row.status}.")
            return Job.model_validate(row)

    def _confirmed_as_dataset(
        self, name: str, version: int, actor: Actor, expected: Expected
    ) -> tuple[str, int | None]:
        """As a dataset they are found by an erasure, and left out of the version's live figures."""
        dataset = name[: LONGEST_NAME - len(CONFIRMED)] + CONFIRMED
        with self._database.reading() as session:
            expected.model(session, name)
            newest = newest_dataset(session, dataset)
            if newest and len(newest.confirmed_cases) != newest.rows:
                raise Conflict(
                    f"The confirmed cases would be stored as '{dataset}', but a registered table "
                    "has that name. Register it under another, and delete it.",
                    field="confirmed_cases",
                )
        prepared, cases = self._confirmed.as_table(name, version)
        if newest and (newest.digest, newest.confirmed_cases) == (prepared.dataset.digest, cases):
            return dataset, newest.version
        return dataset, self._datasets.store(dataset, prepared, actor, cases).version

    def _make_version(
        self, session: Session, name: str, dataset: DatasetRow | None, task: TrainTask, actor: Actor
    ) -> Job:
        task.needs_approval = self._needs_approval
        return self._submit(session, JobRow(kind="train", model=name, dataset=dataset), task, actor)

    def _submit(self, session: Session, row: JobRow, task: BaseModel, actor: Actor) -> Job:
        row.task, row.created_by = task.model_dump(mode="json"), str(actor)
        session.add(row)
        session.flush()
        self._queue.enqueue(session, row.id)
        job = Job.model_validate(row)
        subject = str(job.model or job.dataset)
        record_action(session, actor, f"job.{job.kind}", subject, job=job.id, purpose=job.purpose)
        return job

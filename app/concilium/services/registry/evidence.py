"""The evidence about a version: its report, its model card, validations and comparisons."""

from typing import Any

from concilium.errors import Conflict, NotFound
from concilium.evaluation.results import Comparison, Report
from concilium.reports.card import CardText, VersionFacts
from concilium.reports.document import render_report
from concilium.services.access.actors import Actor
from concilium.services.jobs.submission import Job
from concilium.services.jobs.tasks import JobKind
from concilium.services.lookups import find_job, find_model, find_version
from concilium.services.records.actions import record_action
from concilium.storage.database import Database


class Reports:
    def __init__(self, database: Database) -> None:
        self._database = database

    def report(self, name: str, version: int) -> Report:
        with self._database.reading() as session:
            return Report.model_validate(find_version(session, name, version).report)

    def document(self, name: str, version: int) -> str:
        """The report and the model card as one HTML file."""
        return render_report(self.report(name, version), self.facts(name, version), self.card(name))

    def validation(self, job_id: str) -> Report:
        return Report.model_validate(self._result(job_id, "validate")[1])

    def validation_document(self, job_id: str) -> str:
        job, result = self._result(job_id, "validate")
        facts = self.facts(str(job.model), job.version)
        facts.evaluated_on = f"{job.dataset}, version {job.dataset_version}"
        return render_report(Report.model_validate(result), facts, self.card(facts.model))

    def comparison(self, job_id: str) -> Comparison:
        return Comparison.model_validate(self._result(job_id, "compare")[1])

    def card(self, name: str) -> CardText:
        with self._database.reading() as session:
            return CardText.model_validate(find_model(session, name).card)

    def write_card(self, name: str, text: CardText, actor: Actor) -> None:
        with self._database.writing() as session:
            find_model(session, name).card = text.model_dump(exclude_defaults=True)
            record_action(session, actor, "model.card", name)

    def facts(self, name: str, version: int | None) -> VersionFacts:
        with self._database.reading() as session:
            row = find_version(session, name, version)
            return VersionFacts(
                model=name,
                version=row.version,
                recipe=row.recipe,
                **row.origin,
                dataset_schema=row.schema,
                libraries=row.libraries,
                created_at=row.created_at,
                created_by=row.created_by,
                artifact_digest=row.digest,
                holds_rows=row.holds_rows,
            )

    def _result(self, job_id: str, kind: JobKind) -> tuple[Job, dict[str, Any]]:
        with self._database.reading() as session:
            row = find_job(session, job_id)
            if row.kind != kind:
                raise NotFound(f"That is a {row.kind} job, not a {kind} job.")
            if row.result is None:
                raise Conflict(f"The job has no result: its status is {row.status}.")
            return Job.model_validate(row), row.result

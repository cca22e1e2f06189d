"""The evidence about a version: its report, its model card, validations and comparisons."""

from pydantic import Field

from concilium.errors import Conflict, NotFound
from concilium.evaluation.results import Comparison, Report
from concilium.reports.card import CardText, Validation, VersionFacts
from concilium.reports.document import render_report
from concilium.services.access.actors import Actor
from concilium.services.jobs.tasks import JobKind
from concilium.services.lookups import find_job, find_model, find_version
from concilium.services.records.actions import record_action
from concilium.services.registry.publishing import Origin
from concilium.storage.database import Database
from concilium.storage.rows.registry import JobRow, ValidationRow, VersionRow


class VersionReport(Report):
    validations: list[Validation] = Field(description="The version's figures on other datasets.")


class CardEdit(CardText):
    """Only the fields that are given change."""

    expected: CardText = Field(
        CardText(), description="409 if a field that is given here has another text by now."
    )


class Reports:
    def __init__(self, database: Database) -> None:
        self._database = database

    def report(self, name: str, version: int) -> VersionReport:
        with self._database.reading() as session:
            row = find_version(session, name, version)
            return VersionReport(**row.report, validations=validations_of(row))

    def document(self, name: str, version: int) -> str:
        """The report and the model card as one HTML file."""
        return render_report(self.report(name, version), self.facts(name, version), self.card(name))

    def validation(self, job_id: str) -> Report:
        """What a job found. It outlives the version."""
        return Report.model_validate(self._finished(job_id, "validate").result)

    def validation_document(self, job_id: str) -> str:
        job = self._finished(job_id, "validate")
        return self.version_validation_document(str(job.model), job.version or 0, job_id)

    def version_validation(self, name: str, version: int, job_id: str) -> Report:
        """The whole of one of a version's `validations`, even if it was made at another site."""
        return Report.model_validate(self._validation(name, version, job_id).report)

    def version_validation_document(self, name: str, version: int, job_id: str) -> str:
        row, facts = self._validation(name, version, job_id), self.facts(name, version)
        facts.evaluated_on = f"{row.dataset}, version {row.dataset_version}"
        return render_report(Report.model_validate(row.report), facts, self.card(name))

    def comparison(self, job_id: str) -> Comparison:
        return Comparison.model_validate(self._finished(job_id, "compare").result)

    def card(self, name: str) -> CardText:
        with self._database.reading() as session:
            return CardText.model_validate(find_model(session, name).card)

    def write_card(self, name: str, text: CardText, actor: Actor) -> None:
        with self._database.writing() as session:
            find_model(session, name).card = text.model_dump(exclude_defaults=True)
            record_action(session, actor, "model.card", name)

    def edit_card(self, name: str, edit: CardEdit, actor: Actor) -> CardText:
        """Change some fields, so that two people's work on different ones is both kept."""
        changes = edit.model_dump(exclude_unset=True, exclude={"expected"})
        with self._database.writing() as session:
            model = find_model(session, name)
            for field, text in edit.expected.model_dump(exclude_unset=True).items():
                if model.card.get(field, "") not in (text, changes.get(field)):
                    title = CardText.model_fields[field].title
                    message = f"Someone changed '{title}' meanwhile, so nothing was saved."
                    raise Conflict(message, field=field)
            edited = CardText(**model.card | changes)
            model.card = edited.model_dump(exclude_defaults=True)
            record_action(session, actor, "model.card", name, fields=list(changes))
            return edited

    def facts(self, name: str, version: int | None) -> VersionFacts:
        with self._database.reading() as session:
            row = find_version(session, name, version)
            origin = Origin.model_validate(row.origin)
            return VersionFacts(
                model=name,
                version=row.version,
                recipe=row.recipe,
                **origin.model_dump(include=set(VersionFacts.model_fields)),
                dataset_schema=row.schema,
                libraries=row.libraries,
                created_at=origin.trained_at,
                created_by=origin.trained_by,
                artifact_digest=row.digest,
                holds_rows=row.holds_rows,
                provenance=origin.changes,
                validations=validations_of(row),
            )

    def _validation(self, name: str, version: int, job_id: str) -> ValidationRow:
        with self._database.reading() as session:
            for row in find_version(session, name, version).validation_rows:
                if row.id == job_id:
                    return row
        raise NotFound(f"Version {version} of '{name}' has no validation with that id.")

    def _finished(self, job_id: str, kind: JobKind) -> JobRow:
        with self._database.reading() as session:
            row = find_job(session, job_id)
            if row.kind != kind:
                raise NotFound(f"That is a {row.kind} job, not a {kind} job.")
            if row.result is None:
                raise Conflict(f"The job has no result: its status is {row.status}.")
            return row


def validations_of(version: VersionRow) -> list[Validation]:
    """In brief, oldest first. Of several on the same rows, the latest stands."""
    latest = {row.dataset_digest: row for row in version.validation_rows}
    return [
        Validation.of(
            Report.model_validate(row.report),
            job=row.id,
            dataset=row.dataset,
            dataset_version=row.dataset_version,
            at=row.created_at,
            by=row.created_by,
        )
        for row in latest.values()
    ]

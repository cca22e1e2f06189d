"""Adding a version to a model, whether it was made here or imported."""

from datetime import datetime
from typing import Self

from pydantic import BaseModel
from sqlalchemy.orm import Session

from concilium.diagnosis.model import Model
from concilium.evaluation.monitoring.drift import DriftReference
from concilium.evaluation.results import Report
from concilium.reports.card import Change
from concilium.services.lookups import last_number
from concilium.storage.artifact_files import digest_of
from concilium.storage.rows.base import now
from concilium.storage.rows.registry import DatasetRow, ModelRow, VersionRow
from concilium.tables.schema import Notice


class Origin(BaseModel):
    """How a version's members were trained, perhaps at another site, and what was done since."""

    dataset: str
    dataset_version: int
    dataset_digest: str
    dataset_warnings: list[Notice]
    trained_at: datetime | None = None  # An export of format 1 has neither.
    trained_by: str | None = None
    changes: list[Change] = []

    @classmethod
    def of(cls, row: DatasetRow, trained_by: str) -> Self:
        return cls(
            dataset=row.name,
            dataset_version=row.version,
            dataset_digest=row.digest,
            dataset_warnings=row.review["warnings"],
            trained_at=now(),
            trained_by=trained_by,
        )

    def then(self, change: Change) -> Self:
        """That of a version made from this one."""
        return self.model_copy(update={"changes": [*self.changes, change]})


def version_row(
    model: Model, artifact: bytes, report: Report, reference: DriftReference
) -> VersionRow:
    """What follows from the model itself; where it came from is for the caller to add."""
    stored = report.model_dump(mode="json")
    return VersionRow(
        digest=digest_of(artifact),
        recipe=model.recipe.model_dump(mode="json"),
        libraries=model.libraries,
        holds_rows=model.holds_rows,
        schema=model.schema.model_dump(mode="json"),
        member_ids=model.members.member_ids,
        metrics=stored["metrics"],
        report=stored,
        reference=reference.model_dump(mode="json"),
    )


def add_version(session: Session, name: str, row: VersionRow, origin: Origin) -> ModelRow:
    """Give the row the model's next number. The first version creates the model."""
    model = session.get(ModelRow, name) or ModelRow(name=name, promotions=[], card={})
    session.add(model)
    row.model, row.version = name, last_number(session, name) + 1
    row.origin = origin.model_dump(mode="json")
    session.add(row)
    return model

"""Adding a version to a model, whether it was trained here or imported."""

import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy.orm import Session

from concilium.diagnosis.model import Model
from concilium.evaluation.monitoring.drift import DriftReference
from concilium.evaluation.results import Report
from concilium.storage.artifact_files import digest_of
from concilium.storage.rows.registry import DatasetRow, ModelRow, VersionRow
from concilium.tables.schema import Notice


class Origin(BaseModel):
    """The training set, as a version remembers it. It may be at another site."""

    dataset: str
    dataset_version: int
    dataset_digest: str
    dataset_warnings: list[Notice]

    @classmethod
    def of(cls, row: DatasetRow) -> "Origin":
        return cls(
            dataset=row.name,
            dataset_version=row.version,
            dataset_digest=row.digest,
            dataset_warnings=row.review["warnings"],
        )


def version_row(
    model: Model, artifact: bytes, report: Report, reference: DriftReference
) -> VersionRow:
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


def add_version(session: Session, name: str, row: VersionRow) -> ModelRow:
    """Give the row the model's next number. The first version creates the model."""
    model = session.get(ModelRow, name) or ModelRow(name=name, promotions=[], card={})
    session.add(model)
    newest = session.scalar(sa.select(sa.func.max(VersionRow.version)).filter_by(model=name))
    row.model, row.version = name, (newest or 0) + 1
    session.add(row)
    return model

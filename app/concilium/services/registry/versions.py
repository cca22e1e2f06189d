"""Models, their versions, and which version is served."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa
from pydantic import AliasPath, Field
from sqlalchemy.orm import selectinload

from concilium.errors import Conflict
from concilium.evaluation.monitoring.gate import Gate
from concilium.evaluation.results import Estimate
from concilium.reports.card import Change, Validation
from concilium.services.access.actors import Actor
from concilium.services.lookups import LIVE_VERSIONS, find_model, find_version
from concilium.services.records.actions import record_action
from concilium.services.registry.approvals import Approval, Approvals
from concilium.services.registry.artifacts import Artifacts
from concilium.services.registry.blobs import Blobs
from concilium.services.registry.evidence import validations_of
from concilium.services.registry.expectations import ANY_STATE, Expected, newest, require_version
from concilium.services.registry.promotion import require_bound, serve, switch
from concilium.services.registry.retirement import delete_version, retire
from concilium.services.shapes import View
from concilium.storage.database import Database
from concilium.storage.rows.base import now
from concilium.storage.rows.registry import Alteration, ModelRow, VersionRow
from concilium.tables.schema import Schema


def _from_origin(name: str, description: str | None = None) -> Any:
    return Field(validation_alias=AliasPath("origin", name), description=description)


class ModelSummary(View):
    name: str
    version: int | None = Field(validation_alias="served_version", description="The served one.")
    shadow_version: int | None


class ModelState(ModelSummary):
    """All that a change can be made to expect."""

    served_since: datetime | None
    previous_version: int | None = Field(description="What a rollback would serve, if anything.")
    newest_version: int | None = None


class ModelDescription(Schema):
    name: str
    version: int
    provenance: list[Alteration]


class Version(View):
    model: str
    version: int
    served: bool = False
    dataset: str = _from_origin("dataset")
    dataset_version: int = _from_origin("dataset_version")
    dataset_digest: str = _from_origin("dataset_digest")
    imported: bool = Field(description="If so, the dataset is another site's.")
    provenance: list[Alteration] = Field(description="Empty for a version as it was trained here.")
    trained_at: datetime | None = _from_origin("trained_at", "When its members were fitted.")
    trained_by: str | None = _from_origin("trained_by")
    changes: list[Change] = _from_origin("changes", "What was done since, oldest first.")
    recipe: dict[str, Any]
    metrics: dict[str, Estimate]
    validations: list[Validation] = Field([], description="Its figures on other datasets.")
    libraries: dict[str, str]
    digest: str = Field(description="The SHA-256 of the artifact.")
    holds_rows: bool = Field(description="Whether the artifact contains patients' rows.")
    gate: Gate | None = Field(description="How a retrained version fared against the served one.")
    approval: Approval | None
    awaits_approval: bool = Field(False, description="If so, it cannot answer or be promoted.")
    created_at: datetime
    created_by: str


class Versions:
    def __init__(
        self, database: Database, blobs: Blobs, artifacts: Artifacts, approvals: Approvals
    ) -> None:
        self._database = database
        self._blobs = blobs
        self._artifacts = artifacts
        self._approvals = approvals

    def models(self) -> list[ModelSummary]:
        with self._database.reading() as session:
            rows = session.scalars(sa.select(ModelRow).order_by(ModelRow.name))
            return [ModelSummary.model_validate(row) for row in rows]

    def state(self, name: str) -> ModelState:
        with self._database.reading() as session:
            model = find_model(session, name)
            state = ModelState.model_validate(model)
            return state.model_copy(update={"newest_version": newest(session, model)})

    def describe(self, name: str, version: int | None = None) -> ModelDescription:
        """With no version, the served one."""
        with self._database.reading() as session:
            row = find_version(session, name, version)
            return ModelDescription(
                name=name, version=row.version, provenance=row.provenance, **row.schema
            )

    def all(self, name: str) -> list[Version]:
        query = LIVE_VERSIONS.filter_by(model=name).options(
            selectinload(VersionRow.validation_rows)
        )
        with self._database.reading() as session:
            model = find_model(session, name)
            rows = session.scalars(query.order_by(VersionRow.version))
            return [self._view(row, model) for row in rows]

    def get(self, name: str, version: int) -> Version:
        with self._database.reading() as session:
            return self._view(find_version(session, name, version), find_model(session, name))

    def promote(
        self, name: str, version: int, actor: Actor, expected: Expected = ANY_STATE
    ) -> Version:
        self._verify(name, version)
        with self._database.writing() as session:
            model, row = expected.model(session, name), find_version(session, name, version)
            serve(session, row, actor, self._approvals)
            model.chosen_at = now()
            return self._view(row, model)

    def roll_back(self, name: str, actor: Actor, expected: Expected = ANY_STATE) -> Version:
        """Undo the latest promotion. Doing it again undoes the one before."""
        with self._database.reading() as session:
            earlier = expected.model(session, name).previous_version
        if earlier is None:
            raise Conflict(f"Model '{name}' has no earlier promotion to go back to.")
        self._verify(name, earlier)
        with self._database.writing() as session:
            model, row = expected.model(session, name), find_version(session, name, earlier)
            require_version(
                f"previous version of '{name}'", model.previous_version, if_previous=earlier
            )
            require_bound(session, name, row.schema)
            undone = model.served_version
            switch(model, model.promotions[:-1])
            model.chosen_at = now()
            record_action(session, actor, "model.rollback", name, version=earlier, previous=undone)
            return self._view(row, model)

    def shadow(
        self, name: str, version: int | None, actor: Actor, expected: Expected = ANY_STATE
    ) -> ModelSummary:
        """Have monitoring set this version beside the served one; with None, no version."""
        with self._database.writing() as session:
            model = expected.model(session, name)
            model.shadow_version = version and find_version(session, name, version).version
            record_action(session, actor, "model.shadow", name, version=version)
            return ModelSummary.model_validate(model)

    def delete(
        self, name: str, version: int | None, actor: Actor, expected: Expected = ANY_STATE
    ) -> None:
        """With no version, retire the model: it stops being served and loses every version."""
        with self._database.writing() as session:
            model = expected.model(session, name)
            if version is None:
                blob_ids = retire(session, model, actor)
            elif version == model.served_version:
                raise Conflict(f"Version {version} of '{name}' is served. Promote another first.")
            else:
                row = find_version(session, name, version)
                blob_ids = delete_version(session, model, row, actor)
        for blob_id in blob_ids:
            self._blobs.release(blob_id)
        self._artifacts.tidy()

    def _verify(self, name: str, version: int) -> None:
        """Before the transaction, since loading is slow and would keep answers waiting."""
        with self._database.reading() as session:
            row = find_version(session, name, version)
        self._artifacts.verify(row)

    def _view(self, row: VersionRow, model: ModelRow) -> Version:
        here = {
            "served": row.version == model.served_version,
            "awaits_approval": self._approvals.awaited(model, row),
            "validations": validations_of(row),
        }
        return Version.model_validate(row).model_copy(update=here)

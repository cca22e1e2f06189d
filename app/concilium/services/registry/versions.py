"""Models, their versions, and which version is served."""

from datetime import datetime
from itertools import groupby
from typing import Any

import sqlalchemy as sa
from pydantic import AliasPath, Field

from concilium.errors import Conflict
from concilium.evaluation.monitoring.gate import Gate
from concilium.evaluation.results import Estimate
from concilium.services.access.actors import Actor
from concilium.services.lookups import LIVE_VERSIONS, find_model, find_version
from concilium.services.records.actions import record_action
from concilium.services.registry.artifacts import Artifacts
from concilium.services.registry.blobs import Blobs
from concilium.services.registry.promotion import require_bound, serve
from concilium.services.shapes import View
from concilium.storage.artifact_files import ArtifactFiles
from concilium.storage.database import Database
from concilium.storage.rows.registry import ModelRow, VersionRow
from concilium.tables.schema import Schema


class ModelSummary(View):
    name: str
    version: int | None = Field(validation_alias="served_version", description="The served one.")
    shadow_version: int | None


class ModelDescription(Schema):
    name: str
    version: int


class Version(View):
    model: str
    version: int
    served: bool = False
    dataset: str = Field(validation_alias=AliasPath("origin", "dataset"))
    dataset_version: int = Field(validation_alias=AliasPath("origin", "dataset_version"))
    dataset_digest: str = Field(validation_alias=AliasPath("origin", "dataset_digest"))
    imported: bool = Field(description="If so, the dataset is another site's.")
    recipe: dict[str, Any]
    metrics: dict[str, Estimate]
    libraries: dict[str, str]
    digest: str = Field(description="The SHA-256 of the artifact.")
    holds_rows: bool = Field(description="Whether the artifact contains patients' rows.")
    gate: Gate | None = Field(description="How a retrained version fared against the served one.")
    created_at: datetime
    created_by: str


class Versions:
    def __init__(
        self, database: Database, blobs: Blobs, files: ArtifactFiles, artifacts: Artifacts
    ) -> None:
        self._database = database
        self._blobs = blobs
        self._files = files
        self._artifacts = artifacts

    def models(self) -> list[ModelSummary]:
        with self._database.reading() as session:
            rows = session.scalars(sa.select(ModelRow).order_by(ModelRow.name))
            return [ModelSummary.model_validate(row) for row in rows]

    def describe(self, name: str, version: int | None = None) -> ModelDescription:
        with self._database.reading() as session:
            row = find_version(session, name, version)
            return ModelDescription(name=name, version=row.version, **row.schema)

    def all(self, name: str) -> list[Version]:
        with self._database.reading() as session:
            model = find_model(session, name)
            rows = session.scalars(LIVE_VERSIONS.filter_by(model=name).order_by(VersionRow.version))
            return [_view(row, model) for row in rows]

    def get(self, name: str, version: int) -> Version:
        with self._database.reading() as session:
            return _view(find_version(session, name, version), find_model(session, name))

    def promote(self, name: str, version: int, actor: Actor) -> Version:
        # A version that cannot be loaded must never become the served one.
        self._artifacts.load(name, version)
        with self._database.writing() as session:
            row = find_version(session, name, version)
            serve(session, row, actor)
            return _view(row, find_model(session, name))

    def roll_back(self, name: str, actor: Actor) -> Version:
        """Undo the latest promotion. Doing it again undoes the one before."""
        with self._database.writing() as session:
            model = find_model(session, name)
            if len(model.promotions) < 2:
                raise Conflict(f"Model '{name}' has no earlier promotion to go back to.")
            *model.promotions, undone = model.promotions
            row = find_version(session, name)
            require_bound(session, name, row.schema)
            record_action(
                session, actor, "model.rollback", name, version=row.version, previous=undone
            )
            return _view(row, model)

    def shadow(self, name: str, version: int | None, actor: Actor) -> ModelSummary:
        """Have monitoring set this version beside the served one; with None, no version."""
        with self._database.writing() as session:
            model = find_model(session, name)
            model.shadow_version = version and find_version(session, name, version).version
            record_action(session, actor, "model.shadow", name, version=version)
            return ModelSummary.model_validate(model)

    def delete(self, name: str, version: int | None, actor: Actor) -> None:
        """With no version, retire the model: it stops being served and loses every version."""
        with self._database.writing() as session:
            model = find_model(session, name)
            if version is None:
                rows = list(session.scalars(LIVE_VERSIONS.filter_by(model=name)))
            elif version == model.served_version:
                raise Conflict(f"Version {version} of '{name}' is served. Promote another first.")
            else:
                rows = [find_version(session, name, version)]
            stored = [(str(row.blob_id), row.digest) for row in rows]
            for row in rows:
                row.blob_id = None
                if model.shadow_version == row.version:
                    model.shadow_version = None
                model.promotions = _without(model.promotions, row.version)
                record_action(session, actor, "version.delete", name, version=row.version)
        for blob_id, digest in stored:
            self._blobs.release(blob_id)
            self._files.remove(digest)


def _without(promotions: list[int], version: int) -> list[int]:
    """Neighbours that become equal merge, so that a rollback always changes what is served."""
    return [kept for kept, _ in groupby(other for other in promotions if other != version)]


def _view(row: VersionRow, model: ModelRow) -> Version:
    served = row.version == model.served_version
    return Version.model_validate(row).model_copy(update={"served": served})

"""Moving a version to another site, as one JSON file."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from concilium.diagnosis.artifact import load_model
from concilium.diagnosis.model import Model
from concilium.ehr.bindings import Bindings
from concilium.errors import Conflict, DamagedArtifact, InvalidInput
from concilium.evaluation.monitoring.drift import DriftReference
from concilium.evaluation.results import Report
from concilium.reports.card import CardText, Change
from concilium.services.access.actors import Actor
from concilium.services.ehr.bindings import bindings_of, store_bindings
from concilium.services.lookups import find_model, find_version
from concilium.services.parsing import parse
from concilium.services.records.actions import record_action
from concilium.services.registry.artifacts import Artifacts
from concilium.services.registry.blobs import Blobs
from concilium.services.registry.publishing import Origin, add_version, version_row
from concilium.services.shapes import Label, Name, VersionNumber, View, check_name
from concilium.storage.database import Database
from concilium.storage.rows.base import now
from concilium.storage.rows.registry import ValidationRow

FORMAT = 2


class WholeValidation(View):
    id: str = Field(pattern="^[0-9a-f]{28}$")
    dataset: Name
    dataset_version: VersionNumber
    dataset_digest: Label
    report: Report
    created_at: datetime
    created_by: str = Field(pattern=r"^[^\x00]*$")  # PostgreSQL cannot store NUL.

    def row(self) -> ValidationRow:
        return ValidationRow(**dict(self) | {"report": self.report.model_dump(mode="json")})


class Package(BaseModel):
    model_config = ConfigDict(extra="forbid", ser_json_bytes="base64", val_json_bytes="base64")

    format: Literal[1, 2]
    model: str
    version: int
    created_at: datetime
    origin: Origin
    report: Report
    validations: list[WholeValidation] = []
    card: CardText
    bindings: Bindings | None
    reference: DriftReference
    artifact: bytes


class Imported(BaseModel):
    model: str
    version: int = Field(description="Its number here. It is not served until it is promoted.")
    notes: list[str]


class Transfer:
    def __init__(self, database: Database, blobs: Blobs, artifacts: Artifacts) -> None:
        self._database = database
        self._blobs = blobs
        self._artifacts = artifacts

    def export(self, name: str, version: int, force: bool, actor: Actor) -> bytes:
        with self._database.reading() as session:
            row = find_version(session, name, version)
            if row.holds_rows and not force:
                raise Conflict(
                    f"Version {version} of '{name}' holds patients' rows, which would leave with "
                    "it. Export it with `force` if that is permitted.",
                    option="force",
                )
            package = Package(
                format=FORMAT,
                **{part: getattr(row, part) for part in _COPIED},
                validations=list(map(WholeValidation.model_validate, row.validation_rows)),
                card=find_model(session, name).card,
                bindings=bindings_of(session, name),
                artifact=self._artifacts.content(row),
            )
        with self._database.writing() as session:
            details = {"version": version, "holds_rows": row.holds_rows}
            record_action(session, actor, "version.export", name, **details)
        return package.model_dump_json(by_alias=True).encode()

    def bring_in(self, name: str, content: bytes, actor: Actor) -> Imported:
        """A model's own card and bindings are never overwritten: they belong to this site.

        So does an approval, which therefore does not travel.
        """
        check_name(name)
        package, model = _opened(content)
        row = version_row(model, package.artifact, package.report, package.reference)
        row.created_by = str(actor)
        row.validation_rows = [each.row() for each in package.validations]
        arrival = Change(
            kind="imported", model=package.model, version=package.version, at=now(), by=str(actor)
        )
        notes = []
        with (
            self._blobs.storing(package.artifact) as row.blob_id,
            self._database.writing() as session,
        ):
            here = add_version(session, name, row, package.origin.then(arrival))
            here.card = package.card.model_dump(exclude_defaults=True) | here.card
            if package.bindings and (here.served_version or bindings_of(session, name)):
                notes.append("The file's bindings were not applied: this model is in use here.")
            elif package.bindings:
                store_bindings(session, name, package.bindings, actor)
                notes.append("Check the bindings' codes and units against this site's records.")
            source = f"{package.model}, version {package.version}"
            record_action(
                session, actor, "version.import", name, version=row.version, source=source
            )
            return Imported(model=name, version=row.version, notes=notes)


_COPIED = ("model", "version", "created_at", "origin", "report", "reference")


def _opened(content: bytes) -> tuple[Package, Model]:
    try:
        package = parse(Package, content)
        model = load_model(package.artifact)
    except (InvalidInput, DamagedArtifact) as error:
        message = f"This is not a whole export of a version. {error.message}"
        raise InvalidInput(message, field="file") from None
    if not package.reference.suits(model.schema):
        raise InvalidInput("The file's parts are of different models.", field="file")
    if len({each.id for each in package.validations}) < len(package.validations):
        raise InvalidInput("The file holds a validation twice.", field="file")
    if package.format == 1:
        package.origin.trained_at = package.created_at
    return package, model

"""Each model's bindings. They always cover the version that is served."""

import sqlalchemy as sa
from sqlalchemy.orm import Session

from concilium.ehr.bindings import Binding, Bindings
from concilium.errors import InvalidInput, NotFound
from concilium.services.access.actors import Actor
from concilium.services.lookups import LIVE_VERSIONS, find_model, find_version
from concilium.services.records.actions import record_action
from concilium.storage.database import Database
from concilium.storage.rows.ehr import BindingsRow
from concilium.storage.rows.registry import ModelRow, VersionRow
from concilium.tables.columns.spelling import nearest
from concilium.tables.schema import Schema

FORMAT = 1
MOST_GAPS_SHOWN = 10
_BOUND = sa.select(ModelRow, BindingsRow.document).join(BindingsRow)


def bindings_of(session: Session, model: str) -> Bindings | None:
    row = session.get(BindingsRow, model)
    return Bindings.model_validate(row.document) if row else None


def store_bindings(session: Session, model: str, bindings: Bindings, actor: Actor) -> None:
    """Part of the caller's transaction. Refused if the served version would be left uncovered."""
    if served := find_model(session, model).served_version:
        _require_cover(bindings, served, Schema(**find_version(session, model).schema))
    document = bindings.model_dump(mode="json", exclude_defaults=True)
    session.merge(BindingsRow(model=model, format=FORMAT, document=document))
    record_action(session, actor, "bindings.set", model, bindings=document)


class ModelBindings:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, name: str) -> Bindings:
        return self.with_served_version(name)[0]

    def with_served_version(self, name: str) -> tuple[Bindings, int | None]:
        """Read in one statement, so that the two belong together."""
        with self._database.reading() as session:
            found = session.execute(_BOUND.where(ModelRow.name == name)).first()
            if found is None:
                find_model(session, name)
                raise NotFound(f"Model '{name}' has no bindings. An admin can set them.")
            model, document = found
            return Bindings.model_validate(document), model.served_version

    def served(self) -> dict[str, Bindings]:
        """Of every model that has a served version, by name."""
        with self._database.reading() as session:
            return {
                model.name: Bindings.model_validate(document)
                for model, document in session.execute(_BOUND.order_by(ModelRow.name))
                if model.served_version
            }

    def put(self, name: str, bindings: Bindings, actor: Actor) -> Bindings:
        with self._database.writing() as session:
            served, schemas = find_model(session, name).served_version, _schemas(session, name)
            _require_known_names(bindings, list(schemas.values()))
            bindings = _with_units(bindings, schemas, served)
            if not served and all(map(bindings.gaps, schemas.values())):
                _require_cover(bindings, max(schemas), schemas[max(schemas)])
            store_bindings(session, name, bindings, actor)
        return bindings

    def delete(self, name: str, actor: Actor) -> None:
        with self._database.writing() as session:
            find_model(session, name)
            if row := session.get(BindingsRow, name):
                session.delete(row)
                record_action(session, actor, "bindings.delete", name)


def _schemas(session: Session, name: str) -> dict[int, Schema]:
    """By version, newest first."""
    query = LIVE_VERSIONS.filter_by(model=name).order_by(VersionRow.version.desc())
    rows = session.execute(query.with_only_columns(VersionRow.version, VersionRow.schema)).all()
    if not rows:
        raise NotFound(f"Model '{name}' has no version to bind. Train one first.")
    return {version: Schema(**schema) for version, schema in rows}


def _require_cover(bindings: Bindings, version: int, schema: Schema) -> None:
    if gaps := bindings.gaps(schema):
        shown = " ".join(gaps[:MOST_GAPS_SHOWN])
        raise InvalidInput(
            f"The bindings do not cover version {version}. {shown}", field="features"
        )


def _require_known_names(bindings: Bindings, schemas: list[Schema]) -> None:
    known = {feature.name for schema in schemas for feature in schema.features}
    for part in ("features", "alternatives"):
        for name in getattr(bindings, part):
            if name not in known:
                raise InvalidInput(
                    f"No version of this model has a feature '{name}'. "
                    f"The nearest name is '{nearest(name, known)}'.",
                    field=f"{part}.{name}",
                )


def _with_units(bindings: Bindings, schemas: dict[int, Schema], served: int | None) -> Bindings:
    """Write down the unit that the factors lead to, so that a version in another one is refused."""
    newest_first = list(schemas.values())
    served_first = [schemas[served], *newest_first] if served else newest_first
    return bindings.model_copy(
        update={
            "features": _pinned(bindings.features, served_first),
            "alternatives": _pinned(bindings.alternatives, newest_first),
        }
    )


def _pinned(bindings: dict[str, Binding], schemas: list[Schema]) -> dict[str, Binding]:
    units = {f.name: f.unit for schema in reversed(schemas) for f in schema.features}
    return {
        name: each.model_copy(update={"unit": each.unit or units[name]}) if each.units else each
        for name, each in bindings.items()
    }

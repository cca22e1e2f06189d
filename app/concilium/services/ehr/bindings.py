"""Each model's bindings. They always cover the version that is served."""

import sqlalchemy as sa
from sqlalchemy.orm import Session

from concilium.ehr.bindings import Binding, Bindings
from concilium.ehr.trial import Trial, try_bindings
from concilium.errors import Conflict, InvalidInput, NotFound
from concilium.services.access.actors import Actor
from concilium.services.lookups import LIVE_VERSIONS, find_model, find_version
from concilium.services.records.actions import record_action
from concilium.storage.database import Database
from concilium.storage.rows.ehr import BindingsRow
from concilium.storage.rows.registry import ModelRow, VersionRow
from concilium.tables.columns.spelling import nearest
from concilium.tables.schema import Schema

FORMAT = 2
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


def drop_bindings(session: Session, model: str, actor: Actor) -> None:
    """Part of the caller's transaction."""
    if row := session.get(BindingsRow, model):
        session.delete(row)
        record_action(session, actor, "bindings.delete", model)


class ModelBindings:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, name: str) -> Bindings:
        return self.with_served_version(name)[0]

    def find(self, name: str) -> Bindings | None:
        """None if the model has none."""
        with self._database.reading() as session:
            return bindings_of(session, name)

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

    def put(
        self, name: str, bindings: Bindings, actor: Actor, if_digest: str | None = None
    ) -> Bindings:
        """`if_digest` is that of the bindings which the caller means to replace; "" for none."""
        with self._database.writing() as session:
            served, schemas = find_model(session, name).served_version, _schemas(session, name)
            _require_unchanged(session, name, if_digest)
            bindings = _completed(bindings, schemas, served)
            if not served and all(map(bindings.gaps, schemas.values())):
                _require_cover(bindings, max(schemas), schemas[max(schemas)])
            store_bindings(session, name, bindings, actor)
        return bindings

    def delete(self, name: str, actor: Actor, if_digest: str | None = None) -> None:
        with self._database.writing() as session:
            find_model(session, name)
            _require_unchanged(session, name, if_digest)
            drop_bindings(session, name, actor)

    def trial(
        self,
        name: str,
        bindings: Bindings | None,
        bundle: bytes,
        as_of: str | None = None,
        version: int | None = None,
    ) -> Trial:
        """What these bindings, or else the stored ones, read from a Bundle. Nothing is stored.

        By default they are tried for the served version, or with none served, the newest.
        """
        bindings = bindings or self.get(name)
        with self._database.reading() as session:
            served, schemas = find_model(session, name).served_version, _schemas(session, name)
            version = find_version(session, name, version or served or max(schemas)).version
        bindings = _completed(bindings, schemas, served)
        _require_cover(bindings, version, schemas[version])
        return try_bindings(bindings, version, schemas[version], bundle, as_of)


def _require_unchanged(session: Session, name: str, if_digest: str | None) -> None:
    stored = bindings_of(session, name)
    if if_digest is not None and if_digest != (stored.digest if stored else ""):
        raise Conflict(
            f"The bindings of '{name}' have changed since you read them. Read them again.",
            field="if_digest",
        )


def _schemas(session: Session, name: str) -> dict[int, Schema]:
    """By version, newest first."""
    query = LIVE_VERSIONS.filter_by(model=name).order_by(VersionRow.version.desc())
    rows = session.execute(query.with_only_columns(VersionRow.version, VersionRow.schema)).all()
    if not rows:
        raise NotFound(f"Model '{name}' has no version to bind. Train one first.")
    return {version: Schema(**schema) for version, schema in rows}


def _require_cover(bindings: Bindings, version: int, schema: Schema) -> None:
    if faults := bindings.faults(schema):
        first = f"The bindings do not cover version {version}. {faults[0].message}"
        raise InvalidInput.of([InvalidInput(first, **faults[0].where), *faults[1:]])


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


def _completed(bindings: Bindings, schemas: dict[int, Schema], served: int | None) -> Bindings:
    """Write down the unit that the factors lead to, so that a version in another one is refused."""
    newest_first = list(schemas.values())
    _require_known_names(bindings, newest_first)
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

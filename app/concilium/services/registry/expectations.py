"""The state that a caller believes it is changing, so that a stale choice changes nothing."""

from typing import Any

import sqlalchemy as sa
from pydantic import Field
from sqlalchemy.orm import Session

from concilium.errors import Conflict
from concilium.services.lookups import LIVE_VERSIONS, find_model
from concilium.services.shapes import LAST_VERSION, RequestBody
from concilium.storage.rows.registry import ModelRow, VersionRow


def _version_or_none(meaning: str) -> Any:
    return Field(None, ge=0, le=LAST_VERSION, description=f"409 unless this {meaning}; 0 for none.")


class ExpectedNewest(RequestBody):
    if_newest: int | None = _version_or_none("is the newest version")


class Expected(ExpectedNewest):
    """Of a model. What is not named is not checked."""

    if_served: int | None = _version_or_none("version is served")
    if_previous: int | None = _version_or_none("is the version that a rollback would serve")
    if_shadow: int | None = _version_or_none("version is the shadow")

    def model(self, session: Session, name: str) -> ModelRow:
        """The model, if it is as expected. Ask in the transaction that makes the change."""
        model = find_model(session, name)
        self.require(session, model)
        return model

    def require(self, session: Session, model: ModelRow) -> None:
        of = f"of '{model.name}'"
        require_version(f"served version {of}", model.served_version, if_served=self.if_served)
        require_version(
            f"previous version {of}", model.previous_version, if_previous=self.if_previous
        )
        require_version(f"shadow {of}", model.shadow_version, if_shadow=self.if_shadow)
        require_version(f"newest version {of}", newest(session, model), if_newest=self.if_newest)


ANY_STATE = Expected()


def newest(session: Session, model: ModelRow) -> int | None:
    """The model's newest version that is not deleted."""
    live = LIVE_VERSIONS.filter_by(model=model.name)
    return session.scalar(live.with_only_columns(sa.func.max(VersionRow.version)))


def require_version(what: str, actual: int | None, **expectation: int | None) -> None:
    """The one keyword names the caller's field."""
    [(field, expected)] = expectation.items()
    if expected not in (None, actual or 0):
        raise Conflict(
            f"The {what} is now {actual or 'none'}, not {expected or 'none'}, so nothing was "
            "changed. Look at it again first.",
            field=field,
        )

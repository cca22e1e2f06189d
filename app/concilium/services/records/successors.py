"""Making a dataset's next version out of its newest, so that no erased patient is carried over."""

import sqlalchemy as sa
from sqlalchemy.orm import Session

from concilium.errors import Conflict
from concilium.services.access.actors import Actor
from concilium.services.lookups import find_dataset
from concilium.services.registry.datasets import DatasetDetail, Datasets
from concilium.storage.database import Database
from concilium.storage.rows.records import ErasureRow
from concilium.tables.checks.review import Review
from concilium.tables.extension import Extensible, redescribed
from concilium.tables.registration import Prepared, review_again
from concilium.tables.schema import Notice


class Successor:
    """Make it before reading anything that is to go into the new version."""

    def __init__(self, database: Database, datasets: Datasets, name: str) -> None:
        self._database, self._datasets = database, datasets
        with database.reading() as session:
            self._newest = newest = find_dataset(session, name)
            self._review, keys = Review.model_validate(newest.review), newest.confirmed_cases
            self._erasures = _erasures(session)
        self.before = Extensible(datasets.load(name, newest.version), keys)
        erased = [place for held in self._erasures for place in held.get(newest.id) or ()]
        self.unerased = self.before.without(set(), erased)

    def store(
        self, rows: Extensible, actor: Actor, notices: list[Notice] | None = None
    ) -> DatasetDetail:
        """`notices` take the place of the review's earlier ones about confirmed cases."""
        dataset = redescribed(rows.dataset)
        review = review_again(dataset, self._review)
        if notices:
            others = [each for each in review.warnings if not each.code.startswith("confirmed")]
            review = review.model_copy(update={"warnings": notices + others})
        name, prepared = self._newest.name, Prepared(dataset, review)
        stored = self._datasets.store(name, prepared, actor, rows.keys, self._newest.version)
        with self._database.reading() as session:
            is_outdated = len(_erasures(session)) != len(self._erasures)
        if is_outdated:  # That erasure may have looked through the datasets before this was there.
            self._datasets.delete(name, stored.version, actor)
            raise Conflict("A patient was erased meanwhile, so nothing was stored. Try again.")
        return stored


def _erasures(session: Session) -> list[dict[str, list[int] | None]]:
    return list(session.scalars(sa.select(ErasureRow.held).where(ErasureRow.patients > 0)))

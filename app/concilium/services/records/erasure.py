"""Forgetting: audit records by patient or by age, down to the database's files."""

from collections.abc import Sequence
from datetime import UTC, datetime, time, timedelta

import numpy as np
import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy.orm import Session

from concilium.errors import Conflict, DamagedArtifact, NotFound
from concilium.services.access.actors import Actor
from concilium.services.lookups import LIVE_DATASETS, LIVE_VERSIONS
from concilium.services.records.actions import record_action
from concilium.services.records.cases import Cases, SoughtId, outcomes_of
from concilium.services.records.successors import Successor
from concilium.services.registry.datasets import DatasetDetail, Datasets
from concilium.services.shapes import Paging, RequestBody
from concilium.storage.database import Database
from concilium.storage.rows.base import first_id_at, now
from concilium.storage.rows.records import ErasureRow, LeftoverRow, PredictionRow
from concilium.storage.rows.registry import DatasetRow, VersionRow
from concilium.storage.wiping.leftovers import REGISTRY_TABLES
from concilium.storage.wiping.wiper import RECORDS_A_COMMIT, Wiper, delete_records
from concilium.tables import identity

# A small database is wiped within this time, and its caller need not ask again.
WAIT_FOR_WIPING_SECONDS = 5


class ErasureRequest(RequestBody):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    patient_ids: list[SoughtId] = Field(min_length=1, max_length=1000)


class RetentionRequest(RequestBody):
    days: int = Field(ge=1, le=36_500, description="Whole days (UTC) to keep, besides today.")

    @property
    def cut(self) -> datetime:
        """Records before it go. It is a midnight, so a purge has work once a day at most."""
        return datetime.combine(now(), time(), UTC) - timedelta(days=self.days)


class TrainedVersion(BaseModel):
    model: str
    version: int
    holds_rows: bool = Field(description="Its artifact has the rows, not just what they taught.")


class Holder(BaseModel):
    dataset: str | None = Field(
        description="Null for imported versions, whose rows came with them."
    )
    version: int | None
    rows: int | None = Field(description="The patients' rows; null if it cannot be searched.")
    versions: list[TrainedVersion]


class Forgotten(BaseModel):
    records: int = Field(description="Audit records deleted, with their outcomes and feedback.")


class Erased(Forgotten):
    id: str
    at: datetime
    by: str
    patients: int = Field(description="How many were named; 0 for a purge by age.")
    wiped: bool = Field(
        description="Whether the database's files are free of the records, and of the listed "
        "datasets and versions that have since been deleted."
    )
    waiting_for: str | None = Field(description="What holds the wiping up, if anything does.")
    still_held: list[Holder] = Field(description="Delete these to finish the erasure.")
    unsearchable: list[Holder] = Field(description="These cannot tell whose rows they hold.")


class Erasure:
    def __init__(self, database: Database, datasets: Datasets) -> None:
        self._database = database
        self._datasets = datasets
        self.wiper = Wiper(database)

    def erase(self, asked: ErasureRequest, actor: Actor) -> Erased:
        """The records are gone when this returns. `wiped` says whether the files are clean too."""
        patients = set(asked.patient_ids)
        with self._database.reading() as session:
            cases = Cases(session).of_patients(patients)
            keys = {row.case for rows in outcomes_of(session, cases).values() for row in rows}
        answers = [answer for case in cases for answer in case.answers]
        # Those with no patient id first: if this is cut short, a repeat could not find them.
        ids = [each.id for each in sorted(answers, key=lambda each: each.patient_id is not None)]
        records = sum(
            delete_records(self._database, ids[start : start + RECORDS_A_COMMIT])
            for start in range(0, len(ids), RECORDS_A_COMMIT)
        )
        row = ErasureRow(by=str(actor), patients=len(patients), records=records)
        return self.get(self._enter_with_holders(row, patients, keys), WAIT_FOR_WIPING_SECONDS)

    def expire(self, asked: RetentionRequest, actor: Actor) -> Forgotten:
        """The records are gone when this returns, and `recent` says whether they are wiped."""
        older = sa.select(PredictionRow.id).where(PredictionRow.id < first_id_at(asked.cut))
        older = older.order_by(PredictionRow.id).limit(RECORDS_A_COMMIT)
        records, ids = 0, [""]
        while ids := self._ids(older.where(PredictionRow.id > ids[-1])):
            records += delete_records(self._database, ids)
        if records:
            with self._database.writing() as session:
                row = ErasureRow(by=str(actor), patients=0, records=records, held={})
                _enter(session, row, "audit.expire", days=asked.days)
        self.wiper.wipe(WAIT_FOR_WIPING_SECONDS)
        return Forgotten(records=records)

    def get(self, erasure_id: str, seconds: float = 0.5) -> Erased:
        """As it stands now. Asking also takes up any wiping that is left, worker or no worker."""
        if (erased := self._get(erasure_id)).wiped:
            return erased
        self.wiper.wipe(seconds)
        return self._get(erasure_id)

    def recent(self, page: Paging) -> list[Erased]:
        """Erasures and purges, newest first."""
        with self._database.reading() as session:
            rows = session.scalars(page.of(sa.select(ErasureRow), ErasureRow.id)).all()
            return _described(session, rows)

    def unwiped(self) -> int:
        """How many erasures and purges still wait for their records to be wiped."""
        oldest = sa.select(sa.func.min(LeftoverRow.id)).scalar_subquery()
        with self._database.reading() as session:
            return session.scalar(sa.select(sa.func.count()).where(ErasureRow.id >= oldest)) or 0

    def remake_datasets(self, erasure_id: str, actor: Actor) -> list[DatasetDetail]:
        """A next version without the patients, for each dataset whose newest version holds them."""
        with self._database.reading() as session:
            held = _find(session, erasure_id).held
            rows = session.scalars(LIVE_DATASETS.order_by(DatasetRow.version))
            newest = {row.name: row for row in rows}.values()
        # A dataset of those patients alone can only be deleted.
        names = [row.name for row in newest if 0 < len(held.get(row.id) or ()) < row.rows]
        if not names:
            raise Conflict("No dataset's newest version holds those patients among others.")
        successors = (Successor(self._database, self._datasets, name) for name in names)
        return [each.store(each.unerased, actor) for each in successors]

    def _get(self, erasure_id: str) -> Erased:
        with self._database.reading() as session:
            return _described(session, [_find(session, erasure_id)])[0]

    def _ids(self, query: sa.Select[str]) -> list[str]:
        with self._database.reading() as session:
            return list(session.scalars(query))

    def _enter_with_holders(self, row: ErasureRow, patients: set[str], keys: set[str]) -> str:
        """Loading datasets is slow, so it is done outside the lock, until none has been added."""
        searched: dict[str, list[int] | None] = {}
        while True:
            with self._database.writing() as session:
                live = session.scalars(LIVE_DATASETS)
                new = {
                    each.id: (each.name, each.version, each.confirmed_cases)
                    for each in live
                    if each.id not in searched
                }
                if not new:
                    row.held = {id_: places for id_, places in searched.items() if places != []}
                    return _enter(session, row, "patient.erase", patients=row.patients)
            for id_, (name, version, cases) in new.items():
                searched[id_] = self._places(
                    name, version, patients, [key in keys for key in cases]
                )

    def _places(
        self, name: str, version: int, patients: set[str], their_cases: list[bool]
    ) -> list[int] | None:
        """Of the patients' rows. `their_cases` tells that of the last rows, named or not."""
        try:
            dataset = self._datasets.load(name, version)
        except (Conflict, DamagedArtifact, NotFound):
            return None
        theirs = identity.rows_of(patients, dataset)
        last = slice(len(theirs) - len(their_cases), None)
        unnamed = identity.patient_ids(dataset)[last] == identity.NOBODY
        theirs[last] |= unnamed & np.array(their_cases, dtype=bool)
        places: list[int] = np.flatnonzero(theirs).tolist()
        can_tell = dataset.schema.patient or identity.names_every_patient(dataset)
        return places if places or can_tell else None


def _enter(session: Session, row: ErasureRow, action: str, **details: int) -> str:
    session.add(row)
    session.flush()
    record_action(session, row.by, action, "audit trail", records=row.records, **details)
    return row.id


def _find(session: Session, erasure_id: str) -> ErasureRow:
    row = session.get(ErasureRow, erasure_id)
    if row is None:
        raise NotFound("No erasure has that id.")
    return row


def _described(session: Session, rows: Sequence[ErasureRow]) -> list[Erased]:
    datasets = {each.id: each for each in session.scalars(LIVE_DATASETS.order_by(DatasetRow.id))}
    versions = session.scalars(LIVE_VERSIONS).all()
    oldest = sa.select(LeftoverRow.table_name, LeftoverRow.obstacle, sa.func.min(LeftoverRow.id))
    leftovers = session.execute(oldest.group_by(LeftoverRow.table_name, LeftoverRow.obstacle)).all()
    described = []
    for row in rows:
        has_lost_a_holder = not row.held.keys() <= datasets.keys()
        obstacles = [
            obstacle
            for table, obstacle, since in leftovers
            if since <= row.id or (has_lost_a_holder and table in REGISTRY_TABLES)
        ]
        holders = _holders(row, list(datasets.values()), versions)
        described.append(
            Erased(
                **{name: getattr(row, name) for name in ("id", "at", "by", "patients", "records")},
                wiped=not obstacles,
                waiting_for=next(filter(None, obstacles), None),
                still_held=[holder for holder in holders if holder.rows],
                unsearchable=[holder for holder in holders if not holder.rows],
            )
        )
    return described


def _holders(
    erasure: ErasureRow, datasets: list[DatasetRow], versions: Sequence[VersionRow]
) -> list[Holder]:
    def listed(rows: list[VersionRow]) -> list[TrainedVersion]:
        return [TrainedVersion.model_validate(row, from_attributes=True) for row in rows]

    holders = [
        Holder(
            dataset=dataset.name,
            version=dataset.version,
            rows=len(erasure.held[dataset.id] or ()) or None,
            versions=listed([each for each in versions if dataset.id in each.dataset_ids]),
        )
        for dataset in datasets
        if dataset.id in erasure.held
    ]
    imported = [each for each in versions if each.imported and each.holds_rows]
    if imported and erasure.patients:
        holders.append(Holder(dataset=None, version=None, rows=None, versions=listed(imported)))
    return holders

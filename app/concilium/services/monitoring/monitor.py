"""Watching a version in use. All of it is worked out from the audit trail, when asked for."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from concilium.arrays import Bools, Floats
from concilium.diagnosis.model import Model
from concilium.errors import DamagedArtifact, InvalidInput
from concilium.evaluation.comparison import compare
from concilium.evaluation.monitoring import harm
from concilium.evaluation.monitoring.drift import DriftReference
from concilium.evaluation.monitoring.state import (
    ClassVolume,
    ContextGroup,
    Harm,
    Monitoring,
    Performance,
    Shadow,
    alarms,
)
from concilium.evaluation.results import Comparison, Report
from concilium.services.lookups import datasets_seen, find_model, find_version
from concilium.services.monitoring.recorded_cases import (
    ConfirmedCase,
    Watched,
    coded_for,
    given_answers,
    values_of,
)
from concilium.services.monitoring.usage import Usage
from concilium.services.registry.artifacts import Artifacts, LoadedVersion
from concilium.services.registry.datasets import Datasets
from concilium.storage.database import Database
from concilium.tables import identity
from concilium.tables.context import code_context
from concilium.tables.dataset import Dataset
from concilium.tables.schema import Schema

DAYS = 90
MOST_CONFIRMED = 10_000
MOST_GROUPS = 30  # Of one context column.


class _Confirmed(NamedTuple):
    """Confirmed cases, newest first, each with the answer that counts."""

    records: list[Watched]
    cases: list[ConfirmedCase]

    def take(self, places: Sequence[int]) -> Self:
        return type(self)([self.records[at] for at in places], [self.cases[at] for at in places])

    def checked(self, schema: Schema) -> harm.Checked:
        y = np.array([schema.classes.index(str(each.diagnosis)) for each in self.cases], np.int64)
        people = [each.case.patient or each.key for each in self.cases]
        patients = np.unique(people, return_inverse=True)[1].astype(np.int64)
        return harm.Checked(given_answers(schema, self.records), y, patients)

    def as_dataset(self, schema: Schema) -> Dataset:
        """For figures, which need no features. A case with no patient stands for one."""
        _, y, patients = self.checked(schema)
        return Dataset(schema, np.empty((len(y), 0)), y, patients.astype(str).astype(object))


class Monitor:
    def __init__(self, database: Database, artifacts: Artifacts, datasets: Datasets) -> None:
        self._database = database
        self._artifacts = artifacts
        self._datasets = datasets

    def watch(self, name: str, version: int | None = None, days: int = DAYS) -> Monitoring:
        """With no version, the served one."""
        loaded = self._artifacts.inspect(name, version)
        schema = loaded.model.schema
        with self._database.reading() as session:
            row = find_version(session, name, loaded.version)
            reference, report = DriftReference(**row.reference), Report.model_validate(row.report)
            shadow = find_model(session, name).shadow_version
            usage = Usage(session, name, loaded.version, days)
            (by_day, predicted), recent = usage.volume(), usage.recent()
            pairs = [pair for pair in usage.confirmed() if pair[1].diagnosis in schema.classes]
        confirmed = _Confirmed([record for record, _ in pairs], [case for _, case in pairs])
        latest = confirmed.take(range(min(len(pairs), MOST_CONFIRMED)))
        unseen = self._unseen(loaded, latest)
        given, checked = given_answers(schema, recent), unseen.checked(schema)
        inputs, predictions, performance, harms = [], None, None, Harm()
        if recent:
            inputs = reference.inputs(schema.features, coded_for(loaded.model, recent).X)
            predictions = reference.predictions(given.probabilities)
        if unseen.cases:
            performance = Performance.of(unseen.as_dataset(schema), checked.answers.probabilities)
            harms = Harm(
                tallies=harm.tallies(schema, checked, reference.patients),
                flag=harm.flag_rates(schema.classes, report, given, checked),
                coverage=harm.coverage(schema.classes, report, given, checked),
            )
        groups = list(_groups(schema, recent, unseen.records, checked, reference.patients))
        found = alarms(inputs, predictions, performance, report.metrics, harms, groups)
        try:
            beside = self._shadow(loaded, shadow, recent, unseen)
        except DamagedArtifact as error:  # The served version must still be watched.
            beside = None
            found.append(f"The shadow, version {shadow}, cannot be run. {error.message}")
        answers = predicted.total()
        return Monitoring(
            model=name,
            version=loaded.version,
            since=usage.since,
            alarms=found,
            answers=answers,
            review_rate=sum(day.needing_review for day in by_day) / answers if answers else None,
            days=by_day,
            classes=_by_class(schema, predicted, confirmed.records),
            recent_cases=len(recent),
            inputs=inputs,
            predictions=predictions,
            performance=performance,
            harm=harms,
            groups=groups,
            confirmed_in_training=len(latest.cases) - len(unseen.cases),
            shadow=beside,
        )

    def alarms(self, name: str) -> list[str]:
        """The served version's."""
        return self.watch(name).alarms

    def _unseen(self, loaded: LoadedVersion, confirmed: _Confirmed) -> _Confirmed:
        """Those that the version accepts, and has met neither as a row nor as a patient."""
        coded = coded_for(loaded.model, confirmed.records)
        accepted = confirmed.take(coded.places.tolist())
        if not accepted.cases:
            return accepted
        with self._database.reading() as session:
            version = find_version(session, loaded.name, loaded.version)
            learned = [
                (row.name, row.version, set(row.confirmed_cases))
                for row in datasets_seen(session, version)
            ]
        patients = np.array(
            [each.case.patient or identity.NOBODY for each in accepted.cases], object
        )
        rows = Dataset(loaded.model.schema, coded.X, np.zeros_like(coded.places), patients)
        seen = np.zeros(len(patients), dtype=bool)
        for name, number, keys in learned:
            taken_in = np.array([not keys.isdisjoint(each.keys) for each in accepted.cases])
            seen |= _seen(rows, self._datasets.load(name, number), taken_in)
        return accepted.take(np.flatnonzero(~seen).tolist())

    def _shadow(
        self, served: LoadedVersion, version: int | None, recent: list[Watched], unseen: _Confirmed
    ) -> Shadow | None:
        """Scoring is exact and repeatable, so replaying the cases is as good as answering live."""
        if version is None or version == served.version:
            return None
        shadow = self._artifacts.inspect(served.name, version)
        places, replayed = _replay(shadow.model, recent)
        theirs = np.array(shadow.model.schema.classes)[replayed.argmax(axis=1)]
        given = given_answers(served.model.schema, recent).probabilities[places]
        ours = np.array(served.model.schema.classes)[given.argmax(axis=1)]
        return Shadow(
            version=version,
            cases=len(recent),
            refused=len(recent) - len(places),
            agreement=(ours == theirs).mean() if len(places) else None,
            comparison=_compared(served, shadow, self._unseen(shadow, unseen)),
        )


def _seen(rows: Dataset, learned: Dataset, taken_in: Bools) -> Bools:
    try:
        aligned, _ = learned.aligned_to(rows.schema)
    except InvalidInput:
        return taken_in | identity.share_a_patient(rows, learned)
    return identity.seen(rows, aligned, taken_in).either


def _by_class(schema: Schema, predicted: Counter[str], records: list[Watched]) -> list[ClassVolume]:
    given = given_answers(schema, records).probabilities.argmax(axis=1)
    confirmed = np.bincount(given, minlength=len(schema.classes)).tolist()
    return [
        ClassVolume(
            name=name,
            predicted=predicted[name],
            confirmed=count,
            confirmed_share=count / predicted[name] if predicted[name] else None,
        )
        for name, count in zip(schema.classes, confirmed, strict=True)
    ]


def _groups(
    schema: Schema,
    recent: list[Watched],
    confirmed: list[Watched],
    checked: harm.Checked,
    trained_on: int,
) -> Iterator[ContextGroup]:
    if not schema.context:
        return
    grown, context = code_context(schema, [values_of(each.features) for each in recent + confirmed])
    for feature, column in zip(grown.context, context.T, strict=True):
        if not feature.categories:
            continue
        commonest = Counter(column[~np.isnan(column)].astype(int).tolist()).most_common(MOST_GROUPS)
        for code, _ in commonest:
            theirs = checked.take(np.flatnonzero(column[len(recent) :] == code))
            yield ContextGroup(
                column=feature.name,
                name=feature.categories[code],
                recent_cases=int((column[: len(recent)] == code).sum()),
                tallies=harm.tallies(schema, theirs, trained_on) if len(theirs.y) else [],
            )


def _replay(model: Model, records: list[Watched]) -> tuple[list[int], Floats]:
    """Which of the records the model accepts, and its probabilities for those."""
    coded = coded_for(model, records)
    return coded.places.tolist(), model.predict_proba(coded.cases or coded.X)


def _compared(
    served: LoadedVersion, shadow: LoadedVersion, confirmed: _Confirmed
) -> Comparison | None:
    schema, theirs = served.model.schema, shadow.model.schema.classes
    if not confirmed.cases or set(schema.classes) != set(theirs):
        return None
    _, replayed = _replay(shadow.model, confirmed.records)
    both = {
        f"version {served.version}": given_answers(schema, confirmed.records).probabilities,
        f"version {shadow.version}": replayed[:, list(map(theirs.index, schema.classes))],
    }
    return compare(confirmed.as_dataset(schema), both)

"""Watching a version in use. All of it is worked out from the audit trail, when asked for."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from concilium.diagnosis.model import Model
from concilium.errors import DamagedArtifact
from concilium.evaluation.comparison import compare
from concilium.evaluation.monitoring.drift import DriftReference
from concilium.evaluation.monitoring.state import Monitoring, Performance, Shadow, alarms
from concilium.evaluation.results import Comparison
from concilium.services.lookups import find_dataset, find_model, find_version
from concilium.services.monitoring.recorded_cases import (
    coded_for,
    given_probabilities,
    latest_of_each,
    with_outcomes,
)
from concilium.services.monitoring.usage import Usage
from concilium.services.registry.artifacts import Artifacts, LoadedVersion
from concilium.services.registry.datasets import Datasets
from concilium.services.registry.versions import Versions
from concilium.storage.database import Database
from concilium.tables.dataset import Dataset

DAYS = 90


class Monitor:
    def __init__(
        self, database: Database, artifacts: Artifacts, datasets: Datasets, versions: Versions
    ) -> None:
        self._database = database
        self._artifacts = artifacts
        self._datasets = datasets
        self._versions = versions

    def watch(self, name: str, version: int | None = None, days: int = DAYS) -> Monitoring:
        """With no version, the served one."""
        loaded = self._artifacts.load(name, version)
        schema = loaded.model.schema
        with self._database.reading() as session:
            reference = DriftReference(**find_version(session, name, loaded.version).reference)
            shadow = find_model(session, name).shadow_version
            usage = Usage(session, name, loaded.version, days)
            by_day, by_class = usage.volume(schema.classes)
            recent, confirmed = latest_of_each(usage.recent()), usage.confirmed()
        inputs, predictions = [], None
        if recent:
            inputs = reference.inputs(schema.features, coded_for(loaded.model, recent).X)
            predictions = reference.predictions(given_probabilities(schema, recent))
        unseen = self._unseen(loaded, confirmed)
        performance = Performance.of(*_labelled(loaded.model, unseen)) if unseen else None
        expected = self._versions.get(name, loaded.version).metrics
        answers = sum(day.answers for day in by_day)
        found = alarms(inputs, predictions, performance, expected)
        try:
            beside = self._shadow(loaded, shadow, recent, unseen)
        except DamagedArtifact as error:  # The served version must still be watched.
            beside = None
            found.append(f"The shadow, version {shadow}, cannot be run. {error.message}")
        return Monitoring(
            model=name,
            version=loaded.version,
            since=usage.since,
            alarms=found,
            answers=answers,
            review_rate=sum(day.needing_review for day in by_day) / answers if answers else None,
            days=by_day,
            classes=by_class,
            recent_cases=len(recent),
            inputs=inputs,
            predictions=predictions,
            performance=performance,
            confirmed_in_training=len(confirmed) - len(unseen),
            shadow=beside,
        )

    def _unseen(self, loaded: LoadedVersion, records: Sequence[Any]) -> list[Any]:
        """The records that the version accepts and was not trained on."""
        places, X = coded_for(loaded.model, records)
        version = self._versions.get(loaded.name, loaded.version)
        if len(places) and not version.imported:
            training = self._datasets.load(version.dataset, version.dataset_version)
            if training.coarse:  # Equal values prove nothing, so go by the cases that it took in.
                with self._database.reading() as session:
                    row = find_dataset(session, version.dataset, version.dataset_version)
                    taken = set(row.confirmed_cases)
                return [records[place] for place in places if records[place].case not in taken]
            keys = Dataset(training.schema, X, np.zeros_like(places)).row_keys
            places = places[~np.isin(keys, training.row_keys)]
        return [records[place] for place in places]

    def _shadow(
        self, served: LoadedVersion, version: int | None, recent: list[Any], confirmed: list[Any]
    ) -> Shadow | None:
        """Scoring is exact and repeatable, so replaying the cases is as good as answering live."""
        if version is None or version == served.version:
            return None
        shadow = self._artifacts.load(served.name, version)
        places, X = coded_for(shadow.model, recent)
        theirs = np.array(shadow.model.schema.classes)[shadow.model.predict_proba(X).argmax(axis=1)]
        given = given_probabilities(served.model.schema, recent)[places]
        ours = np.array(served.model.schema.classes)[given.argmax(axis=1)]
        return Shadow(
            version=version,
            cases=len(recent),
            refused=len(recent) - len(places),
            agreement=(ours == theirs).mean() if len(places) else None,
            comparison=_compared(served, shadow, self._unseen(shadow, confirmed)),
        )


def _labelled(model: Model, records: list[Any]) -> tuple[Dataset, Any]:
    dataset = with_outcomes(model.schema, records, coded_for(model, records).X)
    return dataset, given_probabilities(model.schema, records)


def _compared(
    served: LoadedVersion, shadow: LoadedVersion, records: list[Any]
) -> Comparison | None:
    ours, theirs = served.model.schema.classes, shadow.model.schema.classes
    if not records or set(ours) != set(theirs):
        return None
    dataset, given = _labelled(served.model, records)
    replayed = shadow.model.predict_proba(coded_for(shadow.model, records).X)
    both = {served.version: given, shadow.version: replayed[:, list(map(theirs.index, ours))]}
    return compare(dataset, {f"version {number}": each for number, each in both.items()})

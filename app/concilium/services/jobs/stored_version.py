"""A stored version as a job needs it: its model, its rows, and the answers behind its report."""

from dataclasses import replace
from functools import cached_property

from concilium.diagnosis.fitting.progress import Progress
from concilium.diagnosis.held_out_file import load_held_out
from concilium.diagnosis.training import cross_validate
from concilium.evaluation.held_out import HeldOut
from concilium.evaluation.monitoring.drift import DriftReference
from concilium.evaluation.results import Report
from concilium.services.container import Services
from concilium.services.lookups import datasets_seen, find_version
from concilium.tables.dataset import Dataset

REFITTED = (
    "The earlier version was stored without its held-out predictions, so its recipe was "
    "cross-validated again on its rows. The figures may differ from those of its own report."
)


class StoredVersion:
    def __init__(self, services: Services, name: str, number: int) -> None:
        self._services = services
        self.number = number
        self.model = services.artifacts.inspect(name, number).model
        with services.database.reading() as session:
            row = find_version(session, name, number)
            self.report = Report.model_validate(row.report)
            self.reference = DriftReference.model_validate(row.reference)
            self._seen = [(each.name, each.version) for each in datasets_seen(session, row)]
            self._imported, self._held_out_id = row.imported, row.held_out_id
            self._trained_on = row.origin["dataset_digest"]

    @cached_property
    def datasets(self) -> list[Dataset]:
        """Those here that it has learned from. Its report is on the last."""
        return [self._services.datasets.load(*named) for named in self._seen]

    @property
    def training_set(self) -> Dataset | None:
        """That of an imported version too, if the same table is registered here."""
        if not self._imported:
            return self.datasets[0]
        datasets = self._services.datasets
        same = (each for each in datasets.all() if each.digest == self._trained_on)
        return next((datasets.load(each.name, each.version) for each in same), None)

    @property
    def calibration_sets(self) -> list[Dataset]:
        return self.datasets if self._imported else self.datasets[1:]

    @property
    def needs_folds(self) -> bool:
        """Whether `held_out` has to fit, as it does for a version of the first release."""
        return self._held_out_id is None

    def held_out(self, progress: Progress) -> HeldOut:
        """Only for a version that has `datasets`."""
        if self._held_out_id:
            return load_held_out(self._services.blobs.read(self._held_out_id), self.datasets[-1])
        threads = self._services.settings.job_threads
        again = cross_validate(self.datasets[-1], self.model.recipe, progress, threads)
        return replace(again, notes=[*again.notes, REFITTED])

"""Builds every service of one process on one database."""

from concilium.services.access.keys import Keys
from concilium.services.access.people import People
from concilium.services.access.sessions import Sessions
from concilium.services.access.tokens import Tokens
from concilium.services.answering.predictions import Predictions
from concilium.services.ehr.bindings import ModelBindings
from concilium.services.ehr.feedback import Feedback
from concilium.services.jobs.attempts import Attempts, Workers
from concilium.services.jobs.submission import Jobs
from concilium.services.monitoring.confirmed_cases import ConfirmedCases
from concilium.services.monitoring.monitor import Monitor
from concilium.services.monitoring.outcomes import Outcomes
from concilium.services.records.actions import Actions
from concilium.services.records.audit import Audit
from concilium.services.records.erasure import Erasure
from concilium.services.registry.approvals import Approvals
from concilium.services.registry.artifacts import Artifacts
from concilium.services.registry.blobs import Blobs
from concilium.services.registry.datasets import Datasets
from concilium.services.registry.evidence import Reports
from concilium.services.registry.transfer import Transfer
from concilium.services.registry.versions import Versions
from concilium.settings import Settings
from concilium.storage.artifact_files import ArtifactFiles
from concilium.storage.database import Database
from concilium.storage.queue import JobQueue


class Services:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = database = Database(settings)
        self.queue = JobQueue(database)
        self.files = ArtifactFiles(settings.home / "models")
        self.blobs = Blobs(database)
        self.keys = Keys(database)
        self.people = People(database, settings.oidc_file)
        self.sessions = Sessions(database, self.keys, self.people)
        self.actions = Actions(database)
        self.datasets = Datasets(database, self.blobs)
        self.confirmed_cases = ConfirmedCases(database, self.datasets)
        self.jobs = Jobs(database, self.queue, self.datasets, self.confirmed_cases, settings)
        self.attempts = Attempts(database, self.queue)
        self.workers = Workers(database)
        self.approvals = Approvals(database, settings)
        self.artifacts = Artifacts(
            database, self.blobs, self.files, self.approvals, settings.model_cache_mb
        )
        self.versions = Versions(database, self.blobs, self.artifacts, self.approvals)
        self.reports = Reports(database)
        self.predictions = Predictions(database)
        self.audit = Audit(database)
        self.bindings = ModelBindings(database)
        self.feedback = Feedback(database)
        self.tokens = Tokens(database, settings.cds_issuers_file)
        self.outcomes = Outcomes(database)
        self.monitor = Monitor(database, self.artifacts, self.datasets)
        self.transfer = Transfer(database, self.blobs, self.artifacts)
        self.erasure = Erasure(database, self.datasets)

"""Builds every service of one process on one database."""

from concilium.services.actions import Actions
from concilium.services.artifacts import Artifacts
from concilium.services.attempts import Attempts
from concilium.services.audit import Audit
from concilium.services.bindings import ModelBindings
from concilium.services.blobs import Blobs
from concilium.services.confirmed_cases import ConfirmedCases
from concilium.services.datasets import Datasets
from concilium.services.erasure import Erasure
from concilium.services.feedback import Feedback
from concilium.services.jobs import Jobs
from concilium.services.keys import Keys
from concilium.services.monitoring import Monitor
from concilium.services.outcomes import Outcomes
from concilium.services.predictions import Predictions
from concilium.services.reports import Reports
from concilium.services.sessions import Sessions
from concilium.services.tokens import Tokens
from concilium.services.transfer import Transfer
from concilium.services.versions import Versions
from concilium.services.workers import Workers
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
        self.sessions = Sessions(database, self.keys)
        self.actions = Actions(database)
        self.datasets = Datasets(database, self.blobs)
        self.jobs = Jobs(database, self.queue)
        self.attempts = Attempts(database, self.queue)
        self.workers = Workers(database)
        self.artifacts = Artifacts(database, self.blobs, self.files, settings.model_cache_mb)
        self.versions = Versions(database, self.blobs, self.files, self.artifacts)
        self.reports = Reports(database)
        self.predictions = Predictions(database)
        self.audit = Audit(database)
        self.bindings = ModelBindings(database)
        self.feedback = Feedback(database)
        self.tokens = Tokens(database, settings.cds_issuers_file)
        self.outcomes = Outcomes(database)
        self.confirmed_cases = ConfirmedCases(database, self.datasets)
        self.monitor = Monitor(database, self.artifacts, self.datasets, self.versions)
        self.transfer = Transfer(database, self.blobs, self.artifacts)
        self.erasure = Erasure(database, self.datasets)

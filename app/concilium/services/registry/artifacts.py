"""Stored versions as loaded models, with the most recently used kept in memory."""

import threading
from dataclasses import dataclass
from operator import attrgetter

from cachetools import LRUCache, cached

from concilium.diagnosis.artifact import load_model
from concilium.diagnosis.model import Model
from concilium.errors import DamagedArtifact
from concilium.services.lookups import find_version
from concilium.services.registry.blobs import Blobs
from concilium.storage.artifact_files import ArtifactFiles, digest_of
from concilium.storage.database import Database
from concilium.storage.rows.registry import VersionRow


@dataclass(frozen=True, eq=False)
class LoadedVersion:
    name: str
    version: int
    model: Model
    size: int


class Artifacts:
    def __init__(self, database: Database, blobs: Blobs, files: ArtifactFiles, cache_mb: int):
        self._database = database
        self._blobs = blobs
        self._files = files
        # A model larger than the whole cache still gets in, alone, or each request would load it.
        room = cache_mb * 2**20
        recent = LRUCache[object, LoadedVersion](room, lambda loaded: min(loaded.size, room))
        self._load_once = cached(recent, attrgetter("blob_id"), condition=threading.Condition())(
            self._load
        )

    def load(self, name: str, version: int | None = None) -> LoadedVersion:
        """With no version, the served one."""
        with self._database.reading() as session:
            row = find_version(session, name, version)
        return self._load_once(row)

    def content(self, row: VersionRow) -> bytes:
        """The artifact, verified. A missing or damaged file is written again from the database."""
        content = self._files.read(row.digest)
        if content is None:
            content = self._blobs.read(str(row.blob_id))
            if digest_of(content) != row.digest:
                raise DamagedArtifact(
                    f"Version {row.version} of '{row.model}' is damaged in the database."
                )
            self._files.write(content)
        return content

    def _load(self, row: VersionRow) -> LoadedVersion:
        content = self.content(row)
        return LoadedVersion(row.model, row.version, load_model(content), len(content))

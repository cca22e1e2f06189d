"""Stored versions as loaded models, with the most recently used kept in memory."""

import threading
from dataclasses import dataclass

from cachetools import LRUCache, cached

from concilium.diagnosis.artifact import load_model
from concilium.diagnosis.model import Model
from concilium.errors import DamagedArtifact
from concilium.services.blobs import Blobs
from concilium.services.lookups import find_version
from concilium.storage.artifact_files import ArtifactFiles, digest_of
from concilium.storage.database import Database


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
        self._load_once = cached(recent, condition=threading.Condition())(self._load)

    def load(self, name: str, version: int | None = None) -> LoadedVersion:
        """With no version, the served one."""
        with self._database.reading() as session:
            row = find_version(session, name, version)
        return self._load_once(name, row.version, str(row.blob_id), row.digest)

    def _load(self, name: str, version: int, blob_id: str, digest: str) -> LoadedVersion:
        content = self._files.read(digest)
        if content is None:
            content = self._blobs.read(blob_id)
            if digest_of(content) != digest:
                raise DamagedArtifact(f"Version {version} of '{name}' is damaged in the database.")
            self._files.write(content)
        return LoadedVersion(name, version, load_model(content), len(content))

"""Stored versions as loaded models, with the most recently used kept in memory."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from operator import attrgetter

import sqlalchemy as sa
from cachetools import LRUCache, cached

from concilium.diagnosis.artifact import load_model
from concilium.diagnosis.model import Model
from concilium.errors import DamagedArtifact, Unavailable
from concilium.services.lookups import find_model, find_version
from concilium.services.registry.approvals import Approvals
from concilium.services.registry.blobs import Blobs
from concilium.storage.artifact_files import ArtifactFiles, digest_of
from concilium.storage.database import Database
from concilium.storage.rows.registry import Alteration, VersionRow

TIDY_EVERY_SECONDS = 2
# Two versions may have the same artifact, and then the same file.
_DELETED = (
    sa.select(VersionRow.digest)
    .group_by(VersionRow.digest)
    .having(sa.func.count(VersionRow.blob_id) == 0)
)


@dataclass(frozen=True, eq=False)
class LoadedVersion:
    name: str
    version: int
    model: Model
    size: int
    provenance: tuple[Alteration, ...] = ()


class Artifacts:
    def __init__(
        self,
        database: Database,
        blobs: Blobs,
        files: ArtifactFiles,
        approvals: Approvals,
        cache_mb: int,
    ) -> None:
        self._database = database
        self._blobs = blobs
        self._files = files
        self._approvals = approvals
        # A model larger than the whole cache still gets in, alone, or each request would load it.
        room = cache_mb * 2**20
        recent = LRUCache[object, LoadedVersion](room, lambda loaded: min(loaded.size, room))
        self._load_once = cached(recent, attrgetter("blob_id"), condition=threading.Condition())(
            self._load
        )

    def load(self, name: str, version: int | None = None) -> LoadedVersion:
        """A version to answer cases with; by default the served one."""
        with self._database.reading() as session:
            model = find_model(session, name)
            row = find_version(session, name, version)
            self._approvals.require(model, row)
        return self._load_once(row)

    def inspect(self, name: str, version: int | None = None) -> LoadedVersion:
        """As `load`, to evaluate a version, which needs no approval."""
        with self._database.reading() as session:
            row = find_version(session, name, version)
        return self._load_once(row)

    def verify(self, row: VersionRow) -> None:
        """Refuse a version that another process, without this one's copies, could not load."""
        self._stored(row)
        self._load_once(row)

    def content(self, row: VersionRow) -> bytes:
        """The artifact, verified. A missing or damaged file is written again from the database."""
        content = self._files.read(row.digest)
        if content is None:
            content = self._stored(row)
            self._files.write(content)
        return content

    def tidy(self) -> None:
        """Remove this host's copies of the versions that were deleted, on whichever host."""
        if here := self._files.digests():
            with self._database.reading() as session:
                deleted = here.intersection(session.scalars(_DELETED))
            for digest in deleted:
                self._files.remove(digest)

    @contextmanager
    def tidying(self) -> Iterator[None]:
        """Tidy at once and then at intervals, for as long as a process runs."""
        stopping = threading.Event()

        def keep_tidy() -> None:
            while not stopping.is_set():
                with suppress(Unavailable):
                    self.tidy()
                stopping.wait(TIDY_EVERY_SECONDS)

        threading.Thread(target=keep_tidy, name="tidier", daemon=True).start()
        try:
            yield
        finally:
            stopping.set()

    def _stored(self, row: VersionRow) -> bytes:
        content = self._blobs.read(str(row.blob_id))
        if digest_of(content) != row.digest:
            raise DamagedArtifact(
                f"Version {row.version} of '{row.model}' is damaged in the database."
            )
        return content

    def _load(self, row: VersionRow) -> LoadedVersion:
        content = self.content(row)
        model = load_model(content)
        return LoadedVersion(row.model, row.version, model, len(content), tuple(row.provenance))

"""The `models/` folder: a copy of the database's artifacts, each named by its SHA-256."""

import hashlib
from pathlib import Path

import structlog

from concilium.private_files import drafting

log = structlog.get_logger()


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class ArtifactFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def read(self, digest: str) -> bytes | None:
        """The artifact, or None if its file is missing or damaged."""
        try:
            content = self._path(digest).read_bytes()
        except OSError:
            return None
        return content if digest_of(content) == digest else None

    def write(self, content: bytes) -> None:
        """A failure is only logged: the database still holds the artifact."""
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with drafting(self._path(digest_of(content))) as draft:
                draft.write_bytes(content)
        except OSError as error:
            log.warning("artifact file not written", cause=error.strerror)

    def digests(self) -> set[str]:
        """Of the artifacts that this host has a copy of."""
        return {file.stem for file in self._folder.glob(self._path("*").name)}

    def remove(self, digest: str) -> None:
        try:
            self._path(digest).unlink(missing_ok=True)
        except OSError as error:
            log.error("deleted artifact's file not removed", digest=digest, cause=error.strerror)

    def _path(self, digest: str) -> Path:
        return self._folder / f"{digest}.safetensors"

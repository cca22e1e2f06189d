"""How large a request's body may be, and how many large requests one process takes on at once."""

from collections.abc import Iterator
from contextlib import contextmanager

from starlette.exceptions import HTTPException
from starlette.types import Message, Receive

from concilium.api.problems import FHIR_SUFFIX
from concilium.api.routes.cds_hooks import CDS_PATH
from concilium.errors import Unavailable

MEGABYTE = 2**20
SPARE_MEGABYTES = 256


class Bodies:
    def __init__(self, max_upload_mb: int) -> None:
        self._max_upload_mb = max_upload_mb
        self._free_mb = max_upload_mb + SPARE_MEGABYTES

    def limited(self, path: str, headers: dict[bytes, bytes], receive: Receive) -> Receive:
        declared = int(headers.get(b"content-length", 0))
        if 0 < declared <= MEGABYTE and b"transfer-encoding" not in headers:
            return receive  # The server reads no more than was declared.
        megabytes = self._allowed(path)
        room = megabytes * MEGABYTE

        async def counted() -> Message:
            nonlocal room
            if declared <= megabytes * MEGABYTE:
                message = await receive()
                room -= len(message.get("body", b""))
                if room >= 0:
                    return message
            # FastAPI turns any other exception raised while it reads a body into a 400.
            raise HTTPException(413, f"The body of this request may hold {megabytes} MB at most.")

        return counted

    @contextmanager
    def room_for(self, path: str, headers: dict[bytes, bytes]) -> Iterator[None]:
        """A request counts as a megabyte at least, so this also bounds how many can wait."""
        needed = self._allowed(path)
        if b"transfer-encoding" not in headers:
            needed = min(needed, 1 + int(headers.get(b"content-length", 0)) // MEGABYTE)
        if needed > self._free_mb:
            raise Unavailable("The server is overloaded. Try again shortly.")
        self._free_mb -= needed
        try:
            yield
        finally:
            self._free_mb += needed

    def _allowed(self, path: str) -> int:
        if path.endswith(("/datasets", "/file")):
            return self._max_upload_mb
        if path.endswith(FHIR_SUFFIX) or (path.startswith(CDS_PATH) and path.count("/") == 2):
            return 16
        return 32 if path.endswith("/batch") else 1

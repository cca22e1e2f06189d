"""How large a request's body may be, and how slowly it may come."""

import asyncio
import time
from typing import cast

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope

from concilium.api.problems import FHIR_SUFFIX
from concilium.api.routes.cds_hooks import CDS_PATH
from concilium.errors import ConciliumError, TooLarge

KILOBYTE, MEGABYTE = 2**10, 2**20
SMALL = 16 * KILOBYTE
"""Holds a sign-in form, and nearly any single case."""
PATIENCE_SECONDS = 10.0
SLOWEST_BYTES_A_SECOND = 16 * KILOBYTE
_UPLOADS = ("/datasets", "/file")


class TooSlow(ConciliumError):
    code = "too_slow"
    status = 408


def is_bulk(scope: Scope) -> bool:
    """Whether the request brings a file or a batch."""
    return scope["method"] == "POST" and bool(scope["path"].endswith((*_UPLOADS, "/batch")))


class Body:
    """Gives a body's pieces while they keep within its limit and do not fall behind."""

    def __init__(
        self, scope: Scope, headers: dict[bytes, bytes], receive: Receive, max_upload_mb: int
    ) -> None:
        self._scope, self._receive, self._max_upload_mb = scope, receive, max_upload_mb
        self._declared = int(headers.get(b"content-length", 0))
        self._patience = PATIENCE_SECONDS
        self.size = 0
        self.has_more = self._declared > 0 or b"transfer-encoding" in headers

    async def next_piece(self) -> bytes:
        if self._declared > SMALL:
            self._check(self._declared)
        asked_at = time.monotonic()
        # What `asyncio.timeout` does, at a quarter of its cost: every single answer passes here.
        task = cast("asyncio.Task[None]", asyncio.current_task())
        alarm = task.get_loop().call_later(self._patience, task.cancel, TooSlow)
        try:
            message = await self._receive()
        except asyncio.CancelledError as cancelled:
            if TooSlow not in cancelled.args:
                raise
            task.uncancel()
            raise TooSlow(
                f"The body fell {PATIENCE_SECONDS:g} seconds behind "
                f"{SLOWEST_BYTES_A_SECOND // KILOBYTE} KB a second. Nothing was done."
            ) from None
        finally:
            alarm.cancel()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        piece: bytes = message.get("body", b"")
        self.size += len(piece)
        if self.size > SMALL:
            self._check(self.size)
        self.has_more = message.get("more_body", False)
        if self.has_more:
            # What arrives earns time, but a quick start must not pay for a long silence.
            earned = len(piece) / SLOWEST_BYTES_A_SECOND - (time.monotonic() - asked_at)
            self._patience = min(PATIENCE_SECONDS, self._patience + earned)
        return piece

    def _check(self, size: int) -> None:
        if "auth" not in self._scope:
            raise TooLarge(f"The body of this request may hold {SMALL // KILOBYTE} KB at most.")
        if size > (megabytes := self._allowed_mb()) * MEGABYTE:
            raise TooLarge(f"The body of this request may hold {megabytes} MB at most.")

    def _allowed_mb(self) -> int:
        path = self._scope["path"]
        if path.endswith(_UPLOADS):
            return self._max_upload_mb
        is_hook = path.startswith(CDS_PATH) and path.count("/") == 2
        if is_hook or path.endswith((FHIR_SUFFIX, "/bindings/trial")):
            return 16
        return 32 if path.endswith("/batch") else 1

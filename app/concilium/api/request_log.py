"""Each request's log line and metrics, written together for those that end in one loop turn."""

import asyncio

from starlette.types import Scope
from structlog.typing import EventDict

from concilium.api.metrics import request_series
from concilium.logs import log_together


class RequestLog:
    def __init__(self, level: str) -> None:
        self._is_wanted = level in ("debug", "info")
        self._events: list[EventDict] = []

    def add(self, scope: Scope, request_id: bytes, status: int, seconds: float) -> None:
        if not self._events:
            asyncio.get_running_loop().call_soon(self._write)
        self._events.append(
            {
                "event": "request",
                "request_id": request_id.decode(),
                "method": scope["method"],
                # The route's pattern, since a path or a query may hold a patient's id.
                "route": scope.get("route_path") or getattr(scope.get("route"), "path", "none"),
                "status": status,
                "ms": int(seconds * 100_000) / 100,
                "key": scope["auth"].id if "auth" in scope else None,
            }
        )

    def _write(self) -> None:
        events, self._events = self._events, []
        for event in events:
            series = request_series(event["method"], event["route"], event["status"])
            series.observe(event["ms"] / 1000)
        if self._is_wanted:
            log_together(events)

"""Each request's log line and metrics, written together for those that end in one loop turn."""

import asyncio

import structlog
from starlette.types import Scope

from concilium.api.metrics import request_series


class RequestLog:
    def __init__(self) -> None:
        self._log = structlog.get_logger().bind()
        self._ended: list[tuple[Scope, bytes, int, float]] = []

    def add(self, scope: Scope, request_id: bytes, status: int, seconds: float) -> None:
        if not self._ended:
            asyncio.get_running_loop().call_soon(self._write)
        self._ended.append((scope, request_id, status, seconds))

    def _write(self) -> None:
        ended, self._ended = self._ended, []
        for scope, request_id, status, seconds in ended:
            # The route's pattern, since a path or a query may hold a patient's id.
            route = scope.get("route_path") or getattr(scope.get("route"), "path", "none")
            request_series(scope["method"], route, status).observe(seconds)
            self._log.info(
                "request",
                request_id=request_id.decode(),
                method=scope["method"],
                route=route,
                status=status,
                ms=round(seconds * 1000, 2),
                key=scope["auth"].id if "auth" in scope else None,
            )

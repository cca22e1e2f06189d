"""What happens around every request: its id, key, share, errors, log line and metrics.

Plain ASGI, because FastAPI's own layers cost more than a whole prediction. The key is checked here,
by the route's rule, so that no route can forget it and no stranger's body is read.
"""

import random
import re
import time
from collections.abc import Awaitable

from starlette.concurrency import run_in_threadpool
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from concilium.api.app import ROUTES
from concilium.api.bodies import Body, is_bulk
from concilium.api.context import Context
from concilium.api.problems import problem_response
from concilium.api.request_log import RequestLog
from concilium.api.routes.cds_hooks import CDS_PATH
from concilium.api.routes.predictions import PREDICT_PATH, answer_case
from concilium.api.rules import Rule, Rules
from concilium.api.shares import Intake, Lanes
from concilium.errors import NotFound, Unauthenticated
from concilium.services.access.actors import Actor
from concilium.services.access.patience import Abandoned

_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")
# Here a stranger is not even told what exists.
_KEYED = ("/v1/", CDS_PATH, "/metrics")
# Calls here change nothing that a process remembers.
_ANSWERING = ("/v1/models", CDS_PATH)
_HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]


class Gateway:
    def __init__(self, app: ASGIApp, context: Context) -> None:
        self._app = app
        self._context = context
        self._rules = Rules(ROUTES)
        self._max_upload_mb = context.services.settings.max_upload_mb
        self._lanes = Lanes(self._max_upload_mb)
        self._log = RequestLog(context.services.settings.log_level)
        # Around the whole exchange, since a preflight has no key and a refusal must be readable.
        self._for_browsers = CORSMiddleware(
            self._exchange,
            allow_origins=context.services.settings.cds_origins.replace(",", " ").split(),
            allow_methods=["GET", "POST"],
            allow_headers=["Authorization", "Content-Type", "X-Request-Id"],
            expose_headers=["X-Request-Id"],
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
        elif scope["path"].startswith(CDS_PATH):
            await self._for_browsers(scope, receive, send)
        else:
            await self._exchange(scope, receive, send)

    async def _exchange(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status, path = time.perf_counter(), 0, scope["path"]
        headers: dict[bytes, bytes] = dict(scope["headers"])
        request_id = headers.get(b"x-request-id")
        if not request_id or not _REQUEST_ID.fullmatch(request_id):
            request_id = b"%016x" % random.getrandbits(64)
        scope["concilium"] = self._context

        def stamped(message: Message) -> Awaitable[None]:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *_HEADERS, (b"x-request-id", request_id)]
                if scope["method"] != "GET" and not path.startswith(_ANSWERING):
                    # Whoever changed something sees the change in their very next request.
                    self._context.recent.forget()
            return send(message)

        try:
            rule = self._rules.find(scope["method"], path)
            if rule:
                scope["route_path"], scope["path_params"] = rule.path, rule.names
            if rule.permission if rule else path.startswith(_KEYED):
                scope["auth"] = _allowed(await self._identify(headers, path), rule)
            if "\0" in path:
                raise NotFound("No name holds a NUL character.")
            if rule and not rule.permission:  # Probes wait for no one.
                await self._app(scope, receive, stamped)
            else:
                await self._route(scope, rule, headers, receive, stamped)
        except (ClientDisconnect, Abandoned):
            status = 499
        except Exception as error:
            response = problem_response(error, request_id.decode(), path)
            if not status:
                await response(scope, receive, stamped)
        self._log.add(scope, request_id, status, time.perf_counter() - started)

    def _identify(self, headers: dict[bytes, bytes], path: str) -> Awaitable[Actor]:
        scheme, _, secret = headers.get(b"authorization", b"").decode("latin-1").partition(" ")
        if scheme.lower() != "bearer":
            raise Unauthenticated("Send a key in the header Authorization: Bearer KEY.")
        secret = secret.strip()
        if "." in secret and path.startswith(CDS_PATH):  # A signed token has dots; a key has none.
            return run_in_threadpool(self._context.services.tokens.authenticate, secret, path)
        return self._context.recent.key(secret)

    async def _route(
        self,
        scope: Scope,
        rule: Rule | None,
        headers: dict[bytes, bytes],
        receive: Receive,
        send: Send,
    ) -> None:
        is_case, lanes = scope.get("route_path") == PREDICT_PATH, self._lanes
        lane = lanes.slow_cases if is_case else lanes.bulk if is_bulk(scope) else lanes.ordinary
        body = Body(scope, headers, receive, self._max_upload_mb)
        intake = Intake(scope, body, lane, receive, send)
        try:
            if is_case:
                answer = await answer_case(scope, intake)
                about = [
                    (b"content-type", b"application/json"),
                    (b"content-length", b"%d" % len(answer)),
                ]
                await send({"type": "http.response.start", "status": 200, "headers": about})
                await send({"type": "http.response.body", "body": answer})
                return
            # The console asks for a form's body only once it knows whose session it is.
            if "auth" in scope or not (scope["method"] == "POST" and body.has_more):
                await intake.begin()
            if "auth" in scope and scope["auth"].kind == "key":
                # It may have been revoked while its body came, or while it waited.
                _allowed(await self._identify(headers, scope["path"]), rule)
            await self._app(scope, intake.receive, intake.send)
        finally:
            intake.leave()


def _allowed(actor: Actor, rule: Rule | None) -> Actor:
    if rule and rule.permission:
        actor.require(rule.permission, rule.names.get("name"))
    return actor

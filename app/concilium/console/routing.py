"""The checks before every page: session, role, model, and only then the body and its token.

A page is for admins unless it says otherwise, so that a forgotten rule shuts it.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import urlencode

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from concilium.console.cookies import SESSION, VISITOR, refuse_forgery
from concilium.console.form import Form
from concilium.console.rendering import ROOT, go_to
from concilium.console.visit import Visit
from concilium.errors import ConciliumError, NotFound, Unauthenticated
from concilium.services.shapes import NAME_PATTERN
from concilium.tables.files.limits import MAX_COLUMNS

Handler = Callable[..., Response]
Audience = Literal["admin", "signed_in", "anyone"]

_MOST_FIELDS = 10 * MAX_COLUMNS
_VERSION = re.compile(r"[1-9][0-9]{0,8}")


@dataclass(frozen=True)
class Page:
    method: str
    path: str
    handler: Handler
    audience: Audience = "admin"
    retry: Handler | None = None
    """Shows the form again, with what was typed, if the handler refuses it."""
    active: bool = True
    """Whether a request counts as a person's activity, which keeps the session alive."""

    async def respond(self, request: Request) -> Response:
        request.scope["route_path"] = ROOT + self.path  # For the log, which must hold no names.
        visit = Visit(request, request.app.state.services)
        try:
            names = await run_in_threadpool(self._admit, visit)
            if self.method == "GET":
                return await run_in_threadpool(self.handler, visit, **names)
            async with request.form(max_files=1, max_fields=_MOST_FIELDS) as data:
                visit.form = Form(data)
                refuse_forgery(request, visit.cookie, visit.form.text("token"))
                return await run_in_threadpool(self._submit, visit, names)
        except Unauthenticated:
            wanted = visit.path if self.method == "GET" else "/"
            return go_to("/sign-in" + (f"?{urlencode({'next': wanted})}" if wanted != "/" else ""))
        except ConciliumError as error:
            return visit.refusal(error.status, error.message)
        except HTTPException as error:
            return visit.refusal(error.status_code, error.detail)

    def _admit(self, visit: Visit) -> dict[str, Any]:
        request = visit.request
        visit.cookie = request.cookies.get(VISITOR if self.audience == "anyone" else SESSION, "")
        if self.audience != "anyone":
            visit.key = request.scope["auth"] = visit.use.sessions.resume(visit.cookie, self.active)
        if self.audience == "admin":
            visit.actor.require_role("admin")
        if "model" in request.path_params:
            visit.actor.require_model(request.path_params["model"])
        return {name: _checked(name, text) for name, text in request.path_params.items()}

    def _submit(self, visit: Visit, names: dict[str, Any]) -> Response:
        try:
            return self.handler(visit, **names)
        except ConciliumError as error:
            if self.retry is None:
                raise
            visit.error = error
            return self.retry(visit, **names)


class Pages(list[Page]):
    def get(self, path: str, **rules: Any) -> Callable[[Handler], Handler]:
        return self._adder("GET", path, rules)

    def post(self, path: str, **rules: Any) -> Callable[[Handler], Handler]:
        return self._adder("POST", path, rules)

    def _adder(self, method: str, path: str, rules: dict[str, Any]) -> Callable[[Handler], Handler]:
        def add(handler: Handler) -> Handler:
            self.append(Page(method, path, handler, **rules))
            return handler

        return add


def _checked(name: str, text: str) -> str | int:
    """Ids have the shape of names too, so any part of a path is safe in a header or a redirect."""
    if not re.fullmatch(_VERSION if name == "version" else NAME_PATTERN, text):
        raise NotFound("There is no such page.")
    return int(text) if name == "version" else text

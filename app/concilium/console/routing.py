"""The checks before every page: session, permission, model, and only then the body and its token.

A page is for admins unless it says otherwise, so that a forgotten rule shuts it.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal
from urllib.parse import urlencode, urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import compile_path

from concilium.console.cookies import SESSION, VISITOR, refuse_forgery
from concilium.console.form import Form
from concilium.console.rendering import ROOT, go_to
from concilium.console.visit import Visit
from concilium.errors import ConciliumError, Forbidden, NotFound, Unauthenticated
from concilium.services.access.actors import ADMINS_ONLY, Actor, Permission
from concilium.services.shapes import NAME_PATTERN
from concilium.tables.files.limits import MAX_COLUMNS

Handler = Callable[..., Response]

_MOST_FIELDS = 16 * MAX_COLUMNS
_LONGEST_FIELD = 16 * 2**20  # A pasted Bundle.
_VERSION = re.compile(r"[1-9][0-9]{0,8}")


@dataclass(frozen=True)
class Page:
    method: str
    path: str
    handler: Handler
    needs: Permission | Literal["anyone"] = ADMINS_ONLY
    retry: Handler | None = None
    """Shows the form again, with what was typed, if the handler refuses it."""
    unsaved: str = "What you sent was not carried out."
    """What a person is told who posted this form after their session had ended."""
    active: bool = True
    """Whether a request counts as a person's activity, which keeps the session alive."""

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return compile_path(self.path)[0]

    async def respond(self, request: Request) -> Response:
        """The handler's page, or the reason why not."""
        request.scope["route_path"] = ROOT + self.path  # For the log, which must hold no names.
        visit = Visit(request, request.app.state.services, home=self._home(request))
        try:
            names = await run_in_threadpool(self._admit, visit)
            if self.method == "GET":
                return await run_in_threadpool(self.handler, visit, **names)
            reading = request.form(
                max_files=1, max_fields=_MOST_FIELDS, max_part_size=_LONGEST_FIELD
            )
            async with reading as data:
                visit.form = Form(data)
                return await run_in_threadpool(self._submit, visit, names)
        except Unauthenticated:
            lost = {"unsaved": self.handler.__name__} if self.method == "POST" else {}
            wanted = self._home(request, **lost)
            return go_to("/sign-in" + (f"?{urlencode({'next': wanted})}" if wanted != "/" else ""))
        except ConciliumError as error:
            return visit.refusal(error.status, error.message)
        except HTTPException as error:
            return visit.refusal(error.status_code, error.detail)

    def _admit(self, visit: Visit) -> dict[str, Any]:
        request = visit.request
        visit.cookie = request.cookies.get(VISITOR if self.needs == "anyone" else SESSION, "")
        if self.needs != "anyone":
            visit.key = request.scope["auth"] = visit.use.sessions.resume(visit.cookie, self.active)
            visit.actor.require(self.needs, request.path_params.get("model"))
        return {name: _checked(name, text) for name, text in request.path_params.items()}

    def _submit(self, visit: Visit, names: dict[str, Any]) -> Response:
        try:
            refuse_forgery(visit.request, visit.cookie, visit.form.text("token"))
        except Forbidden:
            # Our own page, opened before a new sign-in in another tab: its typing is worth keeping.
            if not (self.retry and visit.request.headers.get("sec-fetch-site") == "same-origin"):
                raise
            visit.error = Forbidden(
                f"This form was opened before you last signed in. {self.unsaved} Send it again."
            )
            return self.retry(visit, **names)
        try:
            return self.handler(visit, **names)
        except ConciliumError as error:
            if self.retry is None:
                raise
            visit.error = error
            return self.retry(visit, **names)

    def _home(self, request: Request, **also: str) -> str:
        """The address of this page, or of the one that holds this form."""
        home = request.app.state.pages.home_of(self)
        if home is None:
            return "/"
        query = {name: text for name, text in request.query_params.items() if name != "unsaved"}
        return f"{home.path.format(**request.path_params)}?{urlencode(query | also)}".rstrip("?")


class Pages(list[Page]):
    def get(self, path: str, **rules: Any) -> Callable[[Handler], Handler]:
        """Declare a page; `rules` are further fields of `Page`."""
        return self._adder("GET", path, rules)

    def post(self, path: str, **rules: Any) -> Callable[[Handler], Handler]:
        """Declare what a form does; `rules` are further fields of `Page`."""
        return self._adder("POST", path, rules)

    def admit(self, actor: Actor | None, method: str, address: str) -> bool:
        """Whether the page at this address within the console would admit the actor."""
        path = urlsplit(address).path
        for page in self:
            if page.method == method and (found := page.pattern.match(path)):
                model = found.groupdict().get("model")
                return page.needs == "anyone" or bool(actor and actor.may(page.needs, model))
        raise LookupError("A page links to one that does not exist.")

    def home_of(self, form: Page) -> Page | None:
        """The page that shows a form: the one at its own address, or the one that it retries."""
        shown = [page for page in self if page.method == "GET"]
        same = [page for page in shown if page.path == form.path]
        return next(iter(same or [page for page in shown if page.handler is form.retry]), None)

    def unsaved(self, request: Request) -> str | None:
        """What was lost with the form that sent this visitor to sign in."""
        name = request.query_params.get("unsaved") if request.method == "GET" else None
        return next((page.unsaved for page in self if page.handler.__name__ == name), None)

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

"""Signing in, through the provider or with a key, and signing out."""

import re
import secrets
from urllib.parse import quote, unquote

from starlette.responses import RedirectResponse, Response

from concilium.console.cookies import ATTEMPT, SESSION, VISITOR, set_cookie
from concilium.console.rendering import ROOT, go_to
from concilium.console.routing import Pages
from concilium.console.visit import Visit
from concilium.errors import ConciliumError, Unauthenticated
from concilium.services.access.provider import ATTEMPT_SECONDS, CALLBACK_PATH, Attempt

pages = Pages()
_WITHIN_CONSOLE = re.compile(r"(/|(/[a-z0-9_-]+)+)(\?[A-Za-z0-9_=&.%+-]*)?")
_LONGEST_DESTINATION = 1200  # Quoted, it must still fit in a cookie.


@pages.get("/sign-in", needs="anyone")
def sign_in_form(visit: Visit, wanted: str | None = None) -> Response:
    visit.cookie = visit.cookie or secrets.token_urlsafe(32)
    destination = _within_console(wanted) if wanted else _destination(visit)
    response = visit.page(
        "sign_in.html",
        next=destination,
        ended=SESSION in visit.request.cookies,
        unsaved="unsaved=" in destination,
        has_provider=visit.use.people.can_sign_in,
    )
    set_cookie(visit.request, response, VISITOR, visit.cookie)
    return response


@pages.post("/sign-in", needs="anyone", retry=sign_in_form)
def sign_in(visit: Visit) -> Response:
    client = visit.request.client
    token = visit.use.sessions.sign_in(visit.form.text("key"), client.host if client else "")
    return _enter(visit, token, _destination(visit))


@pages.get("/sign-in/provider", needs="anyone")
def go_to_provider(visit: Visit) -> Response:
    """Reached by a link, since the pages' policy lets no form lead to another site."""
    attempt = Attempt.new()
    try:
        response = RedirectResponse(visit.use.people.provider.address_for(attempt), 303)
    except ConciliumError as error:
        visit.error = error
        return sign_in_form(visit)
    kept = f"{attempt}.{quote(_destination(visit), safe='')}"
    set_cookie(visit.request, response, ATTEMPT + attempt.state, kept, ATTEMPT_SECONDS)
    return response


@pages.get(CALLBACK_PATH.removeprefix(ROOT), needs="anyone")
def return_from_provider(visit: Visit) -> Response:
    request, use = visit.request, visit.use
    state, code = request.query_params.get("state", ""), request.query_params.get("code")
    kept, _, wanted = request.cookies.get(ATTEMPT + state, "").partition(".")
    try:
        attempt = Attempt.resumed(kept, state)
        if not code:
            raise Unauthenticated("The provider did not sign you in.")
        token = use.sessions.start(use.people.authenticate(attempt, code))
    except ConciliumError as error:
        visit.error = error
        return sign_in_form(visit, unquote(wanted))
    response = _enter(visit, token, _within_console(unquote(wanted)))
    set_cookie(request, response, ATTEMPT + attempt.state, None)
    return response


@pages.post("/sign-out", needs="read_models")
def sign_out(visit: Visit) -> Response:
    visit.use.sessions.sign_out(visit.cookie)
    response = go_to("/sign-in")
    set_cookie(visit.request, response, SESSION, None)
    return response


@pages.get("/typing", needs="read_models")
def note_typing(_: Visit) -> Response:
    """Filling in a long form is activity too."""
    return Response(status_code=204)


def _enter(visit: Visit, token: str, destination: str) -> Response:
    if replaced := visit.request.cookies.get(SESSION):
        visit.use.sessions.sign_out(replaced)
    response = go_to(destination)
    set_cookie(visit.request, response, SESSION, token)
    return response


def _destination(visit: Visit) -> str:
    return _within_console(visit.form.text("next") or visit.request.query_params.get("next", ""))


def _within_console(wanted: str) -> str:
    is_safe = len(wanted) <= _LONGEST_DESTINATION and _WITHIN_CONSOLE.fullmatch(wanted)
    return wanted if is_safe else "/"

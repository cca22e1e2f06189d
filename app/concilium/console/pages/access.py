"""Signing in and out."""

import re
import secrets

from starlette.responses import Response

from concilium.console.cookies import SESSION, VISITOR, set_cookie
from concilium.console.rendering import go_to
from concilium.console.routing import Pages
from concilium.console.visit import Visit

pages = Pages()
_WITHIN_CONSOLE = re.compile(r"(/[a-z0-9_-]+)+")


@pages.get("/sign-in", audience="anyone")
def sign_in_form(visit: Visit) -> Response:
    visit.cookie = visit.cookie or secrets.token_urlsafe(32)
    response = visit.page(
        "sign_in.html", next=_destination(visit), ended=SESSION in visit.request.cookies
    )
    set_cookie(visit.request, response, VISITOR, visit.cookie)
    return response


@pages.post("/sign-in", audience="anyone", retry=sign_in_form)
def sign_in(visit: Visit) -> Response:
    request, sessions = visit.request, visit.use.sessions
    token = sessions.sign_in(visit.form.text("key"), request.client.host if request.client else "")
    if replaced := request.cookies.get(SESSION):
        sessions.sign_out(replaced)
    response = go_to(_destination(visit))
    set_cookie(request, response, SESSION, token)
    return response


@pages.post("/sign-out", audience="signed_in")
def sign_out(visit: Visit) -> Response:
    visit.use.sessions.sign_out(visit.cookie)
    response = go_to("/sign-in")
    set_cookie(visit.request, response, SESSION, None)
    return response


@pages.get("/typing", audience="signed_in")
def note_typing(_: Visit) -> Response:
    """Filling in a long form is activity too."""
    return Response(status_code=204)


def _destination(visit: Visit) -> str:
    wanted = visit.form.text("next") or visit.request.query_params.get("next", "")
    return wanted if _WITHIN_CONSOLE.fullmatch(wanted) else "/"

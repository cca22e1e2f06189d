"""The session's cookie, and the token that ties a form to it."""

import hmac

from starlette.requests import Request
from starlette.responses import Response

from concilium.console.rendering import ROOT
from concilium.errors import Forbidden

SESSION = "concilium_session"
# Before there is a session, the sign-in form is tied to this one.
VISITOR = "concilium_visitor"
# Followed by an attempt's state, so that sign-ins begun in two tabs do not spoil each other.
ATTEMPT = "concilium_attempt_"


def set_cookie(
    request: Request, response: Response, name: str, value: str | None, seconds: int | None = None
) -> None:
    """No value removes it. With no `seconds`, it lasts until the browser closes."""
    response.set_cookie(
        name,
        value or "",
        max_age=seconds if value else 0,
        path=ROOT,
        secure=request.scope["scheme"] == "https",
        httponly=True,
        samesite="lax",
    )


def form_token(cookie: str) -> str:
    """Only a holder of the cookie can know it, and it does not give the cookie away."""
    return hmac.new(cookie.encode(), b"form", "sha256").hexdigest()


def refuse_forgery(request: Request, cookie: str, token: str) -> None:
    # A neighbouring host or port can plant a cookie, but cannot fake this header.
    from_here = request.headers.get("sec-fetch-site", "same-origin") in ("same-origin", "none")
    if not (
        from_here and cookie and hmac.compare_digest(form_token(cookie).encode(), token.encode())
    ):
        raise Forbidden(
            "This form is out of date, or came from another site, so nothing was done. "
            "Open the page again, with cookies allowed."
        )

"""Templates to responses, with the headers that every page carries."""

from datetime import datetime
from typing import Any

from jinja2 import PackageLoader
from markupsafe import Markup
from starlette.responses import HTMLResponse, RedirectResponse, Response

from concilium.console.typed import as_typed
from concilium.reports.environment import make_environment

ROOT = "/console"
_FRAMING = "frame-ancestors 'none'; base-uri 'none'"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    f"img-src 'self'; connect-src 'self'; form-action 'self'; {_FRAMING}",
    "Referrer-Policy": "same-origin",
}


def render(template: str, status: int = 200, /, **context: Any) -> Response:
    return HTMLResponse(_ENVIRONMENT.get_template(template).render(context), status, _HEADERS)


def go_to(path: str) -> Response:
    """`path` is within the console."""
    return RedirectResponse(ROOT + path, 303)


def download(document: str, filename: str) -> Response:
    """A report, which holds its own styles. `filename` is made of checked names only."""
    policy = f"default-src 'none'; style-src 'unsafe-inline'; img-src data:; {_FRAMING}"
    headers = {
        "Content-Security-Policy": policy,
        "Content-Disposition": f'attachment; filename="{filename}"',
    }
    return HTMLResponse(document, headers=headers)


def _with_code(message: str) -> Markup:
    """Messages put the names of options in backticks. `format` and `join` escape the parts."""
    parts = message.split("`")
    if len(parts) % 2 == 0:
        return Markup.escape(message)
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(part) if at % 2 else part for at, part in enumerate(parts))


def _moment(at: datetime) -> str:
    return f"{at:%Y-%m-%d %H:%M} UTC"


def _key_name(actor: str) -> str:
    """An actor without its key's id."""
    return actor.rpartition(" (")[0] or actor


_ENVIRONMENT = make_environment(PackageLoader("concilium.console"))
_ENVIRONMENT.filters.update(
    with_code=_with_code, moment=_moment, key_name=_key_name, as_typed=as_typed
)

"""Templates to responses, with the headers that every page carries."""

from collections.abc import Iterable
from typing import Any

from jinja2 import PackageLoader
from starlette.responses import HTMLResponse, RedirectResponse, Response, StreamingResponse

from concilium.console import wording
from concilium.console.typed import as_typed
from concilium.reports.environment import make_environment
from concilium.tables.columns.dates import CALENDAR
from concilium.tables.columns.spelling import counted
from concilium.tables.files.delimited import FORMATS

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
    """A report, which holds its own styles."""
    policy = f"default-src 'none'; style-src 'unsafe-inline'; img-src data:; {_FRAMING}"
    return HTMLResponse(document, headers=_saved_as(filename) | {"Content-Security-Policy": policy})


def attachment(pieces: Iterable[bytes], filename: str, media_type: str) -> Response:
    return StreamingResponse(pieces, headers=_saved_as(filename), media_type=media_type)


def _saved_as(filename: str) -> dict[str, str]:
    """`filename` is made of checked names only."""
    return {"Content-Disposition": f'attachment; filename="{filename}"'}


_ENVIRONMENT = make_environment(PackageLoader("concilium.console"))
_with_code = _ENVIRONMENT.filters["with_code"]
_ENVIRONMENT.filters.update(
    moment=wording.moment,
    figure=wording.figure,
    counted=counted,
    as_typed=as_typed,
    advice=lambda message: _with_code(wording.in_form_words(message)),
)
_ENVIRONMENT.globals.update(
    calendar=CALENDAR,
    formats=FORMATS,
    labels=wording.LABELS,
    model_trail=wording.model_trail,
    dataset_trail=wording.dataset_trail,
)

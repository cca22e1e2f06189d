"""What a page is handed: the request, who made it, and the services."""

import hmac
import json
from base64 import urlsafe_b64encode
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from starlette.requests import Request
from starlette.responses import Response

from concilium.console.cookies import form_token
from concilium.console.faults import FormFaults
from concilium.console.form import Form
from concilium.console.rendering import ROOT, render
from concilium.errors import ConciliumError
from concilium.services.access.actors import Actor
from concilium.services.container import Services


@dataclass
class Visit:
    request: Request
    use: Services
    cookie: str = ""
    key: Actor | None = None
    home: str = ""
    """The address of this page, or of the one that held this form."""
    form: Form = field(default_factory=Form)
    error: ConciliumError | None = None

    @property
    def actor(self) -> Actor:
        assert self.key is not None, "an open page has no caller"
        return self.key

    @property
    def path(self) -> str:
        """Within the console."""
        return str(self.request.scope["path"]).removeprefix(ROOT)

    def query(self, *names: str) -> dict[str, str]:
        """Those of the named parts of the address that are not empty."""
        given = self.request.query_params
        return {name: given[name] for name in names if given.get(name)}

    def may(self, path: str, method: str = "GET") -> bool:
        """Whether that page would admit this visitor. Links and buttons appear only if so."""
        return bool(self.request.app.state.pages.admit(self.key, method, path))

    def seal(self, fields: dict[str, str]) -> str:
        """Patients' ids in a form fit for an address: only this session can read them back."""
        return self._cipher().encrypt(json.dumps(fields).encode()).decode()

    def unseal(self, sealed: str) -> dict[str, str] | None:
        """None if another session sealed it."""
        try:
            return dict(json.loads(self._cipher().decrypt(sealed.encode())))
        except InvalidToken:
            return None

    def page(self, template: str, /, **context: Any) -> Response:
        """The template, with the form as it was typed and the faults found in it."""
        return self._render(template, self.error.status if self.error else 200, context)

    def refusal(self, status: int, message: str) -> Response:
        """A page with nothing but the message."""
        self.error = None
        title = HTTPStatus(status).phrase.capitalize()
        return self._render("error.html", status, {"title": title, "message": message})

    def _render(self, template: str, status: int, context: dict[str, Any]) -> Response:
        return render(
            template,
            status,
            visit=self,
            form=self.form,
            token=form_token(self.cookie),
            error=self.error,
            faults=FormFaults(self.error),
            lost=self.request.app.state.pages.unsaved(self.request),
            **context,
        )

    def _cipher(self) -> Fernet:
        return Fernet(urlsafe_b64encode(hmac.digest(self.cookie.encode(), b"address", "sha256")))

"""What a page is handed: the request, who made it, and the services."""

from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from concilium.console.cookies import form_token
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
    form: Form = field(default_factory=Form)
    error: ConciliumError | None = None

    @property
    def actor(self) -> Actor:
        assert self.key is not None, "an open page has no caller"
        return self.key

    @property
    def is_admin(self) -> bool:
        return self.key is not None and self.key.role == "admin"

    @property
    def path(self) -> str:
        """Within the console."""
        return str(self.request.scope["path"]).removeprefix(ROOT)

    def page(self, template: str, /, **context: Any) -> Response:
        error = self.error
        return render(
            template,
            error.status if error else 200,
            visit=self,
            form=self.form,
            token=form_token(self.cookie),
            error=error,
            fault=error and (error.where.get("option") or error.where.get("field")),
            **context,
        )

    def refusal(self, status: int, message: str) -> Response:
        return render(
            "error.html",
            status,
            visit=self,
            token=form_token(self.cookie),
            error=None,
            title=HTTPStatus(status).phrase.capitalize(),
            message=message,
        )

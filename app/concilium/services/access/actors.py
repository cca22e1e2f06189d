"""Whoever acts: a person, a key, a record system, or the service itself."""

from dataclasses import dataclass
from typing import Literal

from concilium.errors import Forbidden

Role = Literal["admin", "predict", "monitor"]


@dataclass(frozen=True)
class Actor:
    kind: Literal["person", "key", "record_system", "operator", "service"]
    id: str
    name: str
    role: Role
    models: list[str] | None = None

    def __str__(self) -> str:
        """How the audit trail names it. Names need not be unique; ids are."""
        return f"{self.name} ({self.id})" if self.id else self.name

    def may_use(self, model: str) -> bool:
        return self.models is None or model in self.models

    def require_model(self, model: str) -> None:
        if not self.may_use(model):
            raise Forbidden("This key is limited to other models.")

    def require_role(self, *roles: Role) -> None:
        if self.role not in roles:
            raise Forbidden(f"This needs a key with the role {' or '.join(roles)}.")

"""Whoever acts (a person, a key, a record system, or the service itself), and what each may do."""

from dataclasses import dataclass
from typing import Literal, get_args

from concilium.errors import Forbidden

Role = Literal["admin", "data_scientist", "approver", "auditor", "predict", "monitor"]
Permission = Literal[
    "read_models",  # Models, their versions and their reports.
    "answer",  # Ask for answers, and confirm diagnoses.
    "read_work",  # Datasets, jobs, validations, cards, bindings and monitoring.
    "build",  # Change those; train, import, export and delete versions.
    "serve",  # Promote and roll back.
    "approve",
    "read_records",  # Patients' records in the audit trail.
    "read_actions",  # Who did what, and who has access.
    "erase",  # Erasure and retention.
    "manage_access",
    "read_metrics",
]

PERMISSIONS: dict[Role, tuple[Permission, ...]] = {
    "admin": get_args(Permission),
    "data_scientist": ("read_models", "answer", "read_work", "build", "serve", "read_records"),
    "approver": ("read_models", "answer", "read_work", "serve", "approve"),
    "auditor": ("read_models", "read_work", "read_records", "read_actions", "read_metrics"),
    "predict": ("read_models", "answer"),
    "monitor": ("read_metrics",),
}
ADMINS_ONLY: Permission = "manage_access"
"""What a route or a page needs if it names no rule, so that a forgotten rule shuts it."""


def roles_with(permission: Permission) -> list[Role]:
    """The roles that hold a permission, in the table's order."""
    return [role for role, held in PERMISSIONS.items() if permission in held]


@dataclass(frozen=True)
class Actor:
    kind: Literal["person", "key", "record_system", "operator", "service"]
    id: str
    name: str
    role: Role
    models: list[str] | None = None
    """Limits the `predict` role. The others work on datasets and jobs, which no one model owns."""
    other_roles: tuple[Role, ...] = ()
    """A person in several groups holds the role of each."""

    def __str__(self) -> str:
        """How the audit trail names it. Names need not be unique; ids are."""
        return f"{self.name} ({self.id})" if self.id else self.name

    def is_recorded_as(self, recorded: str) -> bool:
        """Whether a record names this actor, even under a name that a person no longer bears."""
        if self.kind == "person":
            return recorded.endswith(f" ({self.id})")
        return recorded == str(self)

    @property
    def roles(self) -> tuple[Role, ...]:
        return (self.role, *self.other_roles)

    def may(self, permission: Permission, model: str | None = None) -> bool:
        """Whether some role allows it: on that model, or with none named, on any."""
        in_limit = model is None or self.models is None or model in self.models
        for role in self.roles:
            if permission in PERMISSIONS[role] and (in_limit or role != "predict"):
                return True
        return False

    def may_use(self, model: str) -> bool:
        """Whether the model is listed for this actor."""
        return self.may("read_models", model)

    def require(self, permission: Permission, model: str | None = None) -> None:
        """`may`, or a refusal that says what is lacking."""
        if self.may(permission, model):
            return
        if self.may(permission):
            raise Forbidden("Your access is limited to other models.")
        raise Forbidden(f"This needs the role {' or '.join(roles_with(permission))}.")

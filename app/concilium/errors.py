"""Every failure that a caller is told about.

A message names the field, row or column at fault and never quotes a patient's value,
because error text ends up in callers' logs.
"""

from typing import Any, ClassVar


class ConciliumError(Exception):
    """`where` holds what a program needs to find the fault: `field`, `row`, `column`, `option`."""

    code: ClassVar[str] = "error"

    def __init__(self, message: str, **where: Any) -> None:
        super().__init__(message)
        self.message = message
        self.where = where


class InvalidInput(ConciliumError, ValueError):
    code = "invalid_input"


class TooLarge(ConciliumError):
    code = "too_large"


class NotFound(ConciliumError):
    code = "not_found"


class Conflict(ConciliumError):
    code = "conflict"


class Unauthenticated(ConciliumError):
    code = "unauthenticated"


class Forbidden(ConciliumError):
    code = "forbidden"


class TooManyAttempts(ConciliumError):
    code = "too_many_attempts"


class Unavailable(ConciliumError):
    """The request was sound, and may succeed later."""

    code = "unavailable"


class DamagedArtifact(Unavailable):
    code = "damaged_artifact"

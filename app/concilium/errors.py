"""Every failure that a caller is told about.

A message names the field, row or column at fault and never quotes a patient's value,
because error text ends up in callers' logs.
"""

from collections.abc import Sequence
from typing import Any, ClassVar


class ConciliumError(Exception):
    """`where` holds what a program needs to find the fault: `field`, `row`, `column`, `option`."""

    code: ClassVar[str] = "error"
    status: ClassVar[int] = 500  # What the API and the console answer with.

    def __init__(self, message: str, **where: Any) -> None:
        super().__init__(message)
        self.message = message
        self.where = where
        self.faults: Sequence[ConciliumError] = ()  # Those that it joins, if it stands for several.


class InvalidInput(ConciliumError, ValueError):
    code = "invalid_input"
    status = 422

    @staticmethod
    def of(faults: Sequence[ConciliumError], most_shown: int = 50) -> "InvalidInput":
        """One refusal for several faults. It points where the first does."""
        if len(faults) == 1 and isinstance(faults[0], InvalidInput):
            return faults[0]
        faults = [single for fault in faults for single in fault.faults or [fault]]
        messages = [fault.message for fault in faults[:most_shown]]
        if len(faults) > most_shown:
            messages.append(f"And {len(faults) - most_shown:,} more.")
        joined = InvalidInput("\n".join(messages), **faults[0].where)
        joined.faults = faults[:most_shown]
        return joined


class TooLarge(ConciliumError):
    code = "too_large"
    status = 413


class NotFound(ConciliumError):
    code = "not_found"
    status = 404


class Conflict(ConciliumError):
    code = "conflict"
    status = 409


class Unauthenticated(ConciliumError):
    code = "unauthenticated"
    status = 401


class Forbidden(ConciliumError):
    code = "forbidden"
    status = 403


class TooManyAttempts(ConciliumError):
    code = "too_many_attempts"
    status = 429


class Unavailable(ConciliumError):
    """The request was sound, and may succeed later."""

    code = "unavailable"
    status = 503


class DamagedArtifact(Unavailable):
    code = "damaged_artifact"

"""Whether anyone still waits for the work in hand."""

from collections.abc import Callable
from contextvars import ContextVar

client_has_gone: ContextVar[Callable[[], bool]] = ContextVar("has_gone", default=lambda: False)
"""Set for each request by the gateway. It follows the request's work into other threads."""


class Abandoned(Exception):
    """The client has gone, so there is no one to tell."""


def stop_if_abandoned() -> None:
    """For long loops, between steps that are whole. Outside a request it does nothing."""
    if client_has_gone.get()():
        raise Abandoned

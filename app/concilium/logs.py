"""One JSON object a line on standard error, with no patient values."""

import logging
import os
import sys
import traceback
from contextlib import suppress
from datetime import UTC, datetime

import msgspec
import structlog
from structlog.typing import EventDict, WrappedLogger

_LINES_A_WRITE = 12  # A pipe keeps up to 4 KB whole, so processes do not cut into each other.
_ENCODER = msgspec.json.Encoder(enc_hook=repr)


def configure_logs(level: str) -> None:
    structlog.configure(
        processors=[_as_line],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=_StandardError,
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processor=lambda logger, name, event: _as_line(logger, name, event).decode(),
            foreign_pre_chain=[structlog.stdlib.add_logger_name],
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    # The multipart parser's warnings quote bytes of the upload.
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)
    logging.getLogger("dbos").handlers = [handler]


def log_together(events: list[EventDict]) -> None:
    """At the level `info`, for when there are too many to afford a write each."""
    lines = [_as_line(None, "info", event) for event in events]
    for start in range(0, len(lines), _LINES_A_WRITE):
        _StandardError().info(b"\n".join(lines[start : start + _LINES_A_WRITE]))


class _StandardError:
    def info(self, line: bytes) -> None:
        with suppress(OSError):  # A log on a full disk must not turn answers into errors.
            os.write(2, line + b"\n")

    debug = warning = error = exception = critical = info


def _as_line(_logger: WrappedLogger, level: str, event: EventDict) -> bytes:
    """One processor rather than a chain, since this runs for every request."""
    event["level"], event["time"] = level, datetime.now(UTC)
    info = event.pop("exc_info", None)
    error = info[1] if isinstance(info, tuple) else sys.exception() if info is True else info
    if error:  # Only its type and place: its text may quote the value that caused it.
        event["exception"] = type(error).__name__
        frames = traceback.extract_tb(error.__traceback__)
        event["stack"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
    return _ENCODER.encode(event)

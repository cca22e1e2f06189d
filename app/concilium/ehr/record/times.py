"""FHIR's times. One may name a year, a month, a day or an instant, so each is a span."""

import re
from calendar import monthrange
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

from concilium.errors import InvalidInput

_DATE = re.compile(r"([1-8]\d{3})(?:-(\d\d)(?:-(\d\d))?)?", re.ASCII)
_INSTANT = re.compile(
    r"[1-8]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-](0\d|1[0-4]):\d\d)", re.ASCII
)


class Span(NamedTuple):
    """In UTC, both ends included."""

    start: datetime
    end: datetime
    text: str


def read_time(text: str | None, zone: tzinfo) -> Span | None:
    """None unless it is a valid dateTime. A time must state its zone; a date is in `zone`."""
    try:
        if text and _INSTANT.fullmatch(text):
            moment = datetime.fromisoformat(text).astimezone(UTC)
            return Span(moment, moment, text)
        if text and (match := _DATE.fullmatch(text)):
            first, last = _days(*match.groups())
            return Span(_utc(first, time.min, zone), _utc(last, time.max, zone), text)
    except ValueError:
        pass
    return None


def read_as_of(text: str | None, zone: tzinfo) -> Span:
    """The moment of an assessment: by default, now."""
    if text is None:
        moment = datetime.now(UTC)
        return Span(moment, moment, moment.astimezone(zone).isoformat(timespec="seconds"))
    # A query string turns the + of an offset into a space.
    span = read_time(text.replace(" ", "+"), zone)
    if span is None or len(text) < len("2020-01-01"):
        raise InvalidInput(
            "as_of is a date (2024-05-31) or a time with its zone (2024-05-31T14:00:00Z).",
            field="as_of",
        )
    return span


def is_stale(moment: datetime, as_of: Span, days: float) -> bool:
    """Whether it lies more than so many days before the assessment."""
    return (as_of.start - moment).total_seconds() > days * 86400


def plain_date(when: Span, zone: tzinfo, with_time: bool = False) -> str:
    """Such as "3 May 2024, 14:05 CEST". A time keeps the offset it came with, unless that is Z."""
    local = when.start.astimezone(zone)
    written = datetime.fromisoformat(when.text) if "T" in when.text else local
    if written.utcoffset() not in (timedelta(0), local.utcoffset()):
        local = written
    # A year or a month alone has fewer parts.
    parts = [str(local.day), f"{local:%b}", str(local.year)][-len(when.text[:10].split("-")) :]
    return " ".join(parts) + (f", {local:%H:%M %Z}" if with_time and "T" in when.text else "")


def completed_years(birth: Span, as_of: Span, zone: tzinfo) -> int | None:
    """None if a partial date of birth leaves it open, or if the birth is yet to come."""
    today = as_of.end.astimezone(zone)
    ages = {
        today.year - born.year - ((today.month, today.day) < (born.month, born.day))
        for born in (birth.start.astimezone(zone), birth.end.astimezone(zone))
    }
    return min(ages) if len(ages) == 1 and min(ages) >= 0 else None


def _days(year: str, month: str | None, day: str | None) -> tuple[date, date]:
    first = date(int(year), int(month or 1), int(day or 1))
    last_month = int(month or 12)
    return first, date(first.year, last_month, int(day or monthrange(first.year, last_month)[1]))


def _utc(day: date, clock: time, zone: tzinfo) -> datetime:
    return datetime.combine(day, clock, zone).astimezone(UTC)

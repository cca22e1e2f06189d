"""Choosing a feature's result: the latest that is valid, and a word on what was passed over."""

import math
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from concilium.ehr.bindings import Binding
from concilium.ehr.paging import Query
from concilium.ehr.reading import Reading
from concilium.ehr.record import Found, Record
from concilium.ehr.refusals import Incomplete
from concilium.ehr.resources import Component, Observation
from concilium.ehr.results import RANKS, VOID, Result, Unusable, check_standing, time_of, value_of
from concilium.ehr.subject import Subject
from concilium.ehr.times import Span, is_stale, read_time

# One sample reported in two units differs by rounding alone.
SAME_WITHIN = 0.01


class _Skipped(NamedTuple):
    found: Found[Observation]
    when: Span | None
    reason: str


class Observations:
    def __init__(self, record: Record, subject: Subject, as_of: Span) -> None:
        self._record = record
        self._subject = subject
        self._as_of = as_of
        self._by_code: dict[str, list[tuple[Found[Observation], Component]]] = defaultdict(list)
        # Two copies of one resource may straddle the moment at which it was withdrawn.
        self._withdrawn = {
            (each.id, each.effective)
            for each, _ in record.observations
            if each.id and each.status in VOID
        }
        for found in record.observations:
            for part in (found.resource, *found.resource.component):
                for token in part.code.tokens if part.code else ():
                    self._by_code[token].append((found, part))

    def read(self, binding: Binding) -> Reading:
        valid, skipped = self._sift(binding)
        latest = max(valid, key=_recency, default=None)
        self._require_every_page(binding, latest)
        if latest is None:
            return Reading(None, sorted({f"A result {each.reason}." for each in skipped}))
        if any(_contradicts(other, latest) for other in valid):
            return Reading(None, ["Results differ, and their times do not say which is later."])
        remarks = list(_remarks(latest, skipped))
        return Reading(latest.value, remarks, latest.when.text, latest.found.reference)

    def _sift(self, binding: Binding) -> tuple[list[Result], list[_Skipped]]:
        valid: list[Result] = []
        skipped: list[_Skipped] = []
        for found, part in self._candidates(binding):
            when = time_of(found.resource, self._record.zone)
            try:
                valid.append(self._result(found, part, when, binding))
            except Unusable as reason:
                skipped.append(_Skipped(found, when, str(reason)))
        return valid, skipped

    def _candidates(self, binding: Binding) -> Iterator[tuple[Found[Observation], Component]]:
        for token in binding.tests:
            yield from self._by_code.get(token, ())
        # A panel that came to nothing may not list its components, and is still passed over.
        for token in binding.panel_codes:
            for found, part in self._by_code.get(token, ()):
                if found.resource.status in VOID or part.data_absent_reason:
                    yield found, Component()

    def _result(
        self, found: Found[Observation], part: Component, when: Span | None, binding: Binding
    ) -> Result:
        observation = found.resource
        if not self._subject.owns(found):
            raise Unusable("does not name this patient as its subject")
        check_standing(observation, part)
        if (observation.id, observation.effective) in self._withdrawn:
            raise Unusable("is withdrawn in another copy")
        when = self._timely(when, binding.max_age_days or 0)
        issued = read_time(observation.issued, self._record.zone)
        rank = RANKS[observation.status]
        return Result(found, value_of(part, binding), when, rank, issued.start if issued else None)

    def _timely(self, when: Span | None, days: float) -> Span:
        if when is None:
            raise Unusable("has no valid date, or a time without a zone")
        if when.start > self._as_of.end:
            raise Unusable("is dated in the future")
        if is_stale(when, self._as_of, days):
            raise Unusable(f"is stale (older than {days:g} days)")
        return when

    def _require_every_page(self, binding: Binding, latest: Result | None) -> None:
        for unread in self._record.unread_for(Query.of(binding)):
            horizon = unread.horizon
            if horizon and latest and horizon < latest.when.start:
                continue
            days = binding.max_age_days or 0
            if not (horizon and is_stale(Span(horizon, horizon, ""), self._as_of, days)):
                raise Incomplete(f"A later result may exist, since {unread.cause}.")


def _recency(result: Result) -> tuple[datetime, int, datetime, str]:
    """The last term keeps the choice independent of the Bundle's order."""
    return result.when.start, result.rank, result.issued or result.when.start, repr(result.value)


def _contradicts(other: Result, latest: Result) -> bool:
    if other.when.end < latest.when.start or _is_replaced(other, latest):
        return False
    if isinstance(other.value, float) and isinstance(latest.value, float):
        return not math.isclose(other.value, latest.value, rel_tol=SAME_WITHIN)
    return other.value != latest.value


def _is_replaced(other: Result, latest: Result) -> bool:
    """Only for one instant: within a day, a corrected result may still be the earlier one."""
    if not other.when.start == other.when.end == latest.when.end:
        return False
    reissued = bool(other.issued and latest.issued and other.issued < latest.issued)
    return other.rank < latest.rank or reissued


def _remarks(latest: Result, skipped: list[_Skipped]) -> Iterator[str]:
    recent = {
        reason
        for found, when, reason in skipped
        if found is not latest.found and (when is None or when.end >= latest.when.start)
    }
    for reason in sorted(recent):
        yield f"A result that may be newer {reason}; it was skipped for an older, valid one."
    if latest.found.resource.status == "preliminary":
        yield "The result is preliminary."
    if not latest.found.resource.effective:
        yield "The result has no clinical time, so it is dated by when it was issued."

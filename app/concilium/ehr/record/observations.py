"""Choosing a feature's result: the latest that is valid, and a word on what was passed over."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from concilium.ehr.bindings import Binding, Value
from concilium.ehr.record.bundles import Found, Record
from concilium.ehr.record.paging import Query, Unread
from concilium.ehr.record.quantities import Measure, Unusable, measure
from concilium.ehr.record.reading import WITHHELD, Reading
from concilium.ehr.record.resources import Component, Observation
from concilium.ehr.record.subject import Subject
from concilium.ehr.record.times import Span, is_stale, read_time

_VOID = {"cancelled": "is cancelled", "entered-in-error": "was entered in error"}
# Of two results for one instant, the higher replaces the lower.
_RANKS = {"preliminary": 0, "final": 1, "amended": 2, "corrected": 2}


class _Result(NamedTuple):
    found: Found[Observation]
    content: Measure | Value
    when: Span
    rank: int
    issued: datetime | None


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
            if each.id and each.status in _VOID
        }
        for found in record.observations:
            for part in (found.resource, *found.resource.component):
                for token in part.code.tokens if part.code else ():
                    self._by_code[token].append((found, part))

    def read(self, binding: Binding) -> Reading:
        """The latest valid result of the binding's tests, or why there is none."""
        valid, skipped = self._sift(binding)
        latest = max(valid, key=_recency, default=None)
        query = Query.of(binding)
        for unread in self._record.unread_for(query):
            if self._may_be_later(unread, latest, binding):
                remark = f"A later result may exist, since {unread.cause}."
                return Reading(None, [remark], gap="unsent")
        if latest is None:
            reading = self._none_valid(skipped, binding)
        elif any(_contradicts(other, latest) for other in valid):
            remark = "Results differ, and their times do not say which is later."
            reading = Reading(None, [remark], passed_over=True)
        else:
            reading = _reading(latest, skipped, binding)
        if self._record.withholds(query):
            return reading._replace(
                remarks=[*reading.remarks, f"{WITHHELD}, so a later one may exist."],
                gap="withheld" if reading.value is None else None,
            )
        return reading

    def _sift(self, binding: Binding) -> tuple[list[_Result], list[_Skipped]]:
        valid: list[_Result] = []
        skipped: list[_Skipped] = []
        for found, part in self._candidates(binding):
            when = read_time(found.resource.effective or found.resource.issued, self._record.zone)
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
                if found.resource.status in _VOID or part.data_absent_reason:
                    yield found, Component()

    def _result(
        self, found: Found[Observation], part: Component, when: Span | None, binding: Binding
    ) -> _Result:
        observation = found.resource
        if not self._subject.owns(found):
            raise Unusable("does not name this patient as its subject")
        if when and self._is_stale(when.start, binding):
            raise Unusable(f"is stale (older than {binding.max_age_days:g} days)")
        _check_standing(observation, part)
        if (observation.id, observation.effective) in self._withdrawn:
            raise Unusable("is withdrawn in another copy")
        if when is None:
            raise Unusable("has no valid date, or a time without a zone")
        if when.start > self._as_of.end:
            raise Unusable("is dated in the future")
        present = Component() if part.data_absent_reason else part
        content = measure(present, binding) if binding.units else _mapped(present, binding)
        issued = read_time(observation.issued, self._record.zone)
        rank = _RANKS[observation.status]
        return _Result(found, content, when, rank, issued.start if issued else None)

    def _none_valid(self, skipped: list[_Skipped], binding: Binding) -> Reading:
        remarks = sorted({f"A result {each.reason}." for each in skipped})
        all_stale = all(each.when and self._is_stale(each.when.start, binding) for each in skipped)
        return Reading(None, remarks, passed_over=not all_stale)

    def _may_be_later(self, unread: Unread, latest: _Result | None, binding: Binding) -> bool:
        if unread.horizon is None:
            return True
        is_older = latest is not None and unread.horizon < latest.when.start
        return not (is_older or self._is_stale(unread.horizon, binding))

    def _is_stale(self, moment: datetime, binding: Binding) -> bool:
        return is_stale(moment, self._as_of, binding.max_age_days or 0)


def _check_standing(observation: Observation, part: Component) -> None:
    if observation.status not in _RANKS:
        raise Unusable(_VOID.get(observation.status, "has no status that marks it as reported"))
    if observation.modifier_extension or part.modifier_extension:
        raise Unusable("has a modifier extension that may change its meaning")
    if observation.focus:
        raise Unusable("is about someone or something other than the patient")


def _mapped(part: Component, binding: Binding) -> Value:
    if part.value_codeable_concept:
        tokens = part.value_codeable_concept.tokens
    elif part.value_boolean is not None:
        tokens = [str(part.value_boolean).lower()]
    else:
        raise Unusable("has no coded value")
    values = {binding.values[token] for token in tokens if token in binding.values}
    if len(values) != 1:
        raise Unusable("has a code that the bindings do not map to one value")
    return values.pop()


def _recency(result: _Result) -> tuple[datetime, int, datetime, bool, str]:
    """A value is better than a bound. The last term makes the Bundle's order irrelevant."""
    when, content = result.when.start, result.content
    is_exact = not (isinstance(content, Measure) and content.comparator)
    return when, result.rank, result.issued or when, is_exact, repr(content)


def _contradicts(other: _Result, latest: _Result) -> bool:
    if other.when.end < latest.when.start or _is_replaced(other, latest):
        return False
    if isinstance(other.content, Measure) and isinstance(latest.content, Measure):
        return not other.content.agrees_with(latest.content)
    return other.content != latest.content


def _is_replaced(other: _Result, latest: _Result) -> bool:
    """Only for one instant: within a day, a corrected result may still be the earlier one."""
    if not other.when.start == other.when.end == latest.when.end:
        return False
    reissued = bool(other.issued and latest.issued and other.issued < latest.issued)
    return other.rank < latest.rank or reissued


def _reading(latest: _Result, skipped: list[_Skipped], binding: Binding) -> Reading:
    newer = {
        f"A result that may be newer {reason}; it was skipped for an older, valid one."
        for found, when, reason in skipped
        if found is not latest.found and (when is None or when.end >= latest.when.start)
    }
    remarks, content = sorted(newer), latest.content
    if latest.found.resource.status == "preliminary":
        remarks.append("The result is preliminary.")
    if not latest.found.resource.effective:
        remarks.append("The result has no clinical time, so it is dated by when it was issued.")
    if isinstance(content, Measure):
        value, shown = content.value, content.shown(binding)
    else:
        value, shown = content, f"{content:g}" if isinstance(content, float) else str(content)
    return Reading(value, remarks, shown, latest.when, latest.found.reference, bool(newer))

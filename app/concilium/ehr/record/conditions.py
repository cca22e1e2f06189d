"""Whether the patient has one of some conditions.

An entry of the problem list has a status that someone keeps up. A visit's diagnosis usually has
none: it says only what was so on that day.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from concilium.ehr.record.bundles import Found, Record
from concilium.ehr.record.paging import Query
from concilium.ehr.record.reading import WITHHELD, Reading
from concilium.ehr.record.resources import Concept, Condition
from concilium.ehr.record.subject import Subject
from concilium.ehr.record.times import Span, is_stale, plain_date, read_time

# A lasting illness is coded again at least yearly; a passing one is over within a month.
VISIT_DAYS = 365
SURELY_CURRENT_DAYS = 30

_VOID = {"refuted", "entered-in-error"}
_DOUBTFUL = {"unconfirmed", "provisional", "differential"}
_ENDED = {"inactive", "remission", "resolved"}
_LISTS = {"problem-list-item", "health-concern"}


class Conditions:
    def __init__(self, record: Record, subject: Subject, as_of: Span) -> None:
        self._record = record
        self._subject = subject
        self._as_of = as_of

    def read(self, codes: Sequence[str], ever: bool = False, days: float | None = None) -> Reading:
        """`present`, `absent` or not known. A visit's diagnosis counts for `days`."""
        wanted, remarks = set(codes), set[str]()
        visits: list[Found[Condition]] = []
        for found in self._record.conditions:
            condition = found.resource
            if wanted.isdisjoint(_tokens(condition.code)) or not self._holds(condition, ever):
                continue
            if not self._subject.owns(found):
                remarks.add("A Condition that does not name this patient was not counted.")
            elif _codes(condition.verification_status) & _DOUBTFUL or condition.modifier_extension:
                if ever or not self._has_aged(condition, days or VISIT_DAYS):
                    remarks.add("A Condition that is not confirmed was not counted.")
            elif _is_of_a_visit(condition):
                visits.append(found)
            else:
                onset = read_time(condition.onset, self._record.zone)
                return Reading("present", (), "present", onset, found.reference)
        # An unsent page may hold the Condition, or the entry that overrules a visit's.
        query = Query("Condition", tuple(codes))
        for unread in self._record.unread_for(query):
            return Reading(None, [f"A Condition may exist, since {unread.cause}."], gap="unsent")
        reading = self._of_visits(visits, ever, days)
        if reading.value == "present":
            return reading
        if self._record.withholds(query):
            return Reading(None, [f"{WITHHELD}, so a Condition may exist."], gap="withheld")
        if not self._record.conditions and "Condition" not in self._record.searched:
            remarks.add("No Condition of any kind was sent, so this one is taken as absent.")
        return reading._replace(remarks=[*reading.remarks, *sorted(remarks)])

    def _of_visits(self, visits: list[Found[Condition]], ever: bool, days: float | None) -> Reading:
        closed = self._closed_entries(ever) if visits else {}
        reading = Reading("absent", (), "absent")
        for found in sorted(visits, key=lambda each: self._noted(each.resource), reverse=True):
            visit = found.resource
            when = read_time(visit.noted, self._record.zone)
            if when and not ever and self._has_aged(visit, days or VISIT_DAYS):
                day = plain_date(when, self._record.zone)
                return reading._replace(shown=f"absent, last noted at a visit on {day}")
            closings = [closed[token] for token in _tokens(visit.code) if token in closed]
            if not closings:
                is_sure = when and (days or not self._has_aged(visit, SURELY_CURRENT_DAYS))
                remark = f"Only a visit names it, and none in the last {SURELY_CURRENT_DAYS} days."
                remarks = [] if ever or is_sure else [remark]
                return Reading("present", remarks, "present at a visit", when, found.reference)
            if self._noted(visit) > max(closings):
                remark = "The problem list has it as ended or mistaken, but a later visit names it."
                reading = reading._replace(remarks=[remark], passed_over=True)
        return reading

    def _closed_entries(self, ever: bool) -> dict[str, datetime]:
        """By code, when the problem list last had it as mistaken or, unless `ever`, as ended."""
        closings = defaultdict(list)
        for found in self._record.conditions:
            entry = found.resource
            if _is_of_a_visit(entry) or self._is_to_come(entry.onset):
                continue
            if not self._holds(entry, ever) and self._subject.owns(found):
                ended = read_time(entry.abatement, self._record.zone)
                closing = max(ended.end, self._noted(entry)) if ended else self._noted(entry)
                for token in _tokens(entry.code):
                    closings[token].append(closing)
        return {token: max(times) for token, times in closings.items()}

    def _holds(self, condition: Condition, ever: bool) -> bool:
        if _codes(condition.verification_status) & _VOID or self._is_to_come(condition.onset):
            return False
        status = _codes(condition.clinical_status)
        has_ended = status & _ENDED if status else condition.abatement
        return ever or not has_ended or self._is_to_come(condition.abatement)

    def _has_aged(self, condition: Condition, days: float) -> bool:
        return _is_of_a_visit(condition) and is_stale(self._noted(condition), self._as_of, days)

    def _noted(self, condition: Condition) -> datetime:
        """One with no date may be as recent as now."""
        return (read_time(condition.noted, self._record.zone) or self._as_of).start

    def _is_to_come(self, text: str | None) -> bool:
        when = read_time(text, self._record.zone)
        return when is not None and when.start > self._as_of.end


def _is_of_a_visit(condition: Condition) -> bool:
    """Some systems file their problem list under this category, but then give it a status."""
    categories = {code for category in condition.category for code in category.codes}
    if _codes(condition.clinical_status) or categories & _LISTS:
        return False
    return "encounter-diagnosis" in categories or condition.encounter is not None


def _tokens(concept: Concept | None) -> list[str]:
    return concept.tokens if concept else []


def _codes(concept: Concept | None) -> set[str]:
    return concept.codes if concept else set()

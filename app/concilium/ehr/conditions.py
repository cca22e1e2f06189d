"""Whether the patient has one of some conditions."""

from collections.abc import Sequence

from concilium.ehr.paging import Query
from concilium.ehr.reading import Reading
from concilium.ehr.record import Record
from concilium.ehr.refusals import Incomplete
from concilium.ehr.resources import Concept, Condition
from concilium.ehr.subject import Subject
from concilium.ehr.times import Span, read_time

_VOID = {"refuted", "entered-in-error"}
_DOUBTFUL = {"unconfirmed", "provisional", "differential"}
_ENDED = {"inactive", "remission", "resolved"}


class Conditions:
    def __init__(self, record: Record, subject: Subject, as_of: Span) -> None:
        self._record = record
        self._subject = subject
        self._as_of = as_of

    def read(self, codes: Sequence[str], ever: bool = False) -> Reading:
        """The value is `present` or `absent`."""
        wanted, remarks = set(codes), set[str]()
        for found in self._record.conditions:
            condition = found.resource
            if wanted.isdisjoint(_tokens(condition.code)) or not self._holds(condition, ever):
                continue
            if not self._subject.owns(found):
                remarks.add("A Condition that does not name this patient was not counted.")
            elif _codes(condition.verification_status) & _DOUBTFUL or condition.modifier_extension:
                remarks.add("A Condition that is not confirmed was not counted.")
            else:
                onset = read_time(condition.onset, self._record.zone)
                return Reading("present", (), onset.text if onset else None, found.reference)
        return self._absent(codes, sorted(remarks))

    def _absent(self, codes: Sequence[str], remarks: list[str]) -> Reading:
        for unread in self._record.unread_for(Query("Condition", tuple(codes))):
            raise Incomplete(f"A Condition may exist, since {unread.cause}.")
        if not self._record.conditions and "Condition" not in self._record.searched:
            remarks.append("No Condition of any kind was sent, so this one is taken as absent.")
        return Reading("absent", remarks)

    def _holds(self, condition: Condition, ever: bool) -> bool:
        if _codes(condition.verification_status) & _VOID or self._is_to_come(condition.onset):
            return False
        status = _codes(condition.clinical_status)
        has_ended = status & _ENDED if status else condition.abatement
        return ever or not has_ended or self._is_to_come(condition.abatement)

    def _is_to_come(self, text: str | None) -> bool:
        when = read_time(text, self._record.zone)
        return when is not None and when.start > self._as_of.end


def _tokens(concept: Concept | None) -> list[str]:
    return concept.tokens if concept else []


def _codes(concept: Concept | None) -> set[str]:
    return concept.codes if concept else set()

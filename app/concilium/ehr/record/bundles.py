"""The resources that a request brings, whichever Bundles they came in."""

from datetime import tzinfo
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

from msgspec import Raw

from concilium.ehr.record.paging import Query, ResultPage, Search, Unread, searches
from concilium.ehr.record.resources import (
    NULL,
    Bundle,
    Condition,
    Issue,
    Observation,
    OperationOutcome,
    Patient,
    Resource,
    decode,
)
from concilium.errors import InvalidInput, TooLarge

MOST_ENTRIES = 100_000
# A batch's answer is a Bundle of searches' Bundles.
DEEPEST_BUNDLE = 2

# FHIR's issue types for a search that succeeded, but gave less than the record holds.
_WITHHOLDING = {"suppressed", "incomplete", "forbidden", "security", "too-costly", "timeout"}
# Epic's "no results" and its disclaimer on every reply; and FHIR's own "no results".
_ROUTINE = {"4101", "4119", "MSG_NO_MATCH"}

Kind = TypeVar("Kind", bound=Resource)


class Found(NamedTuple, Generic[Kind]):
    resource: Kind
    full_url: str

    @property
    def reference(self) -> str | None:
        resource = self.resource
        return f"{resource.resource_type}/{resource.id}" if resource.id else self.full_url or None


class Record:
    """Add everything first: what is unread is worked out once, on first asking."""

    def __init__(self, zone: tzinfo) -> None:
        self.zone = zone
        self.patients: list[Found[Patient]] = []
        self.observations: list[Found[Observation]] = []
        self.conditions: list[Found[Condition]] = []
        self.searched: set[str] = set()
        self._pages: list[ResultPage] = []
        self._failures: dict[Query | None, str] = {}
        self._withheld: set[Query | None] = set()
        self._was_warned = False
        self._sort_remarks = 0
        self._entries = 0

    def add_bundle(self, content: bytes) -> None:
        """A request's whole body."""
        if decode(content, Resource, "Bundle").resource_type != "Bundle":
            raise InvalidInput("Send a FHIR Bundle.", field="Bundle.resourceType")
        self._add_bundle(decode(content, Bundle, "Bundle"), "Bundle", None, 1)

    def add(
        self, content: Raw, path: str, query: Query | None, full_url: str = "", depth: int = 0
    ) -> None:
        """Any resource, or null. `query` is the search that it answers."""
        if content == NULL:
            return
        match decode(content, Resource, path).resource_type:
            case "Observation":
                self.observations.append(Found(decode(content, Observation, path), full_url))
            case "Condition":
                self.conditions.append(Found(decode(content, Condition, path), full_url))
            case "Patient":
                self.patients.append(Found(decode(content, Patient, path), full_url))
            case "OperationOutcome":
                self._add_outcome(decode(content, OperationOutcome, path), query)
            case "Bundle":
                self._add_bundle(decode(content, Bundle, path), path, query, depth + 1)
            case "":
                raise InvalidInput(f"{path} has no resourceType.", field=path)

    def add_failure(self, query: Query, cause: str) -> None:
        """A search whose results were not sent at all."""
        self._failures[query] = cause

    def unread_for(self, wanted: Query) -> list[Unread]:
        """The parts that were not sent, and might hold results of this search."""
        sources = wanted.answered_by
        return [unread for unread in self._unread if unread.query in sources]

    def withholds(self, wanted: Query) -> bool:
        """Whether the record system kept back results that this search might have had."""
        return not self._withheld.isdisjoint(wanted.answered_by)

    @property
    def remarks(self) -> list[str]:
        """What the reader of any answer from this record should know."""
        remarks = ["The record system sent a warning with these results."] * self._was_warned
        if not all(search.is_unbroken for search in self._searches):
            remarks.append("The pages' links do not show whether a page between them is missing.")
        return remarks

    @cached_property
    def _searches(self) -> list[Search]:
        return list(searches(self._pages))

    @cached_property
    def _unread(self) -> list[Unread]:
        pages = filter(None, (search.unread(self.zone) for search in self._searches))
        return [*(Unread(query, cause) for query, cause in self._failures.items()), *pages]

    def _add_bundle(self, bundle: Bundle, path: str, query: Query | None, depth: int) -> None:
        self._check(bundle, path, depth)
        page = ResultPage(bundle, query)
        query, first, sort_remarks = page.query, len(self.observations), self._sort_remarks
        if query:
            self.searched.add(query.kind)
        for index, entry in enumerate(bundle.entry):
            self.add(
                entry.resource, f"{path}.entry[{index}].resource", query, entry.full_url, depth
            )
        if any(e.response and not e.response.status.startswith("2") for e in bundle.entry):
            self._failures[query] = "a request in the batch failed"
        page.observations = [found.resource for found in self.observations[first:]]
        # Some servers repeat `_sort` in the link, and say in an issue that they ignored it.
        page.claims_order &= self._sort_remarks == sort_remarks
        self._pages.append(page)

    def _check(self, bundle: Bundle, path: str, depth: int) -> None:
        self._entries += len(bundle.entry)
        if self._entries > MOST_ENTRIES:
            raise TooLarge(f"A request may hold {MOST_ENTRIES:,} entries at most.", field=path)
        if depth > DEEPEST_BUNDLE:
            raise InvalidInput("Bundles are nested more than two deep.", field=path)
        if bundle.type == "history":
            raise InvalidInput("A history holds replaced versions. Send current ones.", field=path)

    def _add_outcome(self, outcome: OperationOutcome, query: Query | None) -> None:
        for issue in outcome.issue:
            self._sort_remarks += "_sort" in issue.diagnostics or issue.code == "not-supported"
            if issue.severity in ("error", "fatal"):
                self._failures[query] = "the record system reported an error"
            elif issue.code in _WITHHOLDING:
                self._withheld.add(query)
            elif issue.severity == "warning" and not _is_routine(issue):
                self._was_warned = True


def _is_routine(issue: Issue) -> bool:
    codes = issue.details.codes if issue.details else set()
    return issue.code == "informational" or not codes.isdisjoint(_ROUTINE)

"""The resources that a request brings, whichever Bundles they came in."""

from datetime import tzinfo
from typing import Generic, NamedTuple, TypeVar

from msgspec import Raw

from concilium.ehr.paging import Query, Unread, query_of, unread_pages
from concilium.ehr.resources import (
    NULL,
    Bundle,
    Condition,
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

Kind = TypeVar("Kind", bound=Resource)


class Found(NamedTuple, Generic[Kind]):
    resource: Kind
    full_url: str

    @property
    def reference(self) -> str | None:
        resource = self.resource
        return f"{resource.resource_type}/{resource.id}" if resource.id else self.full_url or None


class Record:
    def __init__(self, zone: tzinfo) -> None:
        self.zone = zone
        self.patients: list[Found[Patient]] = []
        self.observations: list[Found[Observation]] = []
        self.conditions: list[Found[Condition]] = []
        self.unread: list[Unread] = []
        self.searched: set[str] = set()
        self.was_warned = False
        self._entries = 0

    def add_bundle(self, content: bytes) -> None:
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

    def unread_for(self, wanted: Query) -> list[Unread]:
        return [unread for unread in self.unread if unread.may_hold(wanted)]

    def _add_bundle(self, bundle: Bundle, path: str, query: Query | None, depth: int) -> None:
        self._check(bundle, path, depth)
        query, first = query or query_of(bundle), len(self.observations)
        if query:
            self.searched.add(query.kind)
        for index, entry in enumerate(bundle.entry):
            self.add(
                entry.resource, f"{path}.entry[{index}].resource", query, entry.full_url, depth
            )
        if any(e.response and not e.response.status.startswith("2") for e in bundle.entry):
            self.unread.append(Unread(query, "a request in the batch failed"))
        page = [found.resource for found in self.observations[first:]]
        if unread := unread_pages(bundle, query, page, self.zone):
            self.unread.append(unread)

    def _check(self, bundle: Bundle, path: str, depth: int) -> None:
        self._entries += len(bundle.entry)
        if self._entries > MOST_ENTRIES:
            raise TooLarge(f"A request may hold {MOST_ENTRIES:,} entries at most.", field=path)
        if depth > DEEPEST_BUNDLE:
            raise InvalidInput("Bundles are nested more than two deep.", field=path)
        if bundle.type == "history":
            raise InvalidInput("A history holds replaced versions. Send current ones.", field=path)

    def _add_outcome(self, outcome: OperationOutcome, query: Query | None) -> None:
        severities = {issue.severity for issue in outcome.issue}
        if severities & {"error", "fatal"}:
            self.unread.append(Unread(query, "the record system reported an error"))
        self.was_warned |= "warning" in severities

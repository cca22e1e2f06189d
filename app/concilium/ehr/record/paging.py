"""What a search's pages leave unsent. Links are only looked at, never followed."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, tzinfo
from itertools import pairwise, zip_longest
from typing import NamedTuple
from urllib.parse import parse_qsl

from concilium.ehr.bindings import Binding
from concilium.ehr.record.resources import Bundle, Observation, Period
from concilium.ehr.record.times import read_time

_NEVER = datetime.max.replace(tzinfo=UTC)

_Address = tuple[str, frozenset[tuple[str, str]]]
"""A path and its parameters, which servers repeat in any order."""


class Query(NamedTuple):
    """A search for one kind of resource; with no `codes`, for any of that kind."""

    kind: str
    codes: tuple[str, ...] = ()

    @classmethod
    def of(cls, binding: Binding) -> "Query":
        """It names the panels too, since a search by code does not look inside them."""
        return cls("Observation", (*binding.tests, *binding.panel_codes))

    @property
    def answered_by(self) -> set["Query | None"]:
        """The searches that may hold its results. None stands for one that is not known."""
        return {None, self, Query(self.kind)}


class Unread(NamedTuple):
    """With no `query` it may hold anything. Nothing in it is later than `horizon`."""

    query: Query | None
    cause: str
    horizon: datetime | None = None


class ResultPage:
    """One Bundle, as a page of a search."""

    def __init__(self, bundle: Bundle, query: Query | None) -> None:
        links = {link.relation: _address(link.url) for link in bundle.link}
        self.own = links.get("self")
        self.next = links.get("next")
        self.is_first = not links.keys() & {"previous", "prev"}
        self.total = (bundle.total or 0) if bundle.type == "searchset" else 0
        self.matches = sum(e.search is None or e.search.mode == "match" for e in bundle.entry)
        path, parameters = self.own or ("", frozenset())
        self.query = query or _searched(path, dict(parameters))
        # A server may ignore `_sort`, but its `self` link holds only parameters that it obeyed.
        self.claims_order = dict(parameters).get("_sort", "").partition(",")[0] == "-date"
        self.observations: Sequence[Observation] = ()


class Search(NamedTuple):
    """The pages of one search that were sent, in order."""

    pages: list[ResultPage]

    @property
    def is_unbroken(self) -> bool:
        """Whether the links show that no page is left out between the first and the last."""
        return all(a.next == b.own for a, b in pairwise(self.pages))

    def unread(self, zone: tzinfo) -> Unread | None:
        """What lies before its first page or after its last."""
        first, last = self.pages[0], self.pages[-1]
        if not first.is_first:
            return Unread(first.query, "an earlier page was not sent")
        if last.next is None and first.total <= sum(page.matches for page in self.pages):
            return None
        results = [each for page in self.pages for each in page.observations]
        horizon = _horizon(results, zone) if first.claims_order else None
        order = "" if horizon or not results else " and the results are not shown to be in order"
        return Unread(first.query, f"the next page was not sent{order}", horizon)


def searches(pages: Sequence[ResultPage]) -> Iterator[Search]:
    """Join each page to the one that continues it."""
    by_address = {(page.query, page.own): page for page in pages}
    following: dict[ResultPage, ResultPage] = {}
    for page, after in zip_longest(pages, pages[1:]):
        # Epic gives every page the first one's address, so only their order joins them.
        is_alike = after and page.own and (after.query, after.own) == (page.query, page.own)
        alike = after if is_alike else None
        if page.next and (successor := by_address.get((page.query, page.next), alike)):
            following[page] = successor
    continued, seen = set(following.values()), set()
    for start in sorted(pages, key=continued.__contains__):
        run: list[ResultPage] = []
        step: ResultPage | None = start
        while step and step not in seen:
            seen.add(step)
            run.append(step)
            step = following.get(step)
        if run:
            yield Search(run)


def _searched(path: str, parameters: dict[str, str]) -> Query | None:
    """The kind that an address searches for, if the Bundle can hold no other."""
    kind = path.rpartition("/")[2]
    includes = any(name.startswith(("_include", "_revinclude")) for name in parameters)
    return Query(kind) if kind in ("Observation", "Condition") and not includes else None


def _horizon(observations: Sequence[Observation], zone: tzinfo) -> datetime | None:
    """The latest that the next result can be, if these really are sorted newest first.

    Servers differ on which end of a period they sort by, and on where the undated go.
    """
    horizon = _NEVER
    for each in observations:
        period = each.effective_period or Period(each.effective, each.effective)
        start, end = read_time(period.start, zone), read_time(period.end, zone)
        if start and start.start > horizon:
            return None
        horizon = min(horizon, end.end) if end else horizon
    return None if horizon == _NEVER else horizon


def _address(url: str) -> _Address:
    path, _, parameters = url.partition("?")
    return path, frozenset(parse_qsl(parameters))

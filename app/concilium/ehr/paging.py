"""What a Bundle leaves unsent. Links are only looked at, never followed."""

from collections.abc import Sequence
from datetime import datetime, tzinfo
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import parse_qs

from concilium.ehr.bindings import Binding
from concilium.ehr.resources import Bundle, Observation
from concilium.ehr.times import read_time

# Enough to see past a few void results, without the patient's whole history.
RESULTS_A_SEARCH = 20


class Query(NamedTuple):
    """A search for one kind of resource; with no `codes`, for any of that kind."""

    kind: str
    codes: tuple[str, ...] = ()

    @classmethod
    def of(cls, binding: Binding) -> "Query":
        """It names the panels too, since a search by code does not look inside them."""
        return cls("Observation", (*binding.tests, *binding.panel_codes))


class Unread(NamedTuple):
    """With no `query` it may hold anything. Nothing in it is later than `horizon`."""

    query: Query | None
    cause: str
    horizon: datetime | None = None

    def may_hold(self, wanted: Query) -> bool:
        return self.query in (None, wanted, Query(wanted.kind))


def query_of(bundle: Bundle) -> Query | None:
    """The kind that the Bundle's own address searches for, if it can hold no other."""
    path, parameters = _own_address(bundle)
    kind = path.rpartition("/")[2]
    includes = any(name.startswith(("_include", "_revinclude")) for name in parameters)
    return Query(kind) if kind in ("Observation", "Condition") and not includes else None


def unread_pages(
    bundle: Bundle, query: Query | None, observations: Sequence[Observation], zone: tzinfo
) -> Unread | None:
    relations = {link.relation for link in bundle.link}
    if relations & {"previous", "prev"}:
        return Unread(query, "an earlier page was not sent")
    matches = sum(entry.search is None or entry.search.mode == "match" for entry in bundle.entry)
    if "next" in relations or (bundle.type == "searchset" and (bundle.total or 0) > matches):
        horizon = _horizon(observations, zone) if _claims_order(bundle, query) else None
        return Unread(query, "the next page was not sent", horizon)
    return None


def _claims_order(bundle: Bundle, query: Query | None) -> bool:
    """A server may ignore `_sort`, but its `self` link holds only parameters that it obeyed.

    A full page for one of our own templates needs no link: it is not in order by chance.
    """
    if query and query.codes and len(bundle.entry) >= RESULTS_A_SEARCH:
        return True
    return _own_address(bundle)[1].get("_sort", [""])[0].partition(",")[0] == "-date"


def _horizon(observations: Sequence[Observation], zone: tzinfo) -> datetime | None:
    """The last time on a page, if it really is sorted newest first."""
    # Servers differ on which end of a period they sort by, so a period counts as no time.
    times = [read_time(o.effective_date_time or o.effective_instant, zone) for o in observations]
    spans = [span for span in times if span]
    if not spans or len(spans) < len(times) or any(a.end < b.start for a, b in pairwise(spans)):
        return None
    return spans[-1].end


def _own_address(bundle: Bundle) -> tuple[str, dict[str, list[str]]]:
    url = next((link.url for link in bundle.link if link.relation == "self"), "")
    path, _, parameters = url.partition("?")
    return path, parse_qs(parameters)

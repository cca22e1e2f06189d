"""CDS Hooks: what a service asks to have prefetched, and reading a call that brings it."""

import hashlib
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from datetime import tzinfo
from typing import Annotated, Any

from msgspec import Meta, Raw

from concilium.ehr.bindings import Binding, Bindings, Eligibility
from concilium.ehr.record.bundles import Record
from concilium.ehr.record.chart import Chart, Inputs
from concilium.ehr.record.paging import Query
from concilium.ehr.record.resources import NULL, Element, Resource, decode
from concilium.ehr.record.subject import Subject
from concilium.ehr.record.times import Span
from concilium.ehr.refusals import Incomplete, Lacking, MissingPrefetch
from concilium.errors import InvalidInput
from concilium.tables.columns.spelling import listing

HOOK = "patient-view"
# Enough to see past a few void results, without the patient's whole history.
RESULTS_A_SEARCH = 20
_PATIENT = Query("Patient")
_PATIENT_ID = re.compile(r"(?:Patient/)?([^/\s]{1,200})")


class _Context(Element):
    patient_id: str
    user_id: Annotated[str, Meta(max_length=200, pattern=r"^[^\x00-\x1f\x7f]*\Z")] | None = None


class HookCall(Element):
    """`fhirAuthorization` is never read, and `fhirServer` only tells references apart."""

    hook: str
    hook_instance: str
    context: _Context
    fhir_server: str | None = None
    prefetch: dict[str, Raw] | None = None


def describe_service(name: str, bindings: Bindings) -> dict[str, Any]:
    """It asks for every binding, so that a promotion changes nothing that a client has stored."""
    every = [*bindings.features.values(), *bindings.alternatives.values()]
    usual = f"Class probabilities from the Concilium model {name}."
    return {
        "hook": HOOK,
        "id": name,
        "title": bindings.title or name,
        "description": bindings.description or usual,
        "prefetch": {_key(q): _template(q) for q in _queries(bindings.eligibility, every)},
        "usageRequirements": "Send every prefetch key. This service never queries a FHIR server.",
    }


def read_call(
    body: bytes, eligibility: Eligibility, bindings: dict[str, Binding], as_of: Span, zone: tzinfo
) -> Inputs:
    """Raises `MissingPrefetch` for what the client did not send, and `Lacking` for what the
    patient does not have."""
    call = decode(body.removeprefix(BOM_UTF8), HookCall, "request")
    if call.hook != HOOK:
        raise InvalidInput(f"This service answers the hook {HOOK} only.", field="hook")
    patient = _PATIENT_ID.fullmatch(call.context.patient_id)
    if patient is None:
        raise InvalidInput("context.patientId is not a Patient's id.", field="context.patientId")
    record = Record(zone)
    absent = _add_prefetch(record, call.prefetch or {}, _queries(eligibility, bindings.values()))
    subject = Subject(record, patient[1], call.fhir_server or "")
    try:
        inputs = Chart(record, subject, as_of).inputs(eligibility, bindings)
    except Incomplete as error:
        _require_none(absent)
        if isinstance(error, Lacking):
            raise
        raise MissingPrefetch(error.message, **error.where) from None
    _require_none(absent)
    return inputs._replace(user_id=call.context.user_id or None)


def _add_prefetch(record: Record, prefetch: dict[str, Raw], queries: Iterable[Query]) -> list[str]:
    """Returns the keys that were not satisfied. Null is an answer: there is no such data."""
    absent = []
    for query in dict.fromkeys(queries):
        key = _key(query)
        if key in prefetch and _answers(prefetch[key], key, query):
            record.add(prefetch[key], f"prefetch.{key}", query)
            record.searched.add(query.kind)
        else:
            record.add_failure(query, "its prefetch is missing")
            absent.append(key)
    return absent


def _answers(content: Raw, key: str, query: Query) -> bool:
    """A client that failed to fetch something may send an OperationOutcome in its place."""
    if content == NULL:
        return True
    return decode(content, Resource, f"prefetch.{key}").resource_type in ("Bundle", query.kind)


def _require_none(absent: list[str]) -> None:
    if absent:
        raise MissingPrefetch(
            f"The prefetch lacks data for {listing(absent)}. See GET /cds-services.",
            field=f"prefetch.{absent[0]}",
        )


def _queries(eligibility: Eligibility, bindings: Iterable[Binding]) -> Iterator[Query]:
    yield _PATIENT
    conditions = [eligibility.with_conditions, eligibility.without_conditions]
    for binding in bindings:
        conditions.append(binding.conditions)
        if binding.tests:
            yield Query.of(binding)
    yield from (Query("Condition", tuple(codes)) for codes in conditions if codes)


def _key(query: Query) -> str:
    """It changes with the codes, so that a client's outdated search cannot pass for this one."""
    if query == _PATIENT:
        return "patient"
    return query.kind.lower() + hashlib.sha256(repr(query.codes).encode()).hexdigest()[:8]


def _template(query: Query) -> str:
    if query == _PATIENT:
        return "Patient/{{context.patientId}}"
    search = f"{query.kind}?patient={{{{context.patientId}}}}&code={','.join(query.codes)}"
    newest = f"&_sort=-date&_count={RESULTS_A_SEARCH}"
    return search + newest if query.kind == "Observation" else search

"""Whose record this is, and which resources are theirs."""

import re
from functools import cache
from typing import NamedTuple

from concilium.ehr.record.bundles import Found, Record
from concilium.ehr.record.resources import Condition, Observation, Patient, Reference
from concilium.ehr.refusals import Incomplete, SeveralPatients
from concilium.errors import InvalidInput

_RESTFUL = re.compile(r"(?:(.*)/)?Patient/([^/\s]+)(?:/_history/[^/]+)?")
_UUID = "urn:uuid:"
_LONGEST_URL = 2000

Clinical = Found[Observation] | Found[Condition]


class Address(NamedTuple):
    """Two servers may give one id to two people. An empty `server` is not known."""

    server: str
    id: str


class Subject:
    """`stated` is the id that a hook's context gives, and `server` where its references lead."""

    def __init__(self, record: Record, stated: str | None = None, server: str = "") -> None:
        self._default_server = server.rstrip("/")
        self._address_of = cache(_patient_address)  # Thousands of resources repeat one reference.
        found = _only_patient(record.patients)
        self.patient = found.resource if found else Patient()
        homes = {home for each in record.patients if (home := _patient_address(each.full_url))}
        clinical: list[Clinical] = [*record.observations, *record.conditions]
        named = {address for each in clinical if (address := self._named_by(each))}
        ids = [self.patient.id, *sorted(home.id for home in homes)]
        self.id = _choose_id([each for each in ids if each], stated, named, found is not None)
        self._ids = {self.id, *ids}
        self._identifiers = {each for each in self.patient.identifier if each.system and each.value}
        self._servers = _servers(homes, self._ids) or _servers(named, self._ids)
        if len(self._servers) > 1:
            raise SeveralPatients("The record names patients of one id on several servers.")

    def owns(self, found: Clinical) -> bool:
        reference = found.resource.subject or Reference()
        if not reference.reference:
            return reference.identifier in self._identifiers
        address = self._named_by(found)
        return bool(address and address.id in self._ids and address.server in {"", *self._servers})

    def _named_by(self, found: Clinical) -> Address | None:
        """A relative reference leads to the server of the resource that makes it."""
        text = found.resource.subject.reference if found.resource.subject else ""
        address = self._address_of(text)
        if address and text.startswith("Patient/"):
            server = found.full_url.rpartition(f"/{found.resource.resource_type}/")[0]
            return Address(server or self._default_server, address.id)
        return address


def _patient_address(text: str) -> Address | None:
    if text.startswith(_UUID) and text != _UUID:
        return Address("", text.removeprefix(_UUID))
    match = _RESTFUL.fullmatch(text) if len(text) <= _LONGEST_URL else None
    return Address(match[1] or "", match[2]) if match else None


def _only_patient(patients: list[Found[Patient]]) -> Found[Patient] | None:
    """Several searches may each include the same Patient."""
    if any(
        each.resource != patients[0].resource
        or (not each.resource.id and each.full_url != patients[0].full_url)
        for each in patients
    ):
        raise SeveralPatients("The record holds several Patients. Send one patient at a time.")
    return patients[0] if patients else None


def _choose_id(ids: list[str], stated: str | None, named: set[Address], has_patient: bool) -> str:
    if stated and ids and stated not in ids:
        raise InvalidInput(
            "The prefetched Patient is not the context's.", field="context.patientId"
        )
    if chosen := stated or next(iter(ids), None):
        return chosen
    if has_patient:
        raise InvalidInput("The Patient has neither an id nor a fullUrl to be referred to by.")
    subjects = {address.id for address in named}
    if len(subjects) > 1:
        raise SeveralPatients("The record names several patients. Send one patient at a time.")
    if not subjects:
        raise Incomplete("The Bundle holds no Patient, and no Observation that names one.")
    return subjects.pop()


def _servers(addresses: set[Address], ids: set[str]) -> set[str]:
    return {each.server for each in addresses if each.server and each.id in ids}

"""The parts of FHIR R4 resources that are read. The decoder skips the rest without building it."""

from typing import TypeVar

import msgspec
from msgspec import Raw, Struct

from concilium.errors import InvalidInput

Decoded = TypeVar("Decoded")
NULL = Raw(b"null")


def decode(content: bytes | Raw, kind: type[Decoded], path: str) -> Decoded:
    """`path` is where `content` lies in the request. The decoder's errors quote no value."""
    try:
        return msgspec.json.decode(content, type=kind)
    except msgspec.ValidationError as error:
        fault, _, inner = str(error).partition(" - at `$")
        field = path + inner.rstrip("`")
        raise InvalidInput(f"{field}: {fault}.", field=field) from None
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise InvalidInput("The body is not JSON in UTF-8.") from None
    except RecursionError:
        raise InvalidInput("The body is nested too deeply.") from None


class Element(Struct, rename="camel", gc=False):
    pass


class Coding(Element):
    system: str = ""
    code: str = ""


class Concept(Element):
    coding: tuple[Coding, ...] = ()

    @property
    def tokens(self) -> list[str]:
        return [f"{each.system}|{each.code}" for each in self.coding]

    @property
    def codes(self) -> set[str]:
        return {each.code for each in self.coding}


class Quantity(Coding):
    value: float | None = None
    comparator: str | None = None
    unit: str = ""


class Identifier(Struct, frozen=True, gc=False):
    system: str = ""
    value: str = ""


class Reference(Element):
    reference: str = ""
    identifier: Identifier | None = None


class Period(Element):
    start: str | None = None
    end: str | None = None


class Resource(Element):
    resource_type: str = ""
    id: str = ""
    # It may reverse the meaning of the rest, so FHIR forbids reading past one that is not known.
    modifier_extension: tuple[Raw, ...] = ()


class PatientLink(Element):
    type: str = ""


class Patient(Resource):
    active: bool = True
    link: tuple[PatientLink, ...] = ()
    identifier: tuple[Identifier, ...] = ()
    gender: str | None = None
    birth_date: str | None = None
    deceased_boolean: bool = False
    deceased_date_time: str | None = None


class Component(Resource):
    """An Observation has the same fields for its own value."""

    code: Concept | None = None
    value_quantity: Quantity | None = None
    value_integer: int | None = None
    value_string: str = ""
    value_boolean: bool | None = None
    value_codeable_concept: Concept | None = None
    data_absent_reason: Concept | None = None


class Observation(Component):
    status: str = ""
    subject: Reference | None = None
    focus: tuple[Reference, ...] = ()
    effective_date_time: str | None = None
    effective_instant: str | None = None
    effective_period: Period | None = None
    issued: str | None = None
    component: tuple[Component, ...] = ()

    @property
    def effective(self) -> str | None:
        if self.effective_period:
            return self.effective_period.start or self.effective_period.end
        return self.effective_date_time or self.effective_instant


class Condition(Resource):
    code: Concept | None = None
    category: tuple[Concept, ...] = ()
    subject: Reference | None = None
    encounter: Reference | None = None
    clinical_status: Concept | None = None
    verification_status: Concept | None = None
    onset_date_time: str | None = None
    onset_period: Period | None = None
    recorded_date: str | None = None
    abatement_date_time: str | None = None
    abatement_period: Period | None = None

    @property
    def onset(self) -> str | None:
        period = self.onset_period
        return self.onset_date_time or (period and period.start) or self.recorded_date

    @property
    def noted(self) -> str | None:
        return self.recorded_date or self.onset

    @property
    def abatement(self) -> str | None:
        period = self.abatement_period
        return self.abatement_date_time or (period.end or period.start if period else None)


class Issue(Element):
    severity: str = "error"
    code: str = ""
    details: Concept | None = None
    diagnostics: str = ""


class OperationOutcome(Resource):
    issue: tuple[Issue, ...] = ()


class Link(Element):
    relation: str = ""
    url: str = ""


class Response(Element):
    status: str = "200"


class EntrySearch(Element):
    mode: str = "match"


class Entry(Element):
    full_url: str = ""
    resource: Raw = NULL
    search: EntrySearch | None = None
    response: Response | None = None


class Bundle(Resource):
    type: str = ""
    total: int | None = None
    link: tuple[Link, ...] = ()
    entry: tuple[Entry, ...] = ()

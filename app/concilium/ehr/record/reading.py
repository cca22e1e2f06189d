"""One feature's value, as found in the record."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from concilium.ehr.bindings import Value
from concilium.ehr.record.times import Span

WITHHELD = "The record system withheld some results from this service"


class Reading(NamedTuple):
    """`remarks` quote nothing from the record, since they also explain refusals."""

    value: Value | None
    remarks: Sequence[str] = ()
    shown: str = "missing"
    """The value for a clinician, with its unit."""
    when: Span | None = None
    reference: str | None = None
    passed_over: bool = False
    """The record holds something that may be newer, and that could not be used."""
    gap: Literal["unsent", "withheld"] | None = None
    """There is no value because the record is not all here, not because the patient has none."""

"""One feature's value, as found in the record."""

from collections.abc import Sequence
from typing import NamedTuple

from concilium.ehr.bindings import Value


class Reading(NamedTuple):
    """`remarks` quote nothing from the record, since they also explain refusals."""

    value: Value | None
    remarks: Sequence[str] = ()
    when: str | None = None
    reference: str | None = None

"""Why a well-formed record gets no answer."""

from collections.abc import Mapping

from concilium.ehr.record.reading import Reading
from concilium.errors import ConciliumError, InvalidInput


class Incomplete(InvalidInput):
    """Part of the record was not sent, or was withheld."""

    code = "incomplete_record"


class Lacking(Incomplete):
    """The record is all here, and has no usable value for something that is required."""

    def __init__(self, message: str, needs: Mapping[str, Reading], **where: str) -> None:
        super().__init__(message, **where)
        self.needs = needs


class Ineligible(InvalidInput):
    """The model is not for this patient, or this record is no longer the patient's."""

    code = "ineligible"


class SeveralPatients(InvalidInput):
    code = "several_patients"


class MissingPrefetch(ConciliumError):
    """`Incomplete`, with the status that CDS Hooks gives it."""

    code = "missing_prefetch"
    status = 412

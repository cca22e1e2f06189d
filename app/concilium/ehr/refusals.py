"""Why a well-formed record gets no answer."""

from concilium.errors import ConciliumError, InvalidInput


class Incomplete(InvalidInput):
    """A value is lacking, or part of the record was not sent."""

    code = "incomplete_record"


class Ineligible(InvalidInput):
    code = "ineligible"


class SeveralPatients(InvalidInput):
    code = "several_patients"


class MissingPrefetch(ConciliumError):
    """`Incomplete`, with the status that CDS Hooks gives it."""

    code = "missing_prefetch"
    status = 412

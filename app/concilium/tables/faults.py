"""Every fault of a file in one refusal, so that one round of corrections is enough."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import cast

from concilium.errors import InvalidInput

_ROWS_LISTED = 10


class Faults(list[InvalidInput]):
    """The faults that were found so far."""

    @contextmanager
    def noting(self) -> Iterator[None]:
        """A refusal within ends only this step."""
        try:
            yield
        except InvalidInput as refusal:
            self.extend(cast("Sequence[InvalidInput]", refusal.faults) or [refusal])

    def refuse(self) -> None:
        """Raise them as one, if there are any."""
        if self:
            raise InvalidInput.of(self)


def other_rows(numbers: Sequence[int]) -> str:
    """What a message about the first of these rows adds for the rest."""
    listed = ", ".join(map(str, numbers[1:_ROWS_LISTED]))
    if len(numbers) > _ROWS_LISTED:
        return f" (also rows {listed} and more: {len(numbers):,} rows in all)"
    return f" (also row{'s' * (len(numbers) > 2)} {listed})" if listed else ""

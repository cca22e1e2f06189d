"""A submitted form, read as text, lists and numbers, with every fault that is found on the way."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, TypeVar

from starlette.datastructures import FormData, UploadFile

from concilium.console.typed import read_number, read_percent
from concilium.errors import InvalidInput
from concilium.services.parsing import parse
from concilium.services.registry.expectations import Expected
from concilium.tables.faults import Faults

Read = TypeVar("Read")


class Form:
    """A field that cannot be read counts as empty until `check`, which refuses all at once.

    A field about one column, class or feature is named by position, as in `use.3`, because
    browsers rewrite quotes in a field's name.
    """

    def __init__(self, data: FormData | None = None) -> None:
        self._data = FormData() if data is None else data
        self._faults = Faults()

    @classmethod
    def of(cls, fields: Iterable[tuple[str, str]]) -> "Form":
        """As if these had been typed."""
        return cls(FormData(list(fields)))

    def __bool__(self) -> bool:
        return bool(self._data)

    def raw(self, name: str) -> str:
        value = self._data.get(name)
        return value if isinstance(value, str) else ""

    def text(self, name: str, default: str = "") -> str:
        if name not in self._data:
            return default
        return self.raw(name).strip().replace("\r\n", "\n")

    def all(self, name: str) -> list[str]:
        return [value for value in self._data.getlist(name) if isinstance(value, str)]

    def given(self, *names: str) -> dict[str, Any]:
        """Those of the named fields that are not empty."""
        return {name: self.text(name) for name in names if self.text(name)}

    def read(
        self, name: str, reader: Callable[[str], Read], text: str | None = None
    ) -> Read | None:
        """The field, or the `text` that it will show, as `reader` takes it; or None and a fault."""
        try:
            return reader(self.text(name) if text is None else text)
        except InvalidInput as error:
            self.fault(name, error.message)
            return None

    def number(self, name: str) -> float | None:
        return self.read(name, read_number)

    def share(self, name: str, least: float = 0) -> float | None:
        """Typed as a percentage."""
        return self.read(name, partial(read_percent, least=least))

    def rows(self, subject: str, *fields: str) -> dict[str, dict[str, str]]:
        """The fields of a table's rows, by the name in each row's hidden `subject` field."""
        return {
            name: {field: self.text(f"{field}.{at}") for field in fields}
            for at, name in enumerate(self.all(subject))
        }

    def file(self, name: str) -> UploadFile:
        upload = self._data.get(name)
        if not isinstance(upload, UploadFile) or not upload.filename:
            raise InvalidInput("Choose a file.", field=name)
        return upload

    def expected(self) -> Expected:
        """The state of the model that the form's page showed."""
        return parse(Expected, self.given(*Expected.model_fields))

    def fault(self, name: str, message: str) -> None:
        """Note a fault of a field, unless it has one already."""
        if all(fault.where.get("field") != name for fault in self._faults):
            self._faults.append(InvalidInput(message, field=name))

    def noting(self) -> AbstractContextManager[None]:
        """Note what the block refuses, and go on. Call `check` before using what it made."""
        return self._faults.noting()

    def check(self) -> None:
        """Refuse the faults noted so far, if there are any."""
        self._faults.refuse()

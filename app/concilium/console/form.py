"""A submitted form, read as text, lists and numbers."""

from typing import Any

from starlette.datastructures import FormData, UploadFile

from concilium.console.typed import read_number
from concilium.errors import InvalidInput


class Form:
    """A field about one column, class or feature is named by position, as in `use.3`, because
    browsers rewrite quotes in a field's name."""

    def __init__(self, data: FormData | None = None) -> None:
        self._data = FormData() if data is None else data

    def __bool__(self) -> bool:
        return bool(self._data)

    def raw(self, name: str) -> str:
        value = self._data.get(name)
        return value if isinstance(value, str) else ""

    def text(self, name: str, default: str = "") -> str:
        return self.raw(name).strip() if name in self._data else default

    def all(self, name: str) -> list[str]:
        return [value for value in self._data.getlist(name) if isinstance(value, str)]

    def given(self, *names: str) -> dict[str, Any]:
        """Those of the named fields that are not empty."""
        return {name: self.text(name) for name in names if self.text(name)}

    def number(self, name: str, label: str | None = None) -> float | None:
        return read_number(self.text(name), name, label)

    def share(self, name: str, label: str, least: float = 0) -> float | None:
        """Typed as a percentage. `least` keeps a 0.95 from being taken for 0.95%."""
        percent = read_number(self.text(name).removesuffix("%"), name, label)
        if percent is not None and not least <= percent < 100:
            message = f"'{label}' is a percentage, from {least} to under 100."
            raise InvalidInput(message, field=name)
        return None if percent is None else round(percent / 100, 12)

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

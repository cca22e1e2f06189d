"""A table's file and how to read it, as every form that takes one asks for them."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress

from concilium.console.form import Form
from concilium.errors import InvalidInput
from concilium.services.parsing import parse
from concilium.tables.files.reading import rows_to_skip
from concilium.tables.schema import ReadOptions


class SentFile:
    """The options stay when another file is chosen. Row numbers alone must then be confirmed."""

    def __init__(self, form: Form) -> None:
        file = form.file("file")
        self._form = form
        self.name = str(file.filename)
        file.file.seek(0)
        self.content = file.file.read()
        self.digest = hashlib.sha256(self.content).hexdigest()
        self.table = hashlib.sha256(f"{self.digest}{form.raw('sheet')}".encode()).hexdigest()
        """Stands for the rows that the numbers in `skip_rows` count."""
        self.skipped: dict[int, list[str]] = {}

    @classmethod
    def sent(cls, form: Form) -> "SentFile | None":
        """None if the form came without a file."""
        with suppress(InvalidInput):
            return cls(form)
        return None

    @property
    def doubts_skips(self) -> bool:
        """Whether the rows to skip were chosen in another file or sheet."""
        chosen_in = self._form.all("skips_of")
        return bool(self._form.text("skip_rows") and chosen_in and self.table not in chosen_in)

    def options(self, wanted: Sequence[str] = ()) -> ReadOptions:
        """Refused while it is in doubt which rows are meant. `wanted` is as for `read_table`."""
        form = self._form
        given = form.given("encoding", "decimal", "date_order", "header_row", "pad_rows")
        given |= {name: raw for name in ("sheet", "delimiter") if (raw := form.raw(name))}
        skipped = form.text("skip_rows").replace(",", " ").replace(";", " ").split()
        options = parse(ReadOptions, given | {"skip_rows": skipped})
        if options.skip_rows:
            with suppress(InvalidInput):  # Reading the table will say the same.
                self.skipped = rows_to_skip(self.content, wanted, options)
        if self.doubts_skips:
            form.fault(
                "skip_rows",
                "These rows were chosen in another file or sheet, and may be patients in this one. "
                "Empty the field, or tick that they are to be skipped here too.",
            )
            form.check()
        return options

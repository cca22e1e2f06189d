"""The upload form: what the file offers to choose from, and the choices as a dataset's options."""

import hashlib
import re
from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from concilium.console.form import Form
from concilium.console.forms.reading import SentFile
from concilium.console.typed import read_codes, read_number
from concilium.errors import InvalidInput
from concilium.services.parsing import parse
from concilium.services.registry.datasets import DatasetDetail
from concilium.tables.checks.review import FileReading
from concilium.tables.columns.spelling import merge_spellings
from concilium.tables.faults import Faults
from concilium.tables.files.reading import read_table
from concilium.tables.files.table import Column, Table
from concilium.tables.schema import DatasetOptions, ReadOptions

Rows = dict[str, dict[str, str]]

_ROLES = ("target", "patient", "site", "date")
_AS_TYPED = ("unit", "censored", "informative_missing", "case_sensitive", "test")
_COLUMN_FIELDS = ("use", "missing_values", "not_missing", "low", "high", "cost", *_AS_TYPED)
_MOST_LABELS = 1000


class Choices(BaseModel):
    """What was said about columns and labels, by name, so that it outlasts a change of file."""

    roles: dict[str, str] = {}
    columns: Rows = {}
    labels: dict[str, Rows] = {}  # by target

    @classmethod
    def of(cls, form: Form) -> "Choices":
        """Those in the form's controls, and those that it carries for another file or sheet."""
        made = parse(cls, form.text("aside", "{}").encode())
        made.roles |= form.given(*_ROLES)
        made.columns |= _filled(form.rows("column", *_COLUMN_FIELDS))
        if labels := _filled(form.rows("label", "treat", "rename")):
            made.labels[form.text("labels_of")] = (
                made.labels.get(form.text("labels_of"), {}) | labels
            )
        return made


class Upload:
    """Filled in as far as the file can be read, so that a refusal still has its form around it."""

    def __init__(self, form: Form) -> None:
        self.form = form
        self.file = SentFile(form)
        self.name = form.text("name") or _name_from(self.file.name)
        self.aside = Choices.of(form)
        """The choices that no control of the page holds."""
        self.roles: dict[str, str] = {}
        self.names: list[str] = []
        self.columns: Rows = {}
        self.labels: Rows = {}
        self.label_rows: dict[str, int] = {}
        self.reading: FileReading | None = None
        self.review: DatasetDetail | None = None
        self.replaces: DatasetDetail | None = None
        self._options = ""

    def read(self) -> DatasetOptions | None:
        """None until a target is chosen."""
        aside = self.aside
        wanted = [aside.roles["target"]] if "target" in aside.roles else []
        read = self.file.options(wanted)
        table = self._table(wanted, read)
        self.reading, self.names = table.reading, list(table.places)
        here = [role for role, name in aside.roles.items() if name in table.places]
        self.roles = {role: aside.roles.pop(role) for role in here}
        if not (target := self.roles.get("target")):
            return None
        self.columns = {name: aside.columns.pop(name, {}) for name in self.names}
        self.label_rows = _label_rows(table.column(target))
        said = aside.labels.get(target, {})
        self.labels = {label: said.pop(label, {}) for label in self.label_rows}
        with self.form.noting():
            options = parse(DatasetOptions, self._said() | {"read": read})
        self.form.check()
        self._options = options.model_dump_json()
        return options

    @property
    def absent(self) -> list[str]:
        """The columns for which something was chosen, and that this table lacks."""
        chosen = dict.fromkeys([*self.aside.roles.values(), *self.aside.columns])
        return [name for name in chosen if self.names and name not in self.names]

    @property
    def unrelated(self) -> bool:
        """Whether the table has little to do with the one whose next version it would be."""
        warnings = self.review.warnings if self.review else []
        return any(warning.code == "unrelated_table" for warning in warnings)

    @property
    def fingerprint(self) -> str:
        """Of the file and the choices that the review is of."""
        return hashlib.sha256(f"{self.file.digest}{self._options}".encode()).hexdigest()

    @property
    def follows(self) -> str:
        """The version that it would follow; empty under a new name."""
        return f"{self.replaces.name}/{self.replaces.version}" if self.replaces else ""

    def is_confirmed(self) -> bool:
        """Whether the user asked to store just what they were last shown, and where."""
        is_shown = self.follows in ("", self.form.text("follows"))
        if self.form.text("register") != self.fingerprint or not is_shown:
            return False
        if self.unrelated and not self.form.text("different"):
            self.form.fault("different", "Tick this, or give the table a name of its own.")
            self.form.check()
        return True

    def _table(self, wanted: list[str], read: ReadOptions) -> Table:
        """Faults of rows are left to the review, which tells them with those of the columns."""
        with suppress(InvalidInput):  # The target may have been chosen in another file.
            if wanted:
                return read_table(self.file.content, wanted, read, Faults())
        return read_table(self.file.content, [], read, Faults())

    def _said(self) -> dict[str, Any]:
        uses = {name: row.get("use") for name, row in self.columns.items()}
        uses |= dict.fromkeys(self.roles.values())  # A column's role outranks its row.
        columns = {
            name: said
            for at, (name, row) in enumerate(self.columns.items())
            if uses[name] != "ignore" and (said := self._column(at, row))
        }
        return {
            **self.roles,
            **self.form.given("patient_pattern", "no_patient"),
            "ignore": [name for name, use in uses.items() if use == "ignore"],
            "context": [name for name, use in uses.items() if use == "context"],
            "columns": columns,
            "labels": _label_choices(self.labels),
        }

    def _column(self, at: int, row: dict[str, str]) -> dict[str, Any]:
        def read(field: str, reader: Any = read_number) -> Any:
            return self.form.read(f"{field}.{at}", reader, row.get(field, ""))

        limits = [read("low"), read("high")]
        said = {
            **{field: row.get(field) for field in _AS_TYPED},
            "type": row.get("use") if row.get("use") in ("number", "category") else None,
            "missing_values": read("missing_values", read_codes) or None,
            "not_missing": read("not_missing", read_codes) or None,
            "limits": None if limits == [None, None] else limits,
            "cost": read("cost"),
        }
        return {field: value for field, value in said.items() if value is not None}


def _filled(rows: Rows) -> Rows:
    said = {name: {k: text for k, text in row.items() if text} for name, row in rows.items()}
    return {name: row for name, row in said.items() if row}


def _label_choices(labels: Rows) -> dict[str, Any]:
    return {
        "rename": {label: row["rename"] for label, row in labels.items() if row.get("rename")},
        "exclude": [label for label, row in labels.items() if row.get("treat") == "exclude"],
        "normal": [label for label, row in labels.items() if row.get("treat") == "normal"],
    }


def _label_rows(target: Column) -> dict[str, int]:
    """Rows by label, with "" for the unlabelled; nothing for a column that cannot be a target."""
    if target.distinct > _MOST_LABELS:
        return {}
    cells = zip(target.cells.text, target.present, strict=True)
    counts = target.counts.tolist()
    labels, places = merge_spellings([text if given else "" for text, given in cells], counts)
    rows = dict.fromkeys(labels, 0)
    for place, count in zip(places, counts, strict=True):
        rows[labels[place]] += count
    return rows


def _name_from(filename: str) -> str:
    stem = filename.partition(".")[0].lower()
    return re.sub(r"[^a-z0-9_]+", "-", stem).strip("-")[:64] or "dataset"

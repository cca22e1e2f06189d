"""The upload form: what the file offers to choose from, and the choices as a dataset's options."""

import hashlib
import re
from typing import Any

from concilium.console.form import Form
from concilium.console.typed import read_number
from concilium.errors import InvalidInput
from concilium.services.parsing import parse
from concilium.services.registry.datasets import DatasetDetail
from concilium.tables.checks.review import FileReading
from concilium.tables.columns.spelling import merge_spellings
from concilium.tables.files.formats import convert, gunzip
from concilium.tables.files.reading import read_table
from concilium.tables.files.table import Column
from concilium.tables.schema import DatasetOptions, ReadOptions

_COLUMN_FIELDS = ("use", "missing_values", "unit", "censored", "informative_missing", "low", "high")
_MOST_LABELS = 1000


class Upload:
    """Filled in as far as the file can be read, so that a refusal still has its form around it."""

    def __init__(self, form: Form) -> None:
        file = form.file("file")
        self.content = file.file.read()
        # Browsers rewrite some characters of a file's name, so the page holds a digest of it.
        self.source = hashlib.sha256(str(file.filename).encode()).hexdigest()
        # One file's decimal mark or skipped rows must not carry over to another.
        self.form = form = form if form.text("source") == self.source else Form()
        self.name = form.text("name") or _name_from(str(file.filename))
        self.target = form.text("target")
        self.sheets = form.all("sheets")
        self.columns = form.rows("column", *_COLUMN_FIELDS)
        same_target = form.text("labels_of") == self.target
        self.labels = form.rows("label", "treat", "rename") if same_target else {}
        self.label_rows: dict[str, int] = {}
        self.reading: FileReading | None = None
        self.review: DatasetDetail | None = None
        self.fingerprint = ""

    def read(self) -> DatasetOptions | None:
        """None until a target is chosen."""
        read = self._read_options()
        try:
            table = read_table(self.content, [self.target or "target"], read)
        except InvalidInput as error:
            if error.where.get("option") == "sheet":
                self.sheets = list(convert(gunzip(self.content)[0], "workbook", None))
            raise
        self.reading = table.reading
        self.columns = {name: self.columns.get(name, {}) for name in table.places}
        if self.target not in self.columns:
            self.target, self.labels = "", {}
            return None
        self.label_rows = _label_rows(table.column(self.target))
        self.labels = {label: self.labels.get(label, {}) for label in self.label_rows}
        options = parse(DatasetOptions, self._choices() | {"read": read})
        reviewed = hashlib.sha256(self.content).hexdigest() + options.model_dump_json()
        self.fingerprint = hashlib.sha256(reviewed.encode()).hexdigest()
        return options

    def is_confirmed(self) -> bool:
        """Whether the user asked to store just what they were last shown."""
        return self.form.text("register") == self.fingerprint

    def _read_options(self) -> ReadOptions:
        given = self.form.given("encoding", "decimal", "header_row", "pad_rows")
        given |= {name: raw for name in ("sheet", "delimiter") if (raw := self.form.raw(name))}
        skipped = self.form.text("skip_rows").replace(",", " ").replace(";", " ").split()
        return parse(ReadOptions, given | {"skip_rows": skipped})

    def _choices(self) -> dict[str, Any]:
        columns = {name: row for name, row in self.columns.items() if name != self.target}
        used = {name: row for name, row in columns.items() if row.get("use") != "ignore"}
        return {
            "target": self.target,
            **self.form.given("patient", "patient_pattern"),
            "ignore": [name for name in columns if name not in used],
            "columns": {name: said for name, row in used.items() if (said := _said(name, row))},
            "labels": _label_choices(self.labels),
        }


def _said(name: str, row: dict[str, str]) -> dict[str, Any]:
    said: dict[str, Any] = {field: text for field, text in row.items() if text}
    if "use" in said:
        said["type"] = said.pop("use")
    if "missing_values" in said:
        codes = map(str.strip, said["missing_values"].split(";"))
        said["missing_values"] = list(filter(None, codes))
    limits = [read_number(said.pop(end, ""), f"columns.{name}.limits") for end in ("low", "high")]
    return said if limits == [None, None] else said | {"limits": limits}


def _label_choices(labels: dict[str, dict[str, str]]) -> dict[str, Any]:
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

"""The console's words for options, places, moments and figures."""

import re
from datetime import datetime
from decimal import Decimal

LABELS = {
    "sheet": "Sheet",
    "encoding": "Encoding",
    "delimiter": "Delimiter",
    "decimal": "Decimal mark",
    "header_row": "Header row",
    "skip_rows": "Skip rows",
    "pad_rows": "Pad rows",
    "target": "Target",
    "patient": "Patient",
    "patient_pattern": "Patient pattern",
    "no_patient": "No column tells patients apart",
    "date_order": "Order of dates",
    "not_missing": "Real values",
    "site": "Site",
    "date": "Date",
    "context": "For evaluation only",
    "ignore": "Ignore",
    "type": "Use as",
    "missing_values": "Missing values",
    "informative_missing": "Informative missing",
    "limits": "Lowest and highest allowed",
    "unit": "Unit",
    "censored": "Censored results",
    "case_sensitive": "Letter case matters",
    "test": "Test",
    "cost": "Cost of the test",
    "normal": "A normal class",
    "exclude": "Exclude its rows",
    "rename": "Rename to",
    "prevalence": "Prevalence",
    "validation": "Validation",
    "subgroups": "Groups",
    "scores": "Existing scores",
    "features": "Features",
    "max_tests": "Most tests",
    "force": "Force the export",
}
"""What the forms call the options that the API's messages name."""

# Alone, or at the end of a path such as `columns.CRP.censored`.
_OPTION = re.compile(r"`((?:[^`]*\.)?(\w+))`")


def in_form_words(message: str) -> str:
    """A message of the services, naming each option by the label of its control."""
    return _OPTION.sub(lambda it: f"“{LABELS[it[2]]}”" if it[2] in LABELS else it[0], message)


def model_trail(model: str, version: int | None = None) -> list[tuple[str, str]]:
    """The pages above one about a model, or about one of its versions."""
    trail = [("/", "Models"), (f"/models/{model}", model)]
    return trail + [(f"/models/{model}/versions/{version}", f"Version {version}")] * bool(version)


def dataset_trail(name: str, version: int) -> list[tuple[str, str]]:
    """The pages above one about a dataset."""
    here = (f"/datasets/{name}/versions/{version}", f"{name}, version {version}")
    return [("/datasets", "Datasets"), here]


def moment(at: datetime) -> str:
    """To the minute."""
    return f"{at:%Y-%m-%d %H:%M} UTC"


def figure(value: object, grouping: str = ",") -> str:
    """A number in six significant digits or as a whole, with no exponent. Text stays as it is."""
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if not isinstance(value, int | float):
        return "" if value is None else str(value)
    rounded = Decimal(f"{value:z.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:z.6g}")
    return format(rounded, f"{grouping}f" if abs(rounded.adjusted()) < 15 else "g")

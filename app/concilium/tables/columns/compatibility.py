"""Whether every request that one schema accepts still means the same under another."""

from collections.abc import Iterator

from concilium.tables.cases import accepted_range
from concilium.tables.columns.spelling import fold, listing
from concilium.tables.schema import Feature, Schema


def breaking_changes(old: Schema, new: Schema) -> list[str]:
    """What would break a caller that was written for `old`, in plain sentences."""
    return list(_changes(old, new))


def _changes(old: Schema, new: Schema) -> Iterator[str]:
    if set(old.classes) != set(new.classes):
        yield f"The classes change from {listing(old.classes)} to {listing(new.classes)}."
    elif set(old.normal) != set(new.normal):
        yield "The normal classes change, and with them the meaning of risk."
    before = {feature.name: feature for feature in old.features}
    after = {feature.name: feature for feature in new.features}
    if added := [name for name in after if name not in before]:
        yield f"Requests would have to add {listing(added)}."
    known = {*after, *new.unused}
    if dropped := [name for name in before if name not in known]:
        yield f"Requests that hold {listing(dropped)} would be refused."
    for name in filter(after.__contains__, before):
        yield from (f"'{name}' {change}." for change in _feature_changes(before[name], after[name]))


def _feature_changes(old: Feature, new: Feature) -> Iterator[str]:
    if old.type != new.type:
        yield f"changes from a {old.type} to a {new.type}"
        return
    kept = set(map(fold, new.categories or ()))
    if lost := [category for category in old.categories or () if fold(category) not in kept]:
        yield f"would no longer accept {listing(lost)}"
    (low, high), (new_low, new_high) = accepted_range(old), accepted_range(new)
    if new_low > low or new_high < high:
        yield "has narrower limits"
    if old.unit and new.unit and fold(old.unit) != fold(new.unit):
        yield f"changes its unit from {old.unit} to {new.unit}"
    if not set(old.missing_values or ()) <= set(new.missing_values or ()):
        yield "would take a code for missing as a value"

"""Whether a column holds numbers or categories."""

from collections.abc import Iterator
from dataclasses import replace

from concilium.arrays import Bools
from concilium.errors import InvalidInput
from concilium.tables.columns.cells import WITH_UNIT, Kind
from concilium.tables.columns.spelling import listing
from concilium.tables.faults import Faults
from concilium.tables.files.table import Column
from concilium.tables.schema import FeatureType, Notice

_FEW = 5


def infer_type(column: Column) -> tuple[FeatureType, Notice | None]:
    """A column of numbers stays one in spite of stray text, which is refused when it is read."""
    if column.labels:
        return "category", None
    numeric = column.of_kind(Kind.NUMBER, Kind.PADDED)
    words = column.present & ~numeric
    if column.of_kind(Kind.PADDED).any() and _are_padded_codes(column, words):
        return "category", _as_categories(column, "numbers with leading zeros")
    if not words.any():
        return "number", None
    if _are_quantities(column, words):
        return "number", None
    if not numeric.any():
        return "category", None
    if _are_codes(column, words) or _are_levels(column, numeric, words):
        return "category", _as_categories(column, "both numbers and text")
    return "number", None


def not_numbers(column: Column, texts: Bools) -> Iterator[InvalidInput]:
    """One fault for each kind of text that stands where a number should."""
    option = f"columns.{column.name}"
    causes = [
        (
            column.of_kind(Kind.CENSORED),
            "a result with < or > in a column of numbers",
            'Set `{}` to "limit" or "missing"',
            "censored",
        ),
        (
            column.of_kind(Kind.SIGNED),
            "a number in brackets or with a minus after it",
            'Set `{}` to "number" if such numbers are negative, correct it',
            "type",
        ),
        (
            column.of_kind(Kind.PAIR),
            "two numbers in one cell",
            "Give each a column of its own, name the column in `ignore`",
            "type",
        ),
        (
            column.cells.matching(WITH_UNIT),
            "text after a number",
            "Correct it, name the unit in `{}`",
            "unit",
        ),
        (
            texts,
            "not a finite number, in a column of numbers",
            "Correct it, list it in `{}`",
            "missing_values",
        ),
    ]
    for alike, problem, remedy, field in causes:
        if (texts & alike).any():
            remedy = f'{remedy.format(f"{option}.{field}")}, or set `{option}.type` to "category".'
            yield column.fault(texts & alike, problem, remedy, f"{option}.{field}")
            texts = texts & ~alike


def without_errors(column: Column, faults: Faults) -> Column:
    """A spreadsheet's error is a fault in a column of any type, and no sign of what type it is."""
    if not (errors := column.of_kind(Kind.ERROR)).any():
        return column
    option = f"columns.{column.name}.missing_values"
    names = listing(column.cells.text.filter(errors).sort())
    remedy = f"Mend the formula, or list the error in `{option}`."
    faults.append(column.fault(errors, f"a spreadsheet error, {names}", remedy, option))
    return replace(column, present=column.present & ~errors)


def merged_case(column: Column) -> Iterator[Notice]:
    """Usually a slip of the finger, but the genotypes AA and Aa are two things."""
    texts = column.cells.text.filter(column.present)
    if texts.str.to_lowercase().n_unique() < texts.n_unique():
        yield Notice(
            feature=column.name,
            code="merged_case",
            message=f"'{column.name}' has values that differ only in letter case, read as one "
            f"category. `columns.{column.name}.case_sensitive` keeps them apart.",
        )


def _are_padded_codes(column: Column, words: Bools) -> bool:
    """Raises where a rare leading zero among many numbers leaves that in doubt."""
    padded = column.of_kind(Kind.PADDED)
    if column.distinct <= 4 * _FEW or column.rows_with(padded) >= 0.1 * column.filled:
        return True
    if column.cells.text.filter(column.present).str.len_chars().n_unique() == 1:
        return True
    if words.any():
        return False
    option = f"columns.{column.name}.type"
    problem = "a leading zero, as in a code, in what looks like a column of numbers"
    raise column.fault(padded, problem, f'Set `{option}` to "number" or "category".', option)


def _are_quantities(column: Column, words: Bools) -> bool:
    """Many values such as `45%`, `72 kg` or `3/12`: as categories they would lose their order."""
    if words.sum() <= 3 * _FEW:
        return False
    if column.of_kind(Kind.SIGNED, Kind.PAIR).sum() >= 0.9 * words.sum():
        return True
    units = column.cells.text.filter(words).str.extract(WITH_UNIT)
    return units.null_count() < 0.1 * len(units) and units.drop_nulls().n_unique() <= 2


def _are_codes(column: Column, words: Bools) -> bool:
    """`V57` among diagnoses or `3a` among stages, too often to be slips of the finger."""
    codes = column.of_kind(Kind.CODE)
    return bool(codes.sum() >= max(2, 0.9 * words.sum())) and column.rows_with(codes) >= _FEW


def _are_levels(column: Column, numeric: Bools, words: Bools) -> bool:
    """A few numbers among words or ranges, as in `0`, `1-5`, `>5`."""
    if (column.of_kind(Kind.CENSORED) == words).all():
        return bool(numeric.sum() == 1 and words.sum() > 1)
    rows = column.rows_with(words)
    if rows > column.filled / 2:
        return bool(numeric.sum() <= max(_FEW, words.sum()))
    common = rows >= max(2 * _FEW, column.filled / 10)
    return bool(common and numeric.sum() <= _FEW and words.sum() > 1)


def _as_categories(column: Column, holding: str) -> Notice:
    return Notice(
        feature=column.name,
        code="read_as_categories",
        message=f"'{column.name}' holds {holding}, so its values are read as categories. "
        f"`columns.{column.name}.type` settles it.",
    )

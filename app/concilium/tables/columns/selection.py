"""Which columns become features, and of what type."""

from dataclasses import dataclass, field

from concilium.errors import InvalidInput
from concilium.tables.checks.missing_codes import check_codes
from concilium.tables.checks.review import CONTEXT_ROLES, ColumnReview, Role
from concilium.tables.columns import pressures
from concilium.tables.columns.cells import Kind
from concilium.tables.columns.dates import CALENDAR, holds_calendar_dates
from concilium.tables.columns.features import CodedColumn, code_column
from concilium.tables.columns.left_out import leaving, left_out
from concilium.tables.columns.numerals import (
    Mark,
    as_declared,
    decimal_mark,
    with_negatives,
    writes_negatives_so,
)
from concilium.tables.columns.spelling import listing
from concilium.tables.columns.types import infer_type, merged_case, without_errors
from concilium.tables.faults import Faults
from concilium.tables.files import limits
from concilium.tables.files.table import Column, Table
from concilium.tables.schema import ColumnOptions, Notice, ReadOptions


@dataclass
class Selection:
    """`reviews` covers every column of the file, in its order."""

    features: list[CodedColumn] = field(default_factory=list)
    constants: list[CodedColumn] = field(default_factory=list)
    context: list[CodedColumn] = field(default_factory=list)
    reviews: dict[str, ColumnReview] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)
    decimal: Mark = "."

    def leave_out(self, name: str, why: Notice) -> None:
        """The warning's code becomes the column's reason."""
        self.reviews[name].role, self.reviews[name].reason = "left_out", why.code
        self.notices.append(why)


def select_features(
    table: Table,
    roles: dict[str, Role],
    declared: dict[str, ColumnOptions],
    read: ReadOptions,
    faults: Faults,
) -> Selection:
    """`roles` holds the columns that have another use. A column's faults end only its own turn."""
    selection = Selection()
    typed: list[tuple[Column, ColumnOptions]] = []
    for name in table.places:
        options, role = declared.get(name, ColumnOptions()), roles.get(name, "feature")
        column = _read(table, name, options)
        selection.reviews[name] = ColumnReview(
            name=name,
            role=role,
            missing=len(column.index) - column.filled,
            distinct=column.distinct,
        )
        if role == "left_out":
            names = listing(pressures.halves(name))
            message = f"'{name}' holds blood pressures, and is read as two features: {names}."
            selection.leave_out(name, Notice(feature=name, code="pressure", message=message))
        elif role == "feature" and _is_kept(column, options, table, selection):
            with faults.noting():
                typed.append(_typed(table, column, options, selection, faults))
        elif role in CONTEXT_ROLES:
            with faults.noting():
                options = _as_context(column, role, options)
                typed.append(_typed(table, column, options, selection, faults))
    categories = sum(column.distinct for column, options in typed if options.type == "category")
    limits.check_limit(categories, limits.MAX_CATEGORIES_IN_ALL, "categories in all")
    numbers = [c for c, options in typed if options.type == "number" and options.unit != CALENDAR]
    selection.decimal = read.decimal or ","  # While it is in doubt, this one takes every number.
    with faults.noting():
        selection.decimal = read.decimal or decimal_mark(numbers, table.reading.delimiter)
    read = read.model_copy(update={"decimal": selection.decimal})
    for column, options in typed:
        with faults.noting():
            _add(selection, column, options, code_column(column, options, read, faults))
    return selection


def _read(table: Table, name: str, options: ColumnOptions) -> Column:
    """A column as its options say. One that is declared a number keeps its codes, not labels."""
    return as_declared(table.column(name, False if options.type == "number" else None), options)


def _is_kept(column: Column, options: ColumnOptions, table: Table, selection: Selection) -> bool:
    if options.type or options.limits or options.censored:
        return True
    nameless = column.name in table.headings.unnamed
    if why := leaving(column, "unnamed", "has no header") if nameless else left_out(column):
        selection.leave_out(column.name, why)
    return not why


def _as_context(column: Column, role: Role, options: ColumnOptions) -> ColumnOptions:
    """A site is a category and a date a number, whatever they look like."""
    if not column.filled:
        message = f"`{role}` names '{column.name}', which is empty."
        raise InvalidInput(message, column=column.name, option=role)
    if role == "site":
        return options.model_copy(update={"type": "category"})
    why = None if options.type else left_out(column)
    if role == "date" or (why and why.code == "date"):
        unit = CALENDAR if holds_calendar_dates(column) else options.unit
        return options.model_copy(update={"type": "number", "unit": unit})
    if why:  # Its categories would go into the schema, and so into every export of a model.
        raise InvalidInput(
            f"`context` names '{column.name}', which looks like an identifier or free text. Name "
            f"it in `ignore`, or set `columns.{column.name}.type` to keep it all the same.",
            column=column.name,
            option="context",
        )
    return options


def _typed(
    table: Table, column: Column, options: ColumnOptions, selection: Selection, faults: Faults
) -> tuple[Column, ColumnOptions]:
    """The column ready to be coded, and its options with their `type` filled in."""
    column = without_errors(column, faults)
    kind = options.type or ("number" if options.limits or options.censored else None)
    signed = column.of_kind(Kind.SIGNED).any()
    if signed and (options.type == "number" or (not options.type and writes_negatives_so(column))):
        column = with_negatives(column)
        message = f"In '{column.name}', a number in brackets or with a minus after it is negative."
        selection.notices.append(Notice(feature=column.name, code="negatives", message=message))
    if not kind:
        kind, notice = infer_type(column)
        selection.notices += [notice] if notice else []
    options = options.model_copy(update={"type": kind})
    if kind == "category" and options.unit:  # `5 mg` keeps its unit as a category
        column = _read(table, column.name, options)
    return column, options


def _add(selection: Selection, column: Column, options: ColumnOptions, coded: CodedColumn) -> None:
    review, feature = selection.reviews[column.name], coded.feature
    review.type, review.distinct = feature.type, len(coded.levels)
    if feature.categories and not feature.case_sensitive:
        selection.notices += merged_case(column)
    if review.role != "date" and feature.unit != CALENDAR:
        selection.notices += check_codes(column, coded, options)
    ticked = review.distinct and feature.missing and feature.informative_missing
    if review.role in CONTEXT_ROLES:
        selection.context.append(coded)
    elif review.distinct > 1 or ticked:
        selection.features.append(coded)
    else:
        selection.constants.append(coded)
        selection.leave_out(column.name, _uninformative(column, coded))


def _uninformative(column: Column, coded: CodedColumn) -> Notice:
    advice = "It can tell a model nothing."
    if not len(coded.levels):
        return leaving(column, "empty", "is empty", advice)
    if column.distinct > 1 and any(merged_case(column)):
        advice = f"`columns.{column.name}.case_sensitive` keeps it."
        return leaving(column, "constant", "is constant but for letter case", advice)
    if not coded.feature.missing:
        return leaving(column, "constant", "is constant", advice)
    advice = f'If an empty cell means "no", set `columns.{column.name}.informative_missing`.'
    return leaving(column, "constant", "is constant where it has a value", advice)

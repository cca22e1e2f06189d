"""Which columns become features, and of what type."""

from dataclasses import dataclass, field

from concilium.errors import InvalidInput
from concilium.tables.checks.review import CONTEXT_ROLES, ColumnReview, Role
from concilium.tables.columns.dates import CALENDAR
from concilium.tables.columns.features import CodedColumn, code_column
from concilium.tables.columns.left_out import leaving, left_out
from concilium.tables.columns.numerals import Mark, as_declared, decimal_mark
from concilium.tables.columns.types import infer_type, merged_case
from concilium.tables.files import limits
from concilium.tables.files.table import Column, Table
from concilium.tables.schema import ColumnOptions, FeatureType, Notice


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
        self.reviews[name].role, self.reviews[name].reason = "left_out", why.code
        self.notices.append(why)


def select_features(
    table: Table, roles: dict[str, Role], declared: dict[str, ColumnOptions], mark: Mark | None
) -> Selection:
    """`roles` holds the columns that the user gave another use."""
    selection = Selection()
    typed: list[tuple[Column, FeatureType, ColumnOptions]] = []
    for name in table.places:
        options = declared.get(name, ColumnOptions())
        column = as_declared(table.column(name), options)
        missing, role = len(column.index) - column.filled, roles.get(name, "feature")
        selection.reviews[name] = ColumnReview(
            name=name, role=role, missing=missing, distinct=column.distinct
        )
        if role in CONTEXT_ROLES:
            options = _context_options(column, role, options)
            typed.append((column, options.type or infer_type(column)[0], options))
        elif role == "feature" and (kind := _type_of(column, options, table, selection)):
            if kind == "category" and options.unit:  # `5 mg` keeps its unit as a category
                column = as_declared(table.column(name), options.model_copy(update={"type": kind}))
            typed.append((column, kind, options))
    numbers = [column for column, kind, _ in typed if kind == "number"]
    selection.decimal = mark or decimal_mark(numbers, table.reading.delimiter)
    categories = sum(column.distinct for column, kind, _ in typed if kind == "category")
    limits.check_limit(categories, limits.MAX_CATEGORIES_IN_ALL, "categories in all")
    for column, kind, options in typed:
        _add(selection, column, code_column(column, kind, options, selection.decimal))
    return selection


def _type_of(
    column: Column, options: ColumnOptions, table: Table, selection: Selection
) -> FeatureType | None:
    """None for a column that is left out."""
    if options.type:
        return options.type
    if options.limits or options.censored:
        return "number"
    nameless = column.name in table.unnamed
    if why := leaving(column, "unnamed", "has no header") if nameless else left_out(column):
        selection.leave_out(column.name, why)
        return None
    kind, notice = infer_type(column)
    selection.notices += [notice] if notice else []
    return kind


def _context_options(column: Column, role: Role, options: ColumnOptions) -> ColumnOptions:
    if not column.filled:
        raise InvalidInput(
            f"`{role}` names '{column.name}', which is empty.", column=column.name, option=role
        )
    if role == "site":
        return options.model_copy(update={"type": "category"})
    if role == "date" and not column.cells.numeric[column.present].all():
        return options.model_copy(update={"type": "number", "unit": CALENDAR})
    return options.model_copy(update={"type": "number"}) if role == "date" else options


def _add(selection: Selection, column: Column, coded: CodedColumn) -> None:
    review, feature = selection.reviews[column.name], coded.feature
    review.type, review.distinct = feature.type, len(coded.levels)
    if feature.categories and not feature.case_sensitive:
        selection.notices += merged_case(column)
    if review.role in CONTEXT_ROLES:
        selection.context.append(coded)
        return
    if review.distinct > 1 or (review.distinct and feature.missing and feature.informative_missing):
        selection.features.append(coded)
        return
    selection.constants.append(coded)
    advice = "It can tell a model nothing."
    if not review.distinct:
        why = leaving(column, "empty", "is empty", advice)
    elif feature.missing:
        advice = f'If an empty cell means "no", set `columns.{column.name}.informative_missing`.'
        why = leaving(column, "constant", "is constant where it has a value", advice)
    else:
        why = leaving(column, "constant", "is constant", advice)
    selection.leave_out(column.name, why)

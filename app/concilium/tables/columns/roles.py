"""The options that name columns, checked and put under the table's own names."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from concilium.errors import InvalidInput
from concilium.tables.checks.review import Role
from concilium.tables.columns import pressures
from concilium.tables.columns.cells import Kind
from concilium.tables.columns.spelling import fold, listing, match_names, name_key, tidy
from concilium.tables.faults import Faults
from concilium.tables.files.table import Table
from concilium.tables.schema import ColumnOptions, DatasetOptions

_NO_CONTRADICTION = {("patient", "ignored"), ("site", "context"), ("date", "context")}


class Assigned(NamedTuple):
    """`table` has gained the halves of its pressures, whose own role is `left_out`."""

    table: Table
    roles: dict[str, Role]
    declared: dict[str, ColumnOptions]

    def holder(self, role: Role) -> str | None:
        """The column that has this role."""
        return next((name for name, own in self.roles.items() if own == role), None)


def assign(table: Table, options: DatasetOptions) -> Assigned:
    """Refuses, all at once, the options that name no column or contradict each other."""
    table, split = _split_pressures(table, options)
    faults = Faults()
    roles: dict[str, Role] = dict.fromkeys(split, "left_out")
    if options.patient_pattern and not options.patient:
        faults.append(InvalidInput("`patient_pattern` needs a `patient` column.", option="patient"))
    if options.no_patient and options.patient:
        faults.append(InvalidInput("Set `patient` or `no_patient`, not both.", option="patient"))
    for role, option, names in _asked(table, options):
        with faults.noting():
            for name in table.find(names, option):
                first = roles.setdefault(name, role)
                if first != role and (first, role) not in _NO_CONTRADICTION:
                    message = f"`{option}` names the {first}, '{name}'."
                    raise InvalidInput(message, column=name, option=option)
    declared: dict[str, ColumnOptions] = {}
    with faults.noting():
        names = table.find(list(options.columns), "columns")
        declared = dict(zip(names, options.columns.values(), strict=True))
        for name in split:
            whole = declared.pop(name, ColumnOptions())
            shared = {"type": "number", "test": whole.test or name}
            for half in pressures.halves(name):
                own = declared.get(half, ColumnOptions()).model_dump(exclude_defaults=True)
                declared[half] = whole.model_copy(update=shared | own)
        declared = _with_shared_tests(declared)
    faults.refuse()
    return Assigned(table, roles, declared)


def _asked(table: Table, options: DatasetOptions) -> list[tuple[Role, str, Sequence[str]]]:
    """Each role, the option that gives it, and the names in that option."""
    repeated = table.headings.repeated
    headings = match_names(options.ignore, repeated)
    ignored = [each for n in options.ignore for each in repeated.get(headings.get(n, ""), [n])]
    return [
        ("target", "target", [options.target]),
        ("patient", "patient", [options.patient] if options.patient else []),
        ("site", "site", [options.site] if options.site else []),
        ("date", "date", [options.date] if options.date else []),
        ("context", "context", options.context),
        ("ignored", "ignore", ignored),
    ]


def _split_pressures(table: Table, options: DatasetOptions) -> tuple[Table, list[str]]:
    """A column that was given a role or declared a category stays whole."""
    given = [name for _, _, names in _asked(table, options) for name in names]
    given += [name for name, own in options.columns.items() if own.type == "category"]
    whole = {*match_names(given, table.places).values(), *table.headings.unnamed}
    said = {
        own: options.columns[n] for n, own in match_names(options.columns, table.places).items()
    }
    taken, split = set(map(name_key, table.places)), {}
    for name, at in table.places.items():
        if name in whole or not (table.cells[at].kind[table.index[at]] == Kind.PAIR).any():
            continue
        column = table.column(name).without(said.get(name, ColumnOptions()).missing_values)
        halves = pressures.halves(name)
        if taken.isdisjoint(map(name_key, halves)) and pressures.holds_pressures(column):
            split[name] = [pressures.half(column, half) for half in halves]
    return table.with_columns(split) if split else table, list(split)


def _with_shared_tests(declared: dict[str, ColumnOptions]) -> dict[str, ColumnOptions]:
    """The features of one test spell it alike and have its cost, which one of them may state."""
    tests: dict[str, list[str]] = defaultdict(list)
    for name, options in declared.items():
        tests[fold(options.test or "") or name].append(name)
    shared = dict(declared)
    for names in tests.values():
        test = next(filter(None, (tidy(declared[name].test or "") for name in names)), None)
        costs = {declared[name].cost for name in names} - {None}
        if len(costs) > 1:
            raise InvalidInput(
                f"{listing(names)} are one test, with different costs. `cost` is that of the "
                "whole test: give it once, or the same for each.",
                column=names[-1],
                option=f"columns.{names[-1]}.cost",
            )
        agreed = {"test": test, "cost": next(iter(costs), None)}
        shared |= {name: declared[name].model_copy(update=agreed) for name in names}
    return shared

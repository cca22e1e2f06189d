"""From an uploaded file to a dataset and its review."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from concilium.errors import InvalidInput
from concilium.tables.checks.columns import check_column, check_leaks
from concilium.tables.checks.review import Review, Role
from concilium.tables.checks.rows import check_rows
from concilium.tables.checks.separation import auroc_alone, deal_folds
from concilium.tables.columns.features import matrix
from concilium.tables.columns.labels import read_target
from concilium.tables.columns.patients import read_patients
from concilium.tables.columns.selection import Selection, select_features
from concilium.tables.columns.spelling import fold, listing, tidy
from concilium.tables.dataset import Constants, Dataset
from concilium.tables.files.reading import read_table
from concilium.tables.files.table import Table
from concilium.tables.schema import ColumnOptions, DatasetOptions, Notice, Schema

_OF_ONE_KIND = 6
_NO_CONTRADICTION = {("patient", "ignored"), ("site", "context"), ("date", "context")}


class Prepared(NamedTuple):
    dataset: Dataset
    review: Review


def prepare_dataset(content: bytes, options: DatasetOptions) -> Prepared:
    """Stores nothing, so it is the dry run too."""
    table = read_table(content, [options.target], options.read)
    roles = _roles(table, options)
    named = {role: name for name, role in roles.items()}
    target_name, patient = named["target"], named.get("patient")
    names = table.find(list(options.columns), "columns")
    declared = _with_shared_tests(dict(zip(names, options.columns.values(), strict=True)))
    unlabelled = declared.get(target_name, ColumnOptions()).missing_values
    target = read_target(table.column(target_name).without(unlabelled), options.labels)
    table = table.keep(target.kept)
    patients = read_patients(table.column(patient), options.patient_pattern) if patient else None
    selection = select_features(table, roles, declared, options.read.decimal)
    _check_any_feature(selection)
    schema = Schema(
        target=target_name,
        classes=target.classes,
        normal=target.normal,
        features=[column.feature for column in selection.features],
        patient=patient,
        patient_pattern=options.patient_pattern,
        site=named.get("site"),
        date=named.get("date"),
        context=[column.feature for column in selection.context],
        unused=[c.name for c in selection.reviews.values() if c.role not in ("feature", "target")],
    )
    rows = len(target.y)
    constants = Constants(
        [c.feature for c in selection.constants], matrix(selection.constants, rows)
    )
    X, context = matrix(selection.features, rows), matrix(selection.context, rows)
    dataset = Dataset(schema, X, target.y, patients, constants, context)
    notices = [*table.notices, *target.notices, *_checks(dataset, selection), *selection.notices]
    table.reading.decimal = selection.decimal
    columns = list(selection.reviews.values())
    return Prepared(dataset, Review(warnings=_brief(notices), read=table.reading, columns=columns))


def load_dataset(path: str | os.PathLike[str], target: str = "target", **options: Any) -> Dataset:
    """For notebooks and benchmarks; `options` are the fields of `DatasetOptions`."""
    return prepare_dataset(
        Path(path).read_bytes(), DatasetOptions(target=target, **options)
    ).dataset


def _roles(table: Table, options: DatasetOptions) -> dict[str, Role]:
    """Every column that an option gives a use, by the file's own name for it."""
    if options.patient_pattern and not options.patient:
        raise InvalidInput("`patient_pattern` needs a `patient` column.", option="patient")
    asked: list[tuple[Role, str, Sequence[str | None]]] = [
        ("target", "target", [options.target]),
        ("patient", "patient", [options.patient]),
        ("site", "site", [options.site]),
        ("date", "date", [options.date]),
        ("context", "context", options.context),
        ("ignored", "ignore", options.ignore),
    ]
    roles: dict[str, Role] = {}
    for role, option, names in asked:
        for name in table.find([name for name in names if name], option):
            first = roles.setdefault(name, role)
            if first != role and (first, role) not in _NO_CONTRADICTION:
                raise InvalidInput(
                    f"`{option}` names the {first}, '{name}'.", column=name, option=option
                )
    return roles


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


def _check_any_feature(selection: Selection) -> None:
    if not selection.features:
        others = [f"{c.name}: {c.reason or c.role}" for c in selection.reviews.values()]
        raise InvalidInput(f"The file has no usable feature. Its columns are {listing(others)}.")


def _checks(dataset: Dataset, selection: Selection) -> Iterator[Notice]:
    """Also notes each feature's AUROC in its review."""
    folds, aurocs = deal_folds(dataset.y), {}
    for column in selection.features:
        name, auroc = column.feature.name, auroc_alone(column, dataset.y, folds)
        if auroc is not None:
            selection.reviews[name].auroc = round(auroc, 4)
            if column.feature.missing <= len(dataset.y) / 2:
                aurocs[name] = auroc
    yield from check_leaks(aurocs)
    yield from check_rows(dataset)
    for column in selection.features:
        yield from check_column(column, dataset.y, dataset.schema.classes)


def _brief(notices: list[Notice]) -> list[Notice]:
    """Past a few warnings of one kind, one more names the remaining columns."""
    by_code = defaultdict(list)
    for notice in notices:
        by_code[notice.code].append(notice)
    for code, alike in by_code.items():
        if len(alike) > _OF_ONE_KIND:
            names = ", ".join(f"'{notice.feature}'" for notice in alike[_OF_ONE_KIND - 1 :])
            message = f"The same warning ({code.replace('_', ' ')}) holds for {names}."
            alike[_OF_ONE_KIND - 1 :] = [Notice(code=code, message=message)]
    return [notice for alike in by_code.values() for notice in alike]

"""From an uploaded file to a dataset and its review."""

import os
from collections import defaultdict
from collections.abc import Iterator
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
from concilium.tables.columns.spelling import listing
from concilium.tables.dataset import Constants, Dataset
from concilium.tables.files.reading import read_table
from concilium.tables.files.table import Table
from concilium.tables.schema import ColumnOptions, DatasetOptions, Notice, Schema

_OF_ONE_KIND = 6


class Prepared(NamedTuple):
    dataset: Dataset
    review: Review


def prepare_dataset(content: bytes, options: DatasetOptions) -> Prepared:
    """Stores nothing, so it is the dry run too."""
    table = read_table(content, [options.target], options.read)
    target_name, patient, roles = _roles(table, options)
    names = table.find(list(options.columns), "columns")
    declared = dict(zip(names, options.columns.values(), strict=True))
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
        unused=[c.name for c in selection.reviews.values() if c.role not in ("feature", "target")],
    )
    rows = len(target.y)
    constants = Constants(
        [c.feature for c in selection.constants], matrix(selection.constants, rows)
    )
    dataset = Dataset(schema, matrix(selection.features, rows), target.y, patients, constants)
    notices = [*table.notices, *target.notices, *_checks(dataset, selection), *selection.notices]
    table.reading.decimal = selection.decimal
    columns = list(selection.reviews.values())
    return Prepared(dataset, Review(warnings=_brief(notices), read=table.reading, columns=columns))


def load_dataset(path: str | os.PathLike[str], target: str = "target", **options: Any) -> Dataset:
    """For notebooks and benchmarks; `options` are the fields of `DatasetOptions`."""
    return prepare_dataset(
        Path(path).read_bytes(), DatasetOptions(target=target, **options)
    ).dataset


def _roles(table: Table, options: DatasetOptions) -> tuple[str, str | None, dict[str, Role]]:
    """The file's names for the target and the patient, and every column that has a role."""
    [target] = table.find([options.target], "target")
    patient = table.find([options.patient], "patient")[0] if options.patient else None
    roles: dict[str, Role] = dict.fromkeys(table.find(options.ignore, "ignore"), "ignored")
    if patient:
        roles[patient] = "patient"
    elif options.patient_pattern:
        raise InvalidInput("`patient_pattern` needs a `patient` column.", option="patient")
    if target in roles:
        option = "patient" if target == patient else "ignore"
        raise InvalidInput(
            f"`{option}` names the target, '{target}'.", column=target, option=option
        )
    return target, patient, roles | {target: "target"}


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

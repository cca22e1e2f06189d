"""From an uploaded file, or a data frame, to a dataset and its review."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from concilium.errors import InvalidInput
from concilium.tables.checks.columns import check_column, check_leaks
from concilium.tables.checks.context import likely_context, likely_use
from concilium.tables.checks.missing_codes import codes_not_found
from concilium.tables.checks.review import ColumnReview, Review, warn_of
from concilium.tables.checks.rows import check_rows
from concilium.tables.checks.separation import auroc_alone, deal_folds
from concilium.tables.columns.features import CodedColumn, matrix
from concilium.tables.columns.labels import Target, read_target
from concilium.tables.columns.patients import find_patient, read_patients
from concilium.tables.columns.roles import Assigned, assign
from concilium.tables.columns.selection import Selection, select_features
from concilium.tables.columns.spelling import listing
from concilium.tables.columns.types import without_errors
from concilium.tables.dataset import Constants, Dataset
from concilium.tables.faults import Faults
from concilium.tables.files.frames import is_frame, read_frame
from concilium.tables.files.reading import read_table
from concilium.tables.files.table import Column
from concilium.tables.schema import ColumnOptions, DatasetOptions, Notice, Schema

_OF_ONE_KIND = 6
# The warnings that `_checks` gives, which follow from the rows alone.
_OF_THE_ROWS = {
    *("leak", "possible_leak", "missing_with_label", "numeric_codes", "many_categories"),
    *("duplicate_rows", "conflicting_labels", "coarse_features", "rare_class", "few_events"),
}


class Prepared(NamedTuple):
    """A table that is ready to be stored or trained on."""

    dataset: Dataset
    review: Review


def prepare_dataset(content: Any, options: DatasetOptions) -> Prepared:
    """From a file's bytes or a data frame. Stores nothing, so it is the dry run too."""
    faults = Faults()
    with faults.noting():
        if is_frame(content):
            table = read_frame(content)
        else:
            table = read_table(content, [options.target], options.read, faults)
        prepared = _prepare(assign(table, options), options, faults)
    faults.refuse()
    assert prepared
    return prepared


def load_dataset(
    source: str | os.PathLike[str] | Any, target: str = "target", **options: Any
) -> Dataset:
    """The dataset in a file, or in a pandas or Polars frame.

    `options` are the fields of `DatasetOptions`. The review's warnings are raised as `DataWarning`.
    """
    content = source if is_frame(source) else Path(source).read_bytes()
    dataset, review = prepare_dataset(content, DatasetOptions(target=target, **options))
    warn_of(review.warnings)
    return dataset


def review_again(dataset: Dataset, review: Review) -> Review:
    """The review of a dataset whose rows have changed; what it says of the file stays."""
    reviews = {column.name: column.model_copy() for column in review.columns}
    features = list(map(CodedColumn.of, dataset.schema.features, dataset.X.T))
    for column in [*features, *map(CodedColumn.of, dataset.schema.context, dataset.context.T)]:
        own = reviews[column.feature.name]
        own.missing, own.distinct = int((column.places < 0).sum()), len(column.levels)
    kept = [notice for notice in review.warnings if notice.code not in _OF_THE_ROWS]
    warnings = [*_brief(list(_checks(dataset, features, reviews))), *kept]
    return review.model_copy(update={"warnings": warnings, "columns": list(reviews.values())})


def _prepare(assigned: Assigned, options: DatasetOptions, faults: Faults) -> Prepared | None:
    """None if there are faults. Each step goes on past those before it, to find them all."""
    labels = _declared(assigned, str(assigned.holder("target")), faults)
    target, patient, patients = None, None, None
    with faults.noting():
        target = read_target(labels, options.labels)
    # A row of units or totals has no label, and is not blamed again in every column.
    kept = target.kept if target else labels.present[labels.index]
    if not kept.any():
        return None
    table, roles, declared = assigned = assigned._replace(table=assigned.table.keep(kept))
    selection = select_features(table, roles, declared, options.read, faults)
    with faults.noting():
        patient, patients = _patients(assigned, options, selection, faults)
    if faults or not target:
        return None
    schema = _schema(assigned, options, target, selection, patient)
    dataset = _dataset(schema, target, selection, patients)
    notices = [
        *table.notices,
        *table.headings.notices(),
        *target.notices,
        *_checks(dataset, selection.features, selection.reviews),
        *_likely_context(selection, schema),
        *selection.notices,
        *codes_not_found(table, options),
    ]
    table.reading.decimal = selection.decimal
    columns = list(selection.reviews.values())
    return Prepared(dataset, Review(warnings=_brief(notices), read=table.reading, columns=columns))


def _declared(assigned: Assigned, name: str, faults: Faults) -> Column:
    """The target or the patient: text, for which only the words for a gap can be declared."""
    options = assigned.declared.get(name, ColumnOptions())
    column = assigned.table.column(name).keeping(options.not_missing)
    column = column.without(options.missing_values)
    without_errors(column, faults)  # For the fault alone: as gaps, they would be blamed twice.
    return column


def _patients(
    assigned: Assigned, options: DatasetOptions, selection: Selection, faults: Faults
) -> tuple[str | None, NDArray[Any] | None]:
    """The patient column, named or found, and each row's patient."""
    if name := assigned.holder("patient"):
        return name, read_patients(_declared(assigned, name, faults), options.patient_pattern)
    if options.no_patient:
        return None, None
    reviews, site = selection.reviews, assigned.holder("site")
    ignored = [name for name, column in reviews.items() if column.role == "ignored"]
    names = [n for n, column in reviews.items() if n in ignored or column.reason == "identifier"]
    columns = [_declared(assigned, name, Faults()) for name in names]
    found = find_patient(columns, ignored, assigned.table.column(site) if site else None)
    if not found:
        return None, None
    _declared(assigned, found.name, faults)
    reviews[found.name].role, reviews[found.name].reason = "patient", None
    others = [notice for notice in selection.notices if notice.feature != found.name]
    selection.notices = [found.notice(), *others]
    return found.name, found.ids


def _schema(
    assigned: Assigned,
    options: DatasetOptions,
    target: Target,
    selection: Selection,
    patient: str | None,
) -> Schema:
    if not selection.features:
        others = [f"{c.name}: {c.reason or c.role}" for c in selection.reviews.values()]
        raise InvalidInput(f"The file has no usable feature. Its columns are {listing(others)}.")
    return Schema(
        target=assigned.holder("target"),
        classes=target.classes,
        normal=target.normal,
        features=[column.feature for column in selection.features],
        patient=patient,
        patient_pattern=options.patient_pattern,
        site=assigned.holder("site"),
        date=assigned.holder("date"),
        context=[column.feature for column in selection.context],
        unused=[c.name for c in selection.reviews.values() if c.role not in ("feature", "target")],
    )


def _dataset(
    schema: Schema, target: Target, selection: Selection, patients: NDArray[Any] | None
) -> Dataset:
    X, constant, context = (
        matrix(columns, len(target.y))
        for columns in (selection.features, selection.constants, selection.context)
    )
    constants = Constants([column.feature for column in selection.constants], constant)
    return Dataset(schema, X, target.y, patients, constants, context)


def _checks(
    dataset: Dataset, features: Sequence[CodedColumn], reviews: dict[str, ColumnReview]
) -> Iterator[Notice]:
    """Also notes each feature's AUROC in its review."""
    folds, aurocs = deal_folds(dataset.y), {}
    for column in features:
        name, auroc = column.feature.name, auroc_alone(column, dataset.y, folds)
        if auroc is not None:
            reviews[name].auroc, aurocs[name] = round(auroc, 4), auroc
    sparse = {c.feature.name for c in features if c.feature.missing > len(dataset.y) / 2}
    yield from check_leaks(aurocs, sparse)
    yield from check_rows(dataset)
    for column in features:
        yield from check_column(column, dataset.y, dataset.schema.classes)


def _likely_context(selection: Selection, schema: Schema) -> Iterator[Notice]:
    """Also notes the likely use in each column's review."""
    for review in selection.reviews.values():
        if review.reason == "date" and not schema.date:
            review.likely = "date"
    for column in selection.features:
        if (use := likely_use(column)) and not (use == "date" and schema.date):
            selection.reviews[column.feature.name].likely = use
            yield likely_context(column.feature.name, use)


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

"""One table's columns in the coding of another table's model, for external validation."""

from collections.abc import Iterator, Sequence

import numpy as np

from concilium.arrays import Floats, Ints
from concilium.errors import InvalidInput
from concilium.tables.cases import category_codes, code_key, usual_range
from concilium.tables.columns.spelling import TRUTHS, counted, fold, listing, match_names
from concilium.tables.schema import Feature, Notice, Schema


def why_unusable(own: Schema, wanted: Schema) -> str | None:
    """Why a dataset is sure to be refused for another's model, by their schemas alone."""
    # A constant column is listed as unused, and is still aligned.
    unused = [Feature(name=name, type="number") for name in own.unused]
    try:
        _counterparts([*unused, *own.features, *own.context], wanted.features)
        align_classes(np.arange(len(own.classes)), own.classes, wanted.classes)
    except InvalidInput as refusal:
        return refusal.message
    return None


def align_features(
    columns: Sequence[tuple[Feature, Floats]], wanted: Sequence[Feature]
) -> tuple[Floats, list[Notice]]:
    """The columns as the model codes them, and warnings of how they differ from its own."""
    values = {feature.name: column for feature, column in columns}
    aligned, notices = [], list[Notice]()
    for own, feature in _counterparts([feature for feature, _ in columns], wanted):
        recoded, unseen = _recode(values[own.name], own, feature)
        aligned.append(recoded)
        notices += _differences(recoded, unseen, feature)
    return np.column_stack(aligned), notices


def unmatched_patients(own: Schema, wanted: Schema) -> list[Notice]:
    """A warning, if the table has the model's patient column and did not keep its ids."""
    if own.patient or not wanted.patient or not match_names([wanted.patient], own.unused):
        return []
    message = (
        f"'{wanted.patient}' is not this dataset's `patient`, so patients that the model was "
        "trained on cannot be left out. If the ids are of one system, register it again with it."
    )
    return [Notice(feature=wanted.patient, code="patients_not_matched", message=message)]


def align_context(
    columns: Sequence[tuple[Feature, Floats]], own: Schema, wanted: Schema
) -> tuple[Schema, Floats]:
    """The model's schema with the table's context: first what the model names, then the rest.

    Each column keeps the table's own coding, since another hospital has other sites.
    """
    by_name = {feature.name: (feature, values) for feature, values in columns}
    names = match_names((feature.name for feature in wanted.context), by_name)
    renamed: dict[str | None, str] = {own_name: name for name, own_name in names.items()}
    unknown = np.full(len(columns[0][1]), np.nan)
    found = [by_name[names[f.name]] if f.name in names else (f, unknown) for f in wanted.context]
    found += [by_name[f.name] for f in own.context if f.name not in renamed]
    described = {
        "context": [f.model_copy(update={"name": renamed.get(f.name, f.name)}) for f, _ in found],
        "site": renamed.get(own.site, own.site),
        "date": renamed.get(own.date, own.date),
    }
    return wanted.model_copy(update=described), np.array([values for _, values in found]).T


def align_classes(y: Ints, own: Sequence[str], wanted: Sequence[str]) -> Ints:
    """The labels as the model numbers them."""
    codes = {fold(label): code for code, label in enumerate(wanted)}
    unknown = [own[code] for code in np.unique(y) if fold(own[code]) not in codes]
    if unknown:
        raise InvalidInput(
            f"The model does not know the classes {listing(unknown)}; it has {listing(wanted)}. "
            "Register the file again with `labels.rename` or `labels.exclude`.",
            option="labels",
        )
    return np.array([codes.get(fold(label), -1) for label in own], dtype=np.int64)[y]


def _counterparts(
    own: Sequence[Feature], wanted: Sequence[Feature]
) -> list[tuple[Feature, Feature]]:
    by_name = {feature.name: feature for feature in own}
    names = match_names((feature.name for feature in wanted), by_name)
    if absent := [feature.name for feature in wanted if feature.name not in names]:
        raise InvalidInput(
            f"The dataset lacks the model's features {listing(absent)}. If a column was left "
            "out, register the file again with its `type` in `columns`.",
            column=absent[0],
        )
    pairs = [(by_name[names[feature.name]], feature) for feature in wanted]
    for pair in pairs:
        _check_comparable(*pair)
    return pairs


def _check_comparable(own: Feature, wanted: Feature) -> None:
    truths = wanted.binary and TRUTHS.keys() >= set(map(fold, own.categories or ()))
    if wanted.type == "number" and own.categories and not truths:
        option, problem = "type", "categories in the dataset and numbers in the model"
    elif own.unit and wanted.unit and fold(own.unit) != fold(wanted.unit):
        option, problem = "unit", f"{own.unit} in the dataset and {wanted.unit} in the model"
    else:
        return
    raise InvalidInput(
        f"'{own.name}' is in {problem}.", column=own.name, option=f"columns.{own.name}.{option}"
    )


def _recode(values: Floats, own: Feature, wanted: Feature) -> tuple[Floats, int]:
    """The values as the model codes them, and how many were categories that it never saw."""
    if wanted.categories is None and own.categories:
        truths = np.array([*(TRUTHS[fold(name)] for name in own.categories), np.nan])
        return truths[np.nan_to_num(values, nan=-1).astype(np.int64)], 0
    if wanted.categories is None and not wanted.missing_values:
        return values, 0
    known = ~np.isnan(values)
    levels, places = np.unique(values[known], return_inverse=True)
    names = [own.categories[int(v)] if own.categories else v for v in levels.tolist()]
    blanks = set(map(fold, wanted.missing_values or ()))
    blank = np.array([code_key(name) in blanks for name in names], dtype=bool)
    if wanted.categories is not None:
        codes = category_codes(wanted)
        keys = [code_key(name, bool(wanted.case_sensitive)) for name in names]
        levels = np.array([codes.get(key, np.nan) for key in keys], dtype=float)
    recoded = values.copy()
    recoded[known] = np.where(blank, np.nan, levels)[places]
    return recoded, int((np.isnan(levels) & ~blank)[places].sum())


def _differences(values: Floats, unseen: int, feature: Feature) -> Iterator[Notice]:
    name = feature.name
    low, high = usual_range(feature)
    if unseen:
        message = f"'{name}' has a category new to the model in {counted(unseen, 'row')}"
        yield Notice(feature=name, code="unseen_category", message=f"{message}, read as missing.")
    elif np.isnan(values).all():
        yield Notice(feature=name, code="empty", message=f"'{name}' has no value in any row.")
    far = int(((values < low) | (values > high)).sum())
    # A few values of any population lie outside the usual range.
    if far >= 3 and far > 0.02 * (~np.isnan(values)).sum():
        message = f"'{name}' is far outside the training range in {counted(far, 'row')}"
        yield Notice(feature=name, code="out_of_range", message=f"{message}. Check its unit.")

"""A registered table as arrays, and its stored form."""

import hashlib
import json
import zlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from concilium.arrays import Bools, Floats, Ints, NamedArrays
from concilium.errors import DamagedArtifact
from concilium.tables import identity
from concilium.tables.columns.alignment import (
    align_classes,
    align_context,
    align_features,
    unmatched_patients,
)
from concilium.tables.schema import Feature, Notice, Schema

FORMAT = 2
# Worked out from the values, so they add nothing to a digest.
_DERIVED = {"binary", "usual"}


class Constants(NamedTuple):
    """Columns that are constant or empty here, which a model from elsewhere may still ask for."""

    features: list[Feature]
    X: Floats


@dataclass(frozen=True, eq=False)
class Dataset:
    """`X` is (rows, features): a category is its index in `Feature.categories`, NaN is missing.

    `y` indexes `schema.classes`, and `patients` holds each row's patient as text. `context` is
    (rows, len(schema.context)), coded like `X`, a date as days; left out, it is all missing.
    """

    schema: Schema
    X: Floats
    y: Ints
    patients: NDArray[Any] | None = None
    constants: Constants | None = None
    context: Floats = field(default_factory=lambda: np.empty((0, 0)))
    settled_groups: Ints | None = None
    """`groups`, from when the rows had more features: on fewer, different patients look alike."""

    def __post_init__(self) -> None:
        if not self.context.size:
            unknown = np.full((len(self.y), len(self.schema.context)), np.nan)
            object.__setattr__(self, "context", unknown)

    def column(self, name: str) -> tuple[Feature, Floats]:
        """The feature or context column of exactly this name, and its values."""
        return {feature.name: (feature, values) for feature, values in self._columns()}[name]

    @cached_property
    def groups(self) -> Ints:
        """Rows that must share a fold: a patient's where declared, otherwise identical ones."""
        if self.settled_groups is None:
            return identity.groups(self)
        return np.unique(self.settled_groups, return_inverse=True)[1].astype(np.int64)

    @cached_property
    def coarse(self) -> bool:
        """Whether most rows would be identical by chance, as with a few yes-or-no features.

        Such rows are different patients, and keeping them together would leave too few groups.
        """
        few = len(self.y) / 4
        if len(np.unique(self.row_keys)) > few:
            return False
        shuffled = np.random.default_rng(0).permuted(self.X, axis=0)
        return len(np.unique(_row_keys(shuffled))) <= few

    @cached_property
    def row_keys(self) -> NDArray[np.uint64]:
        """A hash of each row's feature values, comparable between datasets of one schema."""
        return _row_keys(self.X)

    @property
    def class_counts(self) -> dict[str, int]:
        """Rows by class."""
        counts = np.bincount(self.y, minlength=len(self.schema.classes))
        return dict(zip(self.schema.classes, counts.tolist(), strict=True))

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the content, so the same for every saved form of one table."""
        about = self._about()
        del about["format"], about["schema"]["unused"]
        if not self.schema.context:
            del about["schema"]["context"]
        for feature in [*about["schema"]["features"], *about["constants"]]:
            for name in _DERIVED:
                feature.pop(name, None)
        patients = about.pop("patients")
        described = json.dumps(about, ensure_ascii=False, sort_keys=True).casefold()
        digest = hashlib.sha256(json.dumps([described, patients]).encode())
        for array in (self.X, self.y, self._constants().X, self.context):
            digest.update(array.astype("<f8", order="C", copy=False).ravel().data)
        return digest.hexdigest()

    def take(self, rows: Ints | Bools) -> Self:
        """These rows, under the same schema."""
        patients = None if self.patients is None else self.patients[rows]
        constants = self.constants and self.constants._replace(X=self.constants.X[rows])
        X, y, context = self.X[rows], self.y[rows], self.context[rows]
        settled = None if self.settled_groups is None else self.settled_groups[rows]
        return type(self)(self.schema, X, y, patients, constants, context, settled)

    def aligned_to(self, schema: Schema) -> tuple["Dataset", list[Notice]]:
        """These rows, coded for the features and classes of another dataset's model.

        They keep their own sites, dates and other context, which the result's schema describes.
        """
        columns = self._columns()
        X, notices = align_features(columns, schema.features)
        y = align_classes(self.y, self.schema.classes, schema.classes)
        notices += unmatched_patients(self.schema, schema)
        schema, context = align_context(columns, self.schema, schema)
        settled = self.groups if X.shape[1] < self.X.shape[1] else self.settled_groups
        return Dataset(schema, X, y, self.patients, None, context, settled), notices

    def to_bytes(self) -> bytes:
        """A zlib stream of one safetensors file: the arrays by column, and JSON as `about`."""
        arrays: NamedArrays = {
            "about": np.frombuffer(json.dumps(self._about()).encode(), dtype=np.uint8),
            "columns": np.ascontiguousarray(self.X.T),
            "constants": np.ascontiguousarray(self._constants().X.T),
            "context": np.ascontiguousarray(self.context.T),
            "y": np.ascontiguousarray(self.y),
        }
        return zlib.compress(save(arrays), level=1)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Reads what `to_bytes` wrote, in this format or an earlier one."""
        try:
            arrays = load(zlib.decompress(content))
            about = json.loads(arrays["about"].tobytes())
            if about["format"] > FORMAT:
                raise DamagedArtifact("The dataset was stored by a later release: upgrade.")
            return cls(
                Schema.model_validate(about["schema"]),
                np.ascontiguousarray(arrays["columns"].T),
                arrays["y"],
                None if about["patients"] is None else np.array(about["patients"], dtype=object),
                Constants([Feature(**f) for f in about["constants"]], arrays["constants"].T),
                arrays.get("context", np.empty((0, 0))).T,
            )
        except (zlib.error, SafetensorError, KeyError, TypeError, ValueError):
            raise DamagedArtifact("The stored dataset is damaged.") from None

    def _columns(self) -> list[tuple[Feature, Floats]]:
        constants = self._constants()
        features = [*self.schema.features, *constants.features, *self.schema.context]
        return list(zip(features, [*self.X.T, *constants.X.T, *self.context.T], strict=True))

    def _constants(self) -> Constants:
        return self.constants or Constants([], np.empty((len(self.y), 0)))

    def _about(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "schema": self.schema.model_dump(exclude_none=True),
            "constants": [f.model_dump(exclude_none=True) for f in self._constants().features],
            "patients": None if self.patients is None else list(map(str, self.patients)),
        }


def _row_keys(X: Floats) -> NDArray[np.uint64]:
    keys = np.zeros(len(X), dtype=np.uint64)
    for column in X.T:
        # Adding zero turns -0.0 into 0.0; NaN, too, has several bit patterns.
        keys = _mix(keys ^ np.where(np.isnan(column), np.inf, column + 0.0).view(np.uint64))
    return keys


def _mix(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """One step of SplitMix64."""
    keys = keys + np.uint64(0x9E3779B97F4A7C15)
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))

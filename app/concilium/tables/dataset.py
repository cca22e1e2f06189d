"""A registered table as arrays, and its stored form."""

import hashlib
import json
import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from concilium.arrays import Bools, Floats, Ints
from concilium.errors import DamagedArtifact, InvalidInput
from concilium.tables.schema import Feature, Notice, Schema
from concilium.tables.spelling import fold, listing

FORMAT = 1


@dataclass(frozen=True, eq=False)
class Dataset:
    """`X` is (rows, features): a category is its index in `Feature.categories`, NaN is missing.

    `y` indexes `schema.classes`, and `patients` holds each row's patient as text.
    """

    schema: Schema
    X: Floats
    y: Ints
    patients: NDArray[Any] | None = None

    @cached_property
    def groups(self) -> Ints:
        """Rows that must share a fold: a patient's where declared, otherwise identical ones."""
        keys = self.row_keys if self.patients is None else self.patients
        return np.unique(keys, return_inverse=True)[1].astype(np.int64)

    @cached_property
    def row_keys(self) -> NDArray[np.uint64]:
        """A hash of each row's feature values, comparable between datasets of one schema."""
        keys = np.zeros(len(self.y), dtype=np.uint64)
        for column in self.X.T:
            # Adding zero turns -0.0 into 0.0; NaN, too, has several bit patterns.
            keys = _mix(keys ^ np.where(np.isnan(column), np.inf, column + 0.0).view(np.uint64))
        return keys

    @property
    def class_counts(self) -> dict[str, int]:
        counts = np.bincount(self.y, minlength=len(self.schema.classes))
        return dict(zip(self.schema.classes, counts.tolist(), strict=True))

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the content, so the same for every saved form of one table."""
        described = self.schema.model_dump_json(exclude_none=True, exclude={"unused"})
        digest = hashlib.sha256(described.encode())
        digest.update(np.ascontiguousarray(self.X, dtype="<f8").data)
        digest.update(np.ascontiguousarray(self.y, dtype="<i8").data)
        digest.update(json.dumps(self._patient_list()).encode())
        return digest.hexdigest()

    def take(self, rows: Ints | Bools) -> Self:
        patients = None if self.patients is None else self.patients[rows]
        return replace(self, X=self.X[rows], y=self.y[rows], patients=patients)

    def aligned_to(self, schema: Schema) -> tuple["Dataset", list[Notice]]:
        """These rows, coded for the features and classes of another dataset's model."""
        own = {fold(feature.name): at for at, feature in enumerate(self.schema.features)}
        absent = [feature.name for feature in schema.features if fold(feature.name) not in own]
        if absent:
            raise InvalidInput(f"The dataset lacks the features {listing(absent)}.")
        notices: list[Notice] = []
        X = np.empty((len(self.y), len(schema.features)))
        for at, feature in enumerate(schema.features):
            source = own[fold(feature.name)]
            X[:, at] = _recode(self.X[:, source], self.schema.features[source], feature)
        classes = {fold(label): code for code, label in enumerate(schema.classes)}
        y = np.array([classes[fold(label)] for label in self.schema.classes])[self.y]
        return Dataset(schema, X, y, self.patients), notices

    def to_bytes(self) -> bytes:
        """A zlib stream of one safetensors file: `X` by column, `y`, and JSON as `about`."""
        about = {
            "format": FORMAT,
            "schema": self.schema.model_dump(mode="json", exclude_none=True),
            "patients": self._patient_list(),
        }
        arrays: dict[str, NDArray[Any]] = {
            "about": np.frombuffer(json.dumps(about).encode(), dtype=np.uint8),
            "columns": np.ascontiguousarray(self.X.T),
            "y": np.ascontiguousarray(self.y),
        }
        return zlib.compress(save(arrays), level=1)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        try:
            arrays = load(zlib.decompress(content))
            about = json.loads(arrays["about"].tobytes())
            if about["format"] > FORMAT:
                raise DamagedArtifact("The dataset was stored by a later release: upgrade.")
            patients = about["patients"] and np.array(about["patients"], dtype=object)
            X = np.ascontiguousarray(arrays["columns"].T)
            return cls(Schema.model_validate(about["schema"]), X, arrays["y"], patients)
        except (zlib.error, SafetensorError, KeyError, TypeError, ValueError):
            raise DamagedArtifact("The stored dataset is damaged.") from None

    def _patient_list(self) -> list[str] | None:
        return None if self.patients is None else list(map(str, self.patients))


def _recode(column: Floats, own: Feature, wanted: Feature) -> Floats:
    if own.categories is None or wanted.categories is None:
        return column
    codes = {fold(category): code for code, category in enumerate(wanted.categories)}
    table = np.array([*(codes.get(fold(category), np.nan) for category in own.categories), np.nan])
    return table[np.nan_to_num(column, nan=-1).astype(np.int64)]


def _mix(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """One step of SplitMix64."""
    keys = keys + np.uint64(0x9E3779B97F4A7C15)
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))

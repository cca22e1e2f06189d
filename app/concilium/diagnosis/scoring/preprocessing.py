"""From a table's features, with gaps and categories, to the finite matrix that members read.

Nothing here sees the labels.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from concilium.arrays import Bools, Floats, Ints, NamedArrays
from concilium.diagnosis.scoring.imputation import KNOTS, Imputer, fill_row
from concilium.ensembles.packed.kernels import kernel
from concilium.errors import DamagedArtifact, InvalidInput

if TYPE_CHECKING:
    from concilium.tables.schema import Feature

# What a column holds: one of these, or whether its feature is the category with that index.
_VALUE, _WAS_MISSING = -1, -2

_MOST_LEVELS = 32  # Of one category; the commonest get a column each.
_LEVELS_IN_ALL = 512
_RAREST_LEVEL = 0.002  # A share of the rows.


@dataclass(frozen=True)
class Preprocessor:
    columns: Ints  # (width, 2): each column's feature, and what it holds
    imputer: Imputer

    @classmethod
    def fit(cls, features: "list[Feature]", X: Floats, seed: int) -> tuple["Preprocessor", Floats]:
        """Also returns the matrix to train on, in which gaps hold random draws."""
        X = np.ascontiguousarray(X, dtype=np.float64)
        rng = np.random.default_rng(seed)
        nominal = np.array([len(feature.categories or ()) > 2 for feature in features])
        informative = np.array([bool(feature.informative_missing) for feature in features])
        most_levels = int(np.clip(_LEVELS_IN_ALL // max(nominal.sum(), 1), 4, _MOST_LEVELS))
        columns = [
            (j, content)
            for j, values in enumerate(X.T)
            for content in _contents(values, most_levels if nominal[j] else 0, informative[j])
        ]
        # Estimators need one column, even where nothing varies.
        fitted = cls(np.array(columns or [(0, _VALUE)], np.int64), Imputer.fit(X, nominal, rng))
        return fitted, fitted.transform(fitted.imputer.draw(X, ~informative, rng))

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def n_features(self) -> int:
        return len(self.imputer.quantiles)

    @cached_property
    def drawn(self) -> Bools:
        """(features,): those whose gaps are averaged over. In the others a gap is a finding."""
        marked = self.columns[self.columns[:, 1] == _WAS_MISSING, 0]
        return ~np.isin(np.arange(self.n_features), marked)

    def checked(self, X: Floats) -> Floats:
        """X as the kernels need it."""
        X = np.ascontiguousarray(X, dtype=np.float64)
        if X.ndim != 2 or X.shape[1] != self.n_features:
            raise InvalidInput(f"Each row must hold {self.n_features} features.")
        return X

    def transform(self, X: Floats) -> Floats:
        X, imputer = self.checked(X), self.imputer
        Z = np.empty((len(X), len(self.columns)))
        _encode(X, self.columns, imputer.quantiles, imputer.scores, imputer.loadings, Z)
        return Z

    def to_arrays(self) -> tuple[dict[str, Any], NamedArrays]:
        return {"format": 1}, {"columns": self.columns, **vars(self.imputer)}

    @classmethod
    def from_arrays(cls, description: dict[str, Any], arrays: NamedArrays) -> "Preprocessor":
        if description != {"format": 1} or not _is_sound(arrays):
            raise DamagedArtifact("The model's preprocessing is damaged.")
        own = {name: np.array(array, order="C") for name, array in arrays.items()}
        return cls(own.pop("columns"), Imputer(**own))


def _contents(values: Floats, most_levels: int, informative: bool) -> list[int]:
    """The columns that one feature needs: none if it is empty or constant."""
    seen = values[~np.isnan(values)]
    contents = [_WAS_MISSING] if informative and 0 < seen.size < values.size else []
    if seen.size == 0 or seen.min() == seen.max():
        return contents
    if not most_levels:
        return [_VALUE, *contents]
    counts = np.bincount(seen.astype(np.int64))
    commonest = np.argsort(-counts, kind="stable")[:most_levels]
    levels = sorted(commonest[counts[commonest] > _RAREST_LEVEL * seen.size].tolist())
    # Neighbouring codes are often related (ICD), so the index lets trees group the rarer ones.
    crowded = np.count_nonzero(counts) > most_levels
    return [*levels, *[_VALUE] * int(crowded), *contents]


def _is_sound(arrays: NamedArrays) -> bool:
    """The kernels check no bounds, so everything that they index by is checked here."""
    if set(arrays) != {"columns", "quantiles", "scores", "loadings"}:
        return False
    columns, quantiles, loadings = arrays["columns"], arrays["quantiles"], arrays["loadings"]
    tables = (quantiles, arrays["scores"], loadings)
    return bool(
        all(t.dtype == np.float64 and t.ndim == 2 and np.isfinite(t).all() for t in tables)
        and quantiles.shape == arrays["scores"].shape == (len(loadings), KNOTS)
        and loadings.shape[1] <= len(loadings)
        and (np.abs(loadings) < 1).all()
        and (np.square(loadings).sum(axis=1) < 0.999).all()
        and columns.dtype == np.int64
        and columns.shape[1:] == (2,)
        and (columns >= (0, _WAS_MISSING)).all()
        and (columns[:, 0] < len(quantiles)).all()
    )


@kernel
def _encode(
    X: Floats, columns: Ints, quantiles: Floats, scores: Floats, loadings: Floats, Z: Floats
) -> None:
    for i in range(len(X)):
        row = X[i]
        for value in X[i]:
            if np.isnan(value):
                row = fill_row(X[i], quantiles, scores, loadings)
                break
        for c in range(len(columns)):
            feature, content = columns[c, 0], columns[c, 1]
            if content == _VALUE:
                Z[i, c] = row[feature]
            elif content == _WAS_MISSING:
                Z[i, c] = np.isnan(X[i, feature])
            else:
                Z[i, c] = row[feature] == content

"""The scikit-learn contract, for any method that can fit a `PackedEnsemble`."""

import math
from abc import ABC, abstractmethod
from dataclasses import fields
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import TypeAdapter, ValidationError
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from concilium.arrays import Floats
from concilium.ensembles.fitting_state import FITTING
from concilium.ensembles.packed.ensemble import PackedEnsemble, Votes
from concilium.ensembles.packed.kernels import kernel
from concilium.ensembles.parameters import parameters
from concilium.ensembles.task import Task
from concilium.errors import InvalidInput

LARGEST = 1e38
"""Trees are fitted in float32, where a larger value would overflow."""


@parameters
class Ensemble(ClassifierMixin, BaseEstimator, ABC):  # type: ignore[misc]
    random_state: Any = None
    n_jobs: int | None = None
    calibrates_itself = False
    """If so, `fit` reads `served` and leaves `oof_probabilities_`, `folds_` and `without_`."""

    @abstractmethod
    def _fit(self, task: Task) -> PackedEnsemble: ...

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        served: ArrayLike | None = None,
    ) -> Self:
        """Rows with the same `groups` value, such as one patient's, always share an inner fold.

        If X holds random stand-ins for gaps, `served` is the same rows as they would be scored.
        Only the council, which calibrates itself, uses it.
        """
        self._check_parameters()
        with FITTING:
            self.packed_ = self._fit(self._task(X, y, groups, served))
        return self

    def vote(self, X: ArrayLike) -> Votes:
        """Every member's probabilities and share, and the answer that they give together."""
        cases = self._cases(X)
        return self.packed_.vote(cases)

    def predict_proba(self, X: ArrayLike) -> Floats:
        cases = self._cases(X)
        return self.packed_.predict_proba(cases)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        chosen = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[chosen])

    def _task(self, X: ArrayLike, y: ArrayLike, groups: Any, served: Any) -> Task:
        rows, labels = validate_data(self, X, y, dtype=np.float64, order="C")
        check_classification_targets(labels)
        self.classes_, indices = np.unique(labels, return_inverse=True)
        owners = None if groups is None else np.unique(np.asarray(groups), return_inverse=True)[1]
        if owners is not None and owners.shape != indices.shape:
            raise InvalidInput("groups must hold one value for each row", field="groups")
        if served is not None:
            served = check_array(served, dtype=np.float64, order="C", input_name="served")
            if served.shape != rows.shape:
                raise InvalidInput("served must have the shape of X", field="served")
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        if max(rows.max(), -rows.min()) > LARGEST:  # Otherwise spare a copy of the table.
            rows = rows.clip(-LARGEST, LARGEST)
        return Task(rows, indices, len(self.classes_), owners, rng, self.n_jobs, served)

    def _cases(self, X: Any) -> Any:
        # scikit-learn's checks take longer than scoring a case, so sound input skips them.
        if (
            type(X) is np.ndarray
            and X.dtype == np.float64
            and hasattr(self, "packed_")
            and not hasattr(self, "feature_names_in_")
            and X.shape[1:] == (self.n_features_in_,)
            and len(X)
            and _all_finite(X)
        ):
            return X
        check_is_fitted(self, "packed_")
        return validate_data(self, X, reset=False, dtype=np.float64)

    def _check_parameters(self) -> None:
        for name, adapter in _adapters(type(self)).items():
            value = getattr(self, name)
            try:
                plain = value.item() if isinstance(value, np.generic) else value
                adapter.validate_python(plain, strict=True)
            except ValidationError as error:
                reasons = ", or ".join(problem["msg"] for problem in error.errors())
                raise InvalidInput(f"{name}: {reasons}", field=name) from None


@kernel
def _all_finite(X: Floats) -> bool:
    finite = True
    for value in X.flat:
        finite &= math.isfinite(value)
    return finite


@cache
def _adapters(estimator: Any) -> dict[str, TypeAdapter[Any]]:
    types: dict[str, Any] = {field.name: field.type for field in fields(estimator)}
    return {name: TypeAdapter(declared) for name, declared in types.items()}

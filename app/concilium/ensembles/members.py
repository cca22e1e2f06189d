"""The four kinds of member: how one is fitted to weighted rows, and how several are packed."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from concilium.arrays import Bools, Floats, Ints
from concilium.ensembles.packed import convert
from concilium.ensembles.packed.dense import Dense, Layer
from concilium.ensembles.packed.neighbours import Neighbours
from concilium.ensembles.packed.parts import Block
from concilium.ensembles.packed.trees import Tree, Trees
from concilium.ensembles.task import Task

Fitted = TypeVar("Fitted")
MAX_LEAVES = 2048
HIDDEN_UNITS = 16


class Draw(NamedTuple):
    """All that defines a member, so that it can be fitted again without one fold's rows."""

    rows: NDArray[np.int32]
    weights: NDArray[np.float32]
    seed: int

    @classmethod
    def of(cls, weights: NDArray[Any], seed: int) -> Self:
        rows = np.flatnonzero(weights > 0)
        return cls(rows.astype(np.int32), weights[rows].astype(np.float32), seed)

    def only(self, kept: Bools) -> "Draw":
        """`kept` marks positions in `rows`."""
        return Draw(self.rows[kept], self.weights[kept], self.seed)


@dataclass(frozen=True, eq=False)
class Learner(ABC, Generic[Fitted]):
    task: Task
    max_depth: int | None = None

    @abstractmethod
    def fit(self, draw: Draw) -> Fitted: ...

    @abstractmethod
    def pack(self, members: Sequence[Fitted]) -> Block: ...

    def cells(self, n_rows: int) -> int:
        """The most numbers that a member of `n_rows` rows keeps in memory."""
        return n_rows

    def fit_all(self, draws: Sequence[Draw]) -> list[Fitted]:
        return self.task.map(self.fit, draws)

    def mistakes(self, member: Fitted) -> Bools:
        """Which training rows the member gets wrong."""
        wrong: Bools = self.pack([member]).score(self.task.X)[:, 0].argmax(axis=1) != self.task.y
        return wrong


def fit_tree(model: Any, task: Task, y: Floats | Ints, draw: Draw) -> Any:
    """Fit on the drawn rows alone, without the checks that the ensemble has already made."""
    X = task.columns32.take(draw.rows, axis=1).T
    with config_context(assume_finite=True, skip_parameter_validation=True):
        return model.fit(X, y[draw.rows], draw.weights.astype(np.float64), check_input=False)


class TreeLearner(Learner[Tree]):
    def cells(self, n_rows: int) -> int:
        leaves = min(n_rows, MAX_LEAVES, 2 ** (self.max_depth or MAX_LEAVES))
        return n_rows + 2 * leaves * (self.task.n_classes + 3)

    def fit(self, draw: Draw) -> Tree:
        task = self.task
        shape = {
            "max_depth": self.max_depth,
            "max_leaf_nodes": MAX_LEAVES if len(draw.rows) > MAX_LEAVES else None,
            "random_state": draw.seed,
        }
        if task.n_classes != 2:
            model = fit_tree(DecisionTreeClassifier(**shape), task, task.y, draw)
            return convert.sklearn_tree(model, task.n_classes)
        # With two classes Gini impurity is twice the variance, and the regressor is faster.
        model = fit_tree(DecisionTreeRegressor(**shape), task, task.y, draw)
        second = model.tree_.value[:, 0]
        return convert.sklearn_splits(model, np.hstack([1 - second, second]))

    def pack(self, members: Sequence[Tree]) -> Trees:
        return Trees.of([[tree] for tree in members])


class NeighbourLearner(Learner[Draw]):
    def fit(self, draw: Draw) -> Draw:
        return draw

    def pack(self, members: Sequence[Draw]) -> Neighbours:
        held = np.zeros((len(self.task.y), len(members)), np.bool_)
        for member, draw in enumerate(members):
            held[draw.rows, member] = True
        return Neighbours.of(self.task.X, self.task.scale, self.task.targets, held)


class DenseLearner(Learner[list[Layer]]):
    hidden: tuple[int, ...] = ()

    def cells(self, n_rows: int) -> int:
        return n_rows + len(self.task.X.T) * max((self.task.n_classes, *self.hidden))

    @abstractmethod
    def fit_scaled(self, X: Floats, y: Ints, weights: Floats, seed: int) -> list[Layer]: ...

    def fit(self, draw: Draw) -> list[Layer]:
        task, y = self.task, self.task.y[draw.rows]
        if y.min() == y.max():
            return self._constant(y[:1])
        weights = draw.weights.astype(np.float64)
        first, *rest = self.fit_scaled(task.scaled[draw.rows], y, weights, draw.seed)
        return [first.after_scaling(task.centre, task.scale), *rest]

    def pack(self, members: Sequence[list[Layer]]) -> Dense:
        return Dense.of(members)

    def _constant(self, label: Ints) -> list[Layer]:
        widths = self.task.X.shape[1], *self.hidden
        shapes = zip(widths, self.hidden, strict=False)
        hidden = [Layer(np.zeros(shape), np.zeros(shape[1]), "relu") for shape in shapes]
        nothing = np.zeros((widths[-1], 1)), np.zeros(1)
        return [*hidden, convert.output_layer(*nothing, label, self.task.n_classes)]


class LogisticLearner(DenseLearner):
    def fit_scaled(self, X: Floats, y: Ints, weights: Floats, seed: int) -> list[Layer]:
        model = LogisticRegression().fit(X, y, weights)
        return convert.sklearn_linear(model, self.task.n_classes)


class NetworkLearner(DenseLearner):
    hidden = (HIDDEN_UNITS,)

    def fit_scaled(self, X: Floats, y: Ints, weights: Floats, seed: int) -> list[Layer]:
        model = MLPClassifier(
            self.hidden, solver="lbfgs", alpha=5.0, max_iter=40, random_state=seed
        )
        return convert.sklearn_network(model.fit(X, y, weights), self.task.n_classes)


LEARNERS: dict[str, type[Learner[Any]]] = {
    "tree": TreeLearner,
    "knn": NeighbourLearner,
    "mlp": NetworkLearner,
    "logistic": LogisticLearner,
}

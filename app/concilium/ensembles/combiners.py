"""Fitting combiners, and pruning, on members' out-of-fold outputs (rows, members, classes)."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from concilium.arrays import Floats, Ints
from concilium.ensembles.members import NetworkLearner
from concilium.ensembles.packed.dense import Dense
from concilium.ensembles.packed.per_case import Sequel
from concilium.ensembles.packed.second_level import SecondNetwork, SharesAndConstant
from concilium.ensembles.packed.voting import FixedShares, fixed_shares
from concilium.ensembles.task import Task

ROWS_PER_WEIGHT = 10
"""With this many rows for each member, the data and equal shares count alike."""


def error_products(outputs: Floats, y: Ints) -> Floats:
    """C (members, members). The Brier score of an average with shares w is `w' C w`."""
    errors = outputs - np.eye(outputs.shape[2])[y][:, None]
    return np.tensordot(errors, errors, axes=([0, 2], [0, 2])) / len(y)


def generalized(outputs: Floats, y: Ints) -> FixedShares:
    """Perrone and Cooper's `C^-1 1`, normalised."""
    products = error_products(outputs, y)
    shrunk = products + _ridge(products, len(y)) * np.eye(len(products))
    return fixed_shares("average", _solve_non_negative(shrunk, np.ones(len(shrunk))))


def least_squares(outputs: Floats, y: Ints) -> SharesAndConstant:
    """Hashem's regression of the targets on the outputs, with a constant for each class."""
    n_rows, n_members, n_classes = outputs.shape
    constants = np.broadcast_to(np.eye(n_classes), (n_rows, n_classes, n_classes))
    terms = np.concatenate([outputs, constants], axis=1)
    ridge = _ridge(error_products(outputs, y), n_rows)
    penalty = np.r_[np.full(n_members, ridge), np.full(n_classes, 1e-9)]
    gram = np.tensordot(terms, terms, axes=([0, 2], [0, 2])) / n_rows + np.diag(penalty)
    moments = terms[np.arange(n_rows), :, y].mean(axis=0) + penalty / n_members
    weights, constant = np.split(_solve_non_negative(gram, moments), [n_members])
    weights += 1e-12  # Members may all be worthless, and must still have shares.
    return SharesAndConstant("average", weights / weights.sum(), constant / weights.sum())


def _ridge(products: Floats, n_rows: int) -> float:
    return float(ROWS_PER_WEIGHT * np.trace(products) / n_rows + 1e-9)


def _solve_non_negative(matrix: Floats, vector: Floats) -> Floats:
    """`matrix^-1 vector` if none of it is negative; otherwise the best that is a set of shares."""
    root = cholesky(matrix)
    return np.asarray(nnls(root, solve_triangular(root, vector, trans="T"))[0])


def network(outputs: Floats, y: Ints, task: Task) -> SecondNetwork:
    """Hayashi and Setiono's second level."""
    inputs = outputs.reshape(len(y), -1)
    # Members say much the same, so without this their number would weaken the weight penalty.
    centre, scale = inputs.mean(axis=0), np.full(inputs.shape[1], np.sqrt(outputs.shape[1]) / 4)
    first, *rest = NetworkLearner(task).fit_scaled(
        (inputs - centre) / scale, y, np.ones(len(y)), task.seed()
    )
    return SecondNetwork(Dense.of([[first.after_scaling(centre, scale), *rest]]))


def sequel(outputs: Floats, y: Ints) -> Sequel:
    """A member's threshold is the most confidence that it ever had in a wrong answer."""
    wrong = outputs.argmax(axis=2) != y[:, None]
    thresholds = np.where(wrong, outputs.max(axis=2), 0.0).max(axis=0)
    return Sequel("average", np.argsort(wrong.sum(axis=0), kind="stable"), thresholds)


def prune(outputs: Floats, y: Ints, size: int) -> Ints:
    """Add, one by one, the member that most lowers the Brier score of those chosen so far."""
    products = error_products(outputs, y)
    added_error = np.diag(products).copy()
    for _ in range(size):
        best = added_error.argmin()
        added_error += 2 * products[best]
        added_error[best] = np.inf
    return np.flatnonzero(added_error == np.inf)

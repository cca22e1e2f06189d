"""Logistic regression that sets its own penalties, by MacKay's evidence approximation.

Coefficients come in groups, and groups in families. A family has a prior variance, and each of
its groups may depart from it. Newton steps on the coefficients alternate with updates of the
variances, so one fit does the work of a cross-validated search over many penalties.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from concilium.arrays import Floats, Ints
from concilium.ensembles.council.rows import TrainingRows
from concilium.ensembles.packed.kernels import softmax

_ROUNDS = 10
_BIAS_PENALTY = 0.01  # Keeps the bias finite for a class with no rows.
_CONJUGATE_STEPS = 4


class Coefficients(NamedTuple):
    weights: Floats  # (columns, classes)
    bias: Floats
    variances: Floats  # each group's prior variance: how much it matters


def fit_logistic(
    design: Floats, sample: TrainingRows, groups: Ints, families: Ints, conformity: float
) -> Coefficients:
    """`groups` has an entry for each column and `families` for each group.

    `conformity` is the weight, in coefficients, of a family's variance in that of each group:
    when it is small, weak groups fade away, and when it is large, this is ridge regression.
    """
    centre = design.mean(axis=0)
    newton = _Newton(design - centre, sample)
    spread = np.bincount(families[groups], design.var(axis=0))
    variances = first_guess = (2 / (spread + 1e-9))[families]
    for round_ in range(_ROUNDS):
        determined = newton.step(np.append(1 / variances[groups], _BIAS_PENALTY)[:, None])
        if 0 < round_ < _ROUNDS - 2:  # The last rounds let the coefficients settle.
            counts = np.bincount(groups, determined[:-1]).clip(1e-9)
            squares = np.bincount(groups, np.square(newton.coefficients[:-1]).sum(axis=1))
            shared = np.bincount(families, squares)[families] + first_guess / 2
            shared /= np.bincount(families, counts)[families] + 1 / 2
            variances = (squares + conformity * shared) / (counts + conformity)
    full = newton.coefficients @ newton.contrasts
    return Coefficients(full[:-1], full[-1] - centre @ full[:-1], variances)


class _Newton:
    """Penalised Newton steps. Two classes need one score; more have one each, summing to zero."""

    def __init__(self, design: Floats, sample: TrainingRows) -> None:
        self.design = np.column_stack([design, np.ones(len(design))])
        self.design32 = self.design.astype(np.float32)  # Precise enough for curvature.
        self.sample, n_classes = sample, sample.n_classes
        self.contrasts = np.array([[-0.5, 0.5]]) if n_classes == 2 else np.eye(n_classes)
        self.coefficients = np.zeros((self.design.shape[1], len(self.contrasts)))
        prior = np.log(sample.targets.sum(axis=0) + 0.5)
        self.coefficients[-1] = np.diff(prior) if n_classes == 2 else prior - prior.mean()
        self.probabilities, self.loss = self._evaluate(self.coefficients)

    def step(self, penalty: Floats) -> Floats:
        """Returns, for each column, how many coefficients the data rather than the prior set."""
        outputs, weights = len(self.contrasts), self.sample.weights[:, None]
        errors = (self.probabilities * weights - self.sample.targets)[:, -outputs:]
        gradient = self.design.T @ errors + penalty * self.coefficients
        curvatures = (self.probabilities * (1 - self.probabilities) * weights).T[-outputs:]
        roots = np.array([self._inverse_root(curvature, penalty) for curvature in curvatures])
        self._descend(self._direction(gradient, roots, penalty), penalty)
        determined = (1 - penalty[:, 0] * np.square(roots).sum(axis=1)).sum(axis=0)
        return np.asarray(determined * (self.sample.n_classes - 1) / outputs)

    def _evaluate(self, coefficients: Floats) -> tuple[Floats, float]:
        probabilities = self.design @ (coefficients @ self.contrasts)
        softmax(probabilities)
        own = probabilities[np.arange(len(probabilities)), self.sample.y]
        return probabilities, -float(self.sample.weights @ np.log(own + 1e-300))

    def _inverse_root(self, curvature: Floats, penalty: Floats) -> Floats:
        """R, such that R'R is the inverse of one score's own block of the Hessian."""
        scaled = self.design32 * np.sqrt(curvature + 1e-12).astype(np.float32)[:, None]
        hessian = (scaled.T @ scaled).astype(np.float64)
        diagonal = hessian.diagonal() * (1 + 1e-6) + penalty[:, 0]
        np.fill_diagonal(hessian, diagonal)
        factor, failed = lapack.dpotrf(hessian, lower=True)
        if failed:  # Rounding, among columns that repeat each other. A diagonal still descends.
            return np.diag(diagonal**-0.5)
        return np.asarray(lapack.dtrtri(factor, lower=True)[0])

    def _direction(self, gradient: Floats, roots: Floats, penalty: Floats) -> Floats:
        """Conjugate gradients add what the blocks leave out: how the classes' scores interact."""

        def precondition(vector: Floats) -> Floats:
            return (roots.transpose(0, 2, 1) @ (roots @ vector.T[:, :, None]))[:, :, 0].T

        search = precondition(gradient)
        if len(roots) == 1:
            return search
        direction, residual, size = np.zeros_like(gradient), gradient, np.vdot(gradient, search)
        for _ in range(_CONJUGATE_STEPS):
            change = self.design @ search * self.probabilities
            change -= self.probabilities * change.sum(axis=1, keepdims=True)
            curved = self.design.T @ (change * self.sample.weights[:, None]) + penalty * search
            length = size / (np.vdot(search, curved) + 1e-30)
            direction, residual = direction + length * search, residual - length * curved
            guess = precondition(residual)
            previous, size = size, np.vdot(residual, guess)
            search = guess + size / (previous + 1e-30) * search
        return np.asarray(direction - direction.mean(axis=1, keepdims=True))

    def _descend(self, direction: Floats, penalty: Floats) -> None:
        current = self.loss + (penalty * self.coefficients**2).sum() / 2
        for halvings in range(10):
            trial = self.coefficients - direction / 2**halvings
            probabilities, loss = self._evaluate(trial)
            if loss + (penalty * trial**2).sum() / 2 <= current + 1e-9:
                self.coefficients, self.probabilities, self.loss = trial, probabilities, loss
                return

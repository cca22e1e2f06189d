"""From rows to calibrated probabilities, averaged over whatever a row leaves unknown."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from concilium.arrays import Floats, Ints
from concilium.diagnosis.scoring.calibration import Calibration
from concilium.diagnosis.scoring.mixture import DRAWS, Draws, Mixture
from concilium.diagnosis.scoring.voter import Voter
from concilium.ensembles.packed.ensemble import Votes
from concilium.ensembles.packed.kernels import kernel

_CELLS_AT_ONCE = 2**19  # Of drawn rows, or of their members' votes.


class Prediction(NamedTuple):
    probabilities: Floats  # (cases, classes)
    known: Floats | None  # As in `Draws`; None if every case is complete.


@dataclass(frozen=True, eq=False)
class Predictor:
    voter: Voter
    calibration: Calibration
    mixture: Mixture
    adjustment: Calibration | None = None
    """A site's own recalibration. It follows the averaging, so it holds with any gaps."""

    def predict(self, X: Floats, bounds: Floats | None = None, most: int = DRAWS) -> Prediction:
        """For rows coded as in `Dataset.X`. `bounds` and `most` are those of `Mixture.draw`."""
        X = self.voter.preprocessor.checked(X)
        if bounds is None and not _has_gaps(X):
            return Prediction(self.at_medians(X), None)
        parts = [
            (average(self._calibrated(draws.rows), draws), draws.known)
            for draws in self._draws(X, bounds, most, X.shape[1])
        ]
        probabilities, known = map(np.concatenate, zip(*parts, strict=True))
        return Prediction(self._adjusted(probabilities), known)

    def vote(self, X: Floats, bounds: Floats | None = None) -> tuple[Votes, Floats | None]:
        """As `predict`, with the members' probabilities and weights averaged in the same way."""
        if bounds is None and not _has_gaps(X):
            members, weights, pooled = self.voter.vote(X)
            return Votes(members, weights, self._adjusted(self.calibration.apply(pooled))), None
        cells = max(X.shape[1], len(self.voter.ensemble.member_ids) * len(self.voter.learned))
        parts = map(self._averaged_votes, self._draws(X, bounds, DRAWS, cells))
        members, weights, probabilities, known = map(np.concatenate, zip(*parts, strict=True))
        return Votes(members, weights if weights.size else None, probabilities), known

    def at_medians(self, X: Floats) -> Floats:
        """Each gap at its median. For ranking features, where averaging would cost too much."""
        return self._adjusted(self._calibrated(X))

    def draw(self, X: Floats, bounds: Floats | None = None, most: int = DRAWS) -> Draws:
        return self.mixture.draw(X, self.voter.preprocessor.drawn, bounds, most)

    def over(self, draws: Draws) -> Floats:
        """The probabilities that these draws give."""
        return self._adjusted(average(self._calibrated(draws.rows), draws))

    def _draws(self, X: Floats, bounds: Floats | None, most: int, cells: int) -> Iterator[Draws]:
        step = max(_CELLS_AT_ONCE // (cells * max(most, 2 * len(self.mixture.priors))), 1)
        for at in range(0, len(X), step):
            yield self.draw(X[at : at + step], None if bounds is None else bounds[at:][:step], most)

    def _averaged_votes(self, draws: Draws) -> tuple[Floats, ...]:
        members, weights, pooled = self.voter.vote(draws.rows)
        return (
            average(members, draws),
            np.empty(0) if weights is None else average(weights, draws),
            self._adjusted(average(self.calibration.apply(pooled), draws)),
            draws.known,
        )

    def _calibrated(self, X: Floats) -> Floats:
        return self.calibration.apply(self.voter.predict_proba(X))

    def _adjusted(self, probabilities: Floats) -> Floats:
        return self.adjustment.apply(probabilities) if self.adjustment else probabilities


def average(values: Floats, draws: Draws) -> Floats:
    """(cases, ...) from (drawn rows, ...)."""
    flat = np.ascontiguousarray(values).reshape(len(values), -1)
    return _average(flat, draws.weights, draws.starts).reshape(-1, *values.shape[1:])


@kernel
def _average(values: Floats, weights: Floats, starts: Ints) -> Floats:
    out = np.zeros((len(starts) - 1, values.shape[1]))
    for case in range(len(out)):
        for row in range(starts[case], starts[case + 1]):
            for k in range(values.shape[1]):
                out[case, k] += weights[row] * values[row, k]
    return out


@kernel
def _has_gaps(X: Floats) -> bool:
    found = False
    for value in X.flat:
        found |= value != value
    return found

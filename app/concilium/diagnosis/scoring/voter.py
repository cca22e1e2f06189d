"""The members with their preprocessing: from a table's rows to uncalibrated votes."""

from dataclasses import dataclass

import numpy as np

from concilium.arrays import Bools, Floats
from concilium.diagnosis.scoring.preprocessing import Preprocessor
from concilium.ensembles.packed.ensemble import PackedEnsemble, Votes

_CHUNK = 4096  # Rows preprocessed at a time.


@dataclass(frozen=True, eq=False)
class Voter:
    preprocessor: Preprocessor
    ensemble: PackedEnsemble
    learned: Bools  # (classes,): a fold's training rows may lack a rare class

    def vote(self, X: Floats) -> Votes:
        votes = self.ensemble.vote(self.preprocessor.transform(X))
        if self.ensemble.n_classes == len(self.learned):
            return votes
        members, probabilities = (
            over_all_classes(part, self.learned) for part in (votes.members, votes.probabilities)
        )
        return Votes(members, votes.weights, probabilities)

    def predict_proba(self, X: Floats) -> Floats:
        chunks = [
            self.ensemble.predict_proba(self.preprocessor.transform(X[start : start + _CHUNK]))
            for start in range(0, max(len(X), 1), _CHUNK)
        ]
        return over_all_classes(np.concatenate(chunks), self.learned)


def over_all_classes(probabilities: Floats, learned: Bools) -> Floats:
    """Widen the last axis with zeros for the classes that were not learned."""
    widened = np.zeros((*probabilities.shape[:-1], len(learned)))
    widened[..., learned] = probabilities
    return widened

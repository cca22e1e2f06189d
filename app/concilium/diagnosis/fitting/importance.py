"""How much each feature matters, from what happens when its values are shuffled."""

from collections.abc import Callable, Iterator

import numpy as np

from concilium.arrays import Floats, Ints
from concilium.tables.dataset import Dataset

Predict = Callable[[Floats], Floats]

# Shuffled rows scored in all, unless the table is longer: then its fits cost far more anyway.
_BUDGET = 15_000
_FEWEST_ROWS = 24


def importance(predict: Predict, dataset: Dataset, seed: int) -> Floats:
    """(features,): the rise in log loss, on rows that the model has not seen."""
    rows, before, afters = _shuffle_each(predict, dataset.X, seed)
    truth = (np.arange(len(rows)), dataset.y[rows])
    return np.array([np.log(before[truth] / after[truth]).mean() for after in afters])


def reliance(predict: Predict, dataset: Dataset, seed: int) -> Floats:
    """(features,): the mean probability that moves to other classes. It reads no label."""
    _, before, afters = _shuffle_each(predict, dataset.X, seed)
    return np.array([np.abs(after - before).sum(axis=1).mean() / 2 for after in afters])


def _shuffle_each(predict: Predict, X: Floats, seed: int) -> tuple[Ints, Floats, Iterator[Floats]]:
    """A sample of rows, their probabilities, and those with each feature from another row."""
    rng = np.random.default_rng(seed)
    size = max(max(_BUDGET, len(X)) // X.shape[1], _FEWEST_ROWS)
    # A short table's rows are used up to five times, each time with another donor.
    rows = np.resize(rng.permutation(len(X)), min(size, 5 * len(X)))
    donors = (rows + rng.integers(1, max(len(X), 2), len(rows))) % len(X)
    sample = X[rows]
    before = predict(sample)

    def shuffled(feature: int) -> Floats:
        own, given = sample[:, feature], X[donors, feature]
        differs = (own != given) & ~(np.isnan(own) & np.isnan(given))
        after, changed = before.copy(), sample[differs]
        if len(changed):
            changed[:, feature] = given[differs]
            after[differs] = predict(changed)
        return after

    return rows, before, map(shuffled, range(X.shape[1]))

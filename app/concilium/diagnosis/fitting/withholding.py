"""Hiding results from held-out rows, to set the cutoffs for gaps and to report on them."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from concilium.arrays import Floats, Ints
from concilium.diagnosis.scoring.calibration import Calibration
from concilium.diagnosis.scoring.cutoffs import PartialWorkUps
from concilium.diagnosis.scoring.decisions import Decider
from concilium.diagnosis.scoring.mixture import DRAWS, Draws, Mixture
from concilium.diagnosis.scoring.next_tests import tests_of
from concilium.diagnosis.scoring.predictor import Prediction, Predictor, average
from concilium.diagnosis.scoring.voter import Voter
from concilium.evaluation.held_out import Withheld
from concilium.tables.dataset import Dataset

_WORK_UPS = 1000  # That one model's cutoffs are set on.
_CELLS, _FEWEST_WORK_UPS = 300_000, 200  # A very wide table affords fewer.
_LONG_FOLD = 4000
_REPORTED_ROWS = 500
_MASKS = 50
_DRAWS = 20  # Fewer than are served. Their noise widens the sets a little.


class Trial(NamedTuple):
    """Held-out rows that lack the same values, with their draws' uncalibrated votes."""

    y: Ints
    groups: Ints
    draws: Draws
    votes: Floats


def try_withholding(
    voter: Voter, mixture: Mixture, dataset: Dataset, unseen: Ints, share: float, seed: int
) -> list[Trial]:
    """Vote on the `unseen` rows with few or many values hidden. They are `share` of all rows."""
    rng, classes = np.random.default_rng(seed), np.unique(dataset.y[unseen])
    # Each class has its own floor, so each gets as many.
    work_ups = min(_WORK_UPS, max(_CELLS // dataset.X.shape[1], _FEWEST_WORK_UPS))
    each = math.ceil(share * work_ups / max(len(classes), 2))
    by_class = [np.resize(rng.permutation(unseen[dataset.y[unseen] == k]), each) for k in classes]
    chosen, drawn = rng.permutation(np.concatenate(by_class)), voter.preprocessor.drawn
    n_masks, start, trials = min(math.ceil(share * _MASKS), len(chosen)), rng.random(), []
    for place, rows in enumerate(np.array_split(chosen, n_masks)):
        X, hidden = dataset.X[rows], _some_features(mixture, (place + start) / n_masks, rng)
        X[:, hidden[drawn[hidden]]] = np.nan
        # With one set of draws for all, its error would shift the floors instead of widening them.
        draws = mixture.draw(X, drawn, most=_DRAWS, seed=1 + int(rng.integers(_MASKS)))
        votes = voter.predict_proba(draws.rows)
        trials.append(
            Trial(dataset.y[rows], dataset.groups[rows], draws._replace(rows=X[:0]), votes)
        )
    return trials


def pooled(trials: Sequence[Trial], calibration: Calibration) -> PartialWorkUps:
    """With no trial at all there is no work-up, and every set of a case with gaps is whole."""
    none, no_rows = np.empty((0, len(calibration.bias))), np.empty(0, np.int64)
    parts = (
        (average(calibration.apply(votes), draws), draws.known + np.zeros(none.shape[1]), y, groups)
        for y, groups, draws, votes in trials
    )
    return PartialWorkUps(
        *map(np.concatenate, zip((none, none, no_rows, no_rows), *parts, strict=True))
    )


def predict_fold(predictor: Predictor, X: Floats) -> Prediction:
    """As served, but a long table's gaps get fewer draws, whose noise costs a little log loss."""
    return predictor.predict(X, most=DRAWS if len(X) <= _LONG_FOLD else _DRAWS)


def withheld_steps(
    predictor: Predictor, decider: Decider, test: Dataset, share: float
) -> Iterator[Withheld]:
    """Answers to some of the rows, `share` of all, as the most telling tests are withheld."""
    rows = np.random.default_rng(0).permutation(len(test.y))[: math.ceil(share * _REPORTED_ROWS)]
    strength, tests = telling(predictor.mixture), tests_of(test.schema.features)
    tests.sort(key=lambda test: -strength[test.columns].max())
    for count in sorted({1, round(len(tests) / 3), round(2 * len(tests) / 3)} - {0, len(tests)}):
        X = test.X[rows]
        X[:, np.concatenate([test.columns for test in tests[:count]])] = np.nan
        yield Withheld(count, len(tests), rows, *decider.decide(*predictor.predict(X)))


def telling(mixture: Mixture) -> Floats:
    """(features,): how well each alone tells the classes apart."""
    return np.asarray(np.sqrt(mixture.priors @ (mixture.contrasts**2 + 2 * mixture.widths**2)))


def _some_features(mixture: Mixture, depth: float, rng: np.random.Generator) -> Ints:
    """A `depth` of them all. Random ones mostly leave enough, so some masks lean to the best."""
    strength = telling(mixture)
    lean = rng.choice([0, 2, 6]) * strength / (strength.max() + 1e-12)
    order = np.argsort(-lean - rng.standard_normal(len(lean)))
    return order[: 1 + int(depth * len(lean))]

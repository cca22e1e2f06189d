"""The families made of trees. Their sizes are set by what a case may cost to serve."""

import math
from typing import Any

import numpy as np

from concilium.ensembles.council.rows import TrainingRows
from concilium.ensembles.growing import Growth, grow
from concilium.ensembles.packed import convert
from concilium.ensembles.packed.trees import Trees
from concilium.ensembles.resampling import Sampler
from concilium.errors import Unavailable

_SMOOTHING = 0.01  # A few dozen trees cannot tell a probability from zero below this.
_FOREST_CELLS = 300_000
_BOOSTING_CELLS = 40_000_000
_ROUNDS = 100
_LEAF_VALUES = 2048  # A tree's leaves times the classes.


def random_forest(sample: TrainingRows) -> Trees:
    return _forest(sample, 40, math.isqrt(sample.X.shape[1]), at_random=False, least_rows=2)


def extra_trees(sample: TrainingRows) -> Trees:
    return _forest(sample, 60, max(sample.X.shape[1] // 2, 1), at_random=True, least_rows=1)


def boosted_trees(sample: TrainingRows) -> Trees:
    n_classes = sample.n_classes
    sample = sample.at_most(_BOOSTING_CELLS / (sample.X.shape[1] * n_classes))
    settings = {
        "objective": "binary" if n_classes == 2 else "multiclass",
        "num_class": 1 if n_classes == 2 else n_classes,
        "learning_rate": 0.08,
        "num_leaves": 8,
        "min_data_in_leaf": 5,
        "min_data_in_bin": 1,
        "lambda_l2": 1,
        "feature_fraction_bynode": 0.5,
        "seed": sample.seed,
        "num_threads": 1,
        "deterministic": True,
        "force_col_wise": True,
        "verbosity": -1,
    }
    lightgbm = _lightgbm()
    rows = lightgbm.Dataset(sample.X, sample.y, weight=sample.weights)
    booster = lightgbm.train(settings, rows, _ROUNDS, keep_training_booster=True)
    return Trees.of([convert.lightgbm_trees(booster, range(n_classes), n_classes)], logits=True)


def _forest(
    sample: TrainingRows, n_trees: int, features: int, at_random: bool, least_rows: int
) -> Trees:
    """Every tree draws its own rows from each class, so a forest sees most of a large table."""
    rng, n_classes = np.random.default_rng(sample.seed), sample.n_classes
    n_rows, width = sample.X.shape
    sampler = Sampler(sample.y, min(n_rows, max(_FOREST_CELLS // width, 500)))
    draw = sampler.subset if at_random else sampler.draw
    most_leaves = max(_LEAF_VALUES // n_classes, 2 * n_classes)
    how, trees = Growth(features, at_random, least_rows, 0.5 / most_leaves, depth=20), []
    for seed in rng.integers(2**31, size=n_trees).tolist():
        tree = grow(sample.by_rank, sample.y, draw(rng) * sample.weights, n_classes, how, seed)
        values = (tree.values + _SMOOTHING) / ((1 + _SMOOTHING * n_classes) * n_trees)
        trees.append(tree._replace(values=values))
    return Trees.of([trees])


def _lightgbm() -> Any:
    try:
        import lightgbm
    except OSError as error:
        raise Unavailable(
            "The method `auto` needs the system's OpenMP library: install libgomp1 (on macOS, "
            "libomp), or name another method."
        ) from error
    return lightgbm

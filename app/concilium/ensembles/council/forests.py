"""The families that average trees. Their sizes are set by what a case may cost to serve."""

import math

import numpy as np

from concilium.ensembles.council.rows import TrainingRows
from concilium.ensembles.growing import Growth, grow
from concilium.ensembles.packed.trees import Trees
from concilium.ensembles.resampling import Sampler

_SMOOTHING = 0.01  # A few dozen trees cannot tell a probability from zero below this.
_FOREST_CELLS = 300_000
_LEAF_VALUES = 2048  # A tree's leaves times the classes.


def random_forest(sample: TrainingRows) -> Trees:
    return _forest(sample, 40, math.isqrt(sample.X.shape[1]), at_random=False, least_rows=2)


def extra_trees(sample: TrainingRows) -> Trees:
    return _forest(sample, 60, max(sample.X.shape[1] // 2, 1), at_random=True, least_rows=1)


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

"""The council's boosted trees, whose size follows the data where there are rows to judge it by."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from concilium.arrays import Bools, Floats, Ints
from concilium.ensembles.council.packed import Recoded, with_rates
from concilium.ensembles.council.rows import TrainingRows
from concilium.ensembles.packed import convert
from concilium.ensembles.packed.parts import Block
from concilium.ensembles.packed.trees import Trees
from concilium.errors import Unavailable

ROWS_TO_SIZE = 2000
"""On fewer, the best of several sizes is mostly the luckiest."""

_CELLS = 60_000_000
_MOST_TREES = 900  # Rounds times classes, which is what a case costs to serve.
_ROWS_FOR_DEEP = 30_000  # On more, shallow trees take too many rounds to be worth trying.
_PATIENCE = 15
_FEWEST_CODES, _MOST_CODES = 32, 10_000
_MOST_CODED = 8
_PSEUDO_COUNT = 10


@dataclass(frozen=True, order=True)
class Booster:
    """Called with rows, it fits a member of this size."""

    rounds: int = 100
    leaves: int = 8
    least_rows: int = 5
    penalty: float = 1
    rate: float = 0.08
    by_patient: bool = True  # Whether a patient's rows share their weight.
    coded: tuple[int, ...] = ()  # Columns that it also reads through their class rates.

    def __call__(self, sample: TrainingRows) -> Block:
        n_classes, (booster, rates) = sample.n_classes, self._train(sample)
        trees = convert.lightgbm_trees(booster, range(n_classes), n_classes)
        member = Trees.of([trees], logits=True)
        return Recoded(np.array(self.coded), rates, member) if self.coded else member

    def stopped(self, sample: TrainingRows, unseen: TrainingRows) -> tuple[float, "Booster"]:
        """The least loss on the unseen rows, and the size that reaches it."""
        rounds = max(_MOST_TREES // max(sample.n_classes, 3), self.rounds)
        booster, _ = replace(self, rounds=rounds)._train(sample, unseen)
        [loss] = booster.best_score["valid_0"].values()
        # More rows bear more rounds, and the final member has the unseen ones too.
        more = (1 + len(unseen.y) / len(sample.y)) ** 0.5
        return loss, replace(self, rounds=round(booster.best_iteration * more))

    def _train(
        self, sample: TrainingRows, unseen: TrainingRows | None = None
    ) -> tuple[Any, Floats]:
        n_classes, lightgbm = sample.n_classes, _lightgbm()
        sample = sample.at_most(_CELLS / (sample.X.shape[1] * n_classes))
        coded = np.array(self.coded, np.int64)
        rates = _rates(sample, coded, np.ones(len(sample.y), np.bool_))
        X = _with_rates_of_others(sample, coded) if self.coded else sample.X
        settings = {
            "objective": "binary" if n_classes == 2 else "multiclass",
            "num_class": 1 if n_classes == 2 else n_classes,
            "learning_rate": self.rate,
            "num_leaves": self.leaves,
            "min_data_in_leaf": self.least_rows,
            "min_data_in_bin": 1,
            "lambda_l2": self.penalty,
            "feature_fraction_bynode": 0.5,
            "seed": sample.seed,
            "num_threads": 1,
            "deterministic": True,
            "force_row_wise" if len(sample.y) > 20_000 else "force_col_wise": True,
            "verbosity": -1,
        }
        weights = sample.weights if self.by_patient else None
        rows, watched = lightgbm.Dataset(X, sample.y, weight=weights), {}
        if unseen:
            watched = {
                "valid_sets": [rows.create_valid(with_rates(unseen.X, coded, rates), unseen.y)],
                "callbacks": [lightgbm.early_stopping(_PATIENCE, verbose=False)],
            }
        booster = lightgbm.train(settings, rows, self.rounds, keep_training_booster=True, **watched)
        return booster, rates


_DEEP = Booster(leaves=31, least_rows=20, penalty=10, rate=0.1, by_patient=False)


def sized(sample: TrainingRows, unseen: TrainingRows) -> Booster:
    """The best on the unseen rows: shallow or deep trees, with or without the codes' rates."""
    sizes = (_DEEP,) if len(sample.y) > _ROWS_FOR_DEEP else (Booster(), _DEEP)
    loss, best = min(size.stopped(sample, unseen) for size in sizes)
    roughness = {j: _roughness(column, sample) for j, column in enumerate(sample.X.T)}
    rough = sorted(filter(lambda j: roughness[j] > 5, roughness), key=lambda j: -roughness[j])
    if coded := tuple(rough[:_MOST_CODED]):
        recoded = (replace(size, coded=coded).stopped(sample, unseen) for size in sizes)
        best = min((loss, best), *recoded)[1]
    return best


def _roughness(column: Floats, sample: TrainingRows) -> float:
    """By how many standard errors neighbouring codes differ in their classes more than by chance.

    Trees find a smooth trend by themselves, and a category of many values only slowly.
    """
    if column.min() < 0 or not _FEWEST_CODES < column.max() < _MOST_CODES or (column % 1).any():
        return 0.0
    counts = _counts(column, sample.y, (int(column.max()) + 1, sample.n_classes))
    sizes = counts.sum(axis=1, keepdims=True)
    counts, sizes = counts[sizes[:, 0] > 0], sizes[sizes[:, 0] > 0]
    chance = (counts.sum(axis=0) + 1) / len(column) * (1 / sizes[1:] + 1 / sizes[:-1])
    freedom = (len(sizes) - 1) * (sample.n_classes - 1) + 1
    return float(
        ((np.diff(counts / sizes, axis=0) ** 2 / chance).sum() - freedom) / (3 * freedom) ** 0.5
    )


def _counts(codes: Floats, y: Ints, shape: tuple[int, int]) -> Ints:
    cells = codes.astype(np.int64) * shape[1] + y
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def _rates(sample: TrainingRows, coded: Ints, among: Bools) -> Floats:
    """As `Recoded` holds them, drawn toward the whole table's."""
    codes, y = sample.X[:, coded][among], sample.y[among]
    shape = int(codes.max(initial=0)) + 2, sample.n_classes
    counts = np.array([_counts(column, y, shape) for column in codes.T]).reshape(-1, *shape)
    shares = np.bincount(sample.y, minlength=sample.n_classes) / len(sample.y)
    return np.asarray(
        (counts + _PSEUDO_COUNT * shares) / (counts.sum(axis=2, keepdims=True) + _PSEUDO_COUNT)
    )


def _with_rates_of_others(sample: TrainingRows, coded: Ints) -> Floats:
    """Cross-fitted: a rate that counted the row itself would give its label away."""
    X = np.empty((len(sample.y), sample.X.shape[1] + len(coded) * sample.n_classes))
    folds = np.random.default_rng(sample.seed).integers(5, size=len(X))
    for held in (folds == fold for fold in range(5)):
        X[held] = with_rates(sample.X[held], coded, _rates(sample, coded, ~held))
    return X


def _lightgbm() -> Any:
    try:
        import lightgbm
    except OSError as error:
        raise Unavailable(
            "The method `auto` needs the system's OpenMP library: install libgomp1 (on macOS, "
            "libomp), or name another method."
        ) from error
    return lightgbm

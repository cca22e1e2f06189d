"""Compiling every kernel that serving needs, before any model is loaded."""

import numpy as np

from concilium.diagnosis.model import Model
from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.scoring.calibration import Calibration
from concilium.diagnosis.scoring.cutoffs import Cutoffs
from concilium.diagnosis.scoring.mixture import FAR, Mixture
from concilium.diagnosis.scoring.novelty import Novelty
from concilium.diagnosis.scoring.predictor import Predictor
from concilium.diagnosis.scoring.preprocessing import Preprocessor
from concilium.diagnosis.scoring.voter import Voter
from concilium.ensembles.council.packed import (
    Additive,
    Knots,
    LogPool,
    Quadratic,
    Recoded,
    Rescaled,
)
from concilium.ensembles.packed.dense import Dense, Layer
from concilium.ensembles.packed.ensemble import PackedEnsemble
from concilium.ensembles.packed.neighbours import Neighbours
from concilium.ensembles.packed.parts import Block, Combiner
from concilium.ensembles.packed.per_case import ByDistance, ByVariance, Sequel
from concilium.ensembles.packed.second_level import SharesAndConstant
from concilium.ensembles.packed.trees import Tree, Trees
from concilium.tables.dataset import Dataset
from concilium.tables.schema import Feature, Schema


def compile_kernels() -> None:
    """Answer a case with toy models that between them use every kernel. Needs no scikit-learn."""
    for block, combiner in _toys():
        model = _model_around(PackedEnsemble([block], combiner, ["toy"], 1, 2))
        for value in (0, None):
            case = model.encoder.encode({"x": value}, may_be_empty=True)
            model.members.render(model.answer([case])[0].votes)
            model.suggest(case)


def _toys() -> list[tuple[Block, Combiner]]:
    """Each has one member, one feature and two classes."""
    one, halves = np.ones(1), np.full((1, 2), 0.5)
    leaf = Tree(np.zeros(1, np.uint32), one, np.zeros((1, 2), np.uint32), halves)
    dense = Dense.of([[Layer(halves, halves[0])]])
    points = Neighbours.of(one[None], one, halves, np.ones((1, 1), np.bool_))
    knots, pool = Knots(np.zeros(1, np.int64), halves), LogPool(one, halves[0])
    return [
        (Additive(knots, np.ones((1, 2, 2))), pool),
        (Recoded(knots.features, halves[None], Trees.of([[leaf]])), pool),
        (Rescaled(knots, halves, dense), pool),
        (Quadratic(np.ones((2, 1)), np.ones((2, 1, 1)), halves[0], 1.0), pool),
        (Trees.of([[leaf]], logits=True), SharesAndConstant("votes", one, halves[0])),
        (dense, ByVariance("average", (dense,))),
        (points, ByDistance("product", "dudani", points)),
        (dense, Sequel("average", np.zeros(1, np.int64), one)),
    ]


def _model_around(ensemble: PackedEnsemble) -> Model:
    schema = Schema(target="y", classes=["a", "b"], features=[Feature(name="x", type="number")])
    dataset = Dataset(schema, np.arange(2.0)[:, None], np.arange(2))
    preprocessor, _ = Preprocessor.fit(schema.features, dataset.X, seed=0)
    one, halves = np.ones(1), np.full(2, 0.5)
    voter, cuts = Voter(preprocessor, ensemble, np.ones(2, np.bool_)), np.array([[[-FAR, FAR]]])
    flat, nominal = one[None], np.zeros(1, np.bool_)
    mixture = Mixture(flat, nominal, ~nominal, one, cuts, np.zeros((1, 1, 1)), flat, flat, 1.0)
    return Model(
        schema,
        Recipe(),
        {},
        Predictor(voter, Calibration(1.0, halves, halves), mixture),
        Cutoffs(halves, halves, 1.0, np.zeros((2, 2)), halves),
        Novelty.fit(dataset, one, seed=0),
        one,
        one,
    )

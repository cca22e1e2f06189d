"""Damaged arrays are refused, or else scored without a step out of bounds.

Compiled kernels check no index, so a miss could go unseen. Run this file with NUMBA_BOUNDSCHECK=1
and an empty NUMBA_CACHE_DIR to make it an error.
"""

import copy
import os

import numpy as np
import pytest
from sklearn.datasets import make_classification

from concilium.diagnosis.methods import METHODS
from concilium.ensembles import Bagging
from concilium.ensembles.packed.ensemble import PackedEnsemble
from concilium.ensembles.packed.parts import KINDS
from concilium.errors import DamagedArtifact, InvalidInput

X, y = make_classification(60, 5, random_state=0)
TRIALS = int(os.environ.get("FUZZ_TRIALS", "250"))
RECIPES = [
    ("auto", {"n_members": None}),
    ("logitboost", {}),
    ("f_bagging", {}),
    ("stacked_networks", {}),
    ("bagging", {"member": "knn", "voting": "dudani"}),
    ("bagging", {"voting": "sequel"}),
    *[("bagging", {"combiner": rule}) for rule in ("least_squares", "variance", "threshold")],
]
ODD_VALUES = [None, True, -1, 0, 1, 2, 7, 2**70, 0.5, np.nan, "", "0", [], [0], {}, {"array": "0"}]


def damage_array(array, rng):
    array = array.copy()
    match rng.integers(8):
        case 0:
            return array[:-1]
        case 1:
            return array[..., 1:]
        case 2:
            return array.astype(bool if array.dtype.kind == "f" else float)
        case 3:
            return array[None]
        case 4:
            return rng.permuted(array)
        case 5:
            array.reshape(-1).view(np.uint8)[rng.integers(array.nbytes)] = rng.integers(256)
        case _:
            value = rng.choice([-1, 0, 1, len(array) - 1, len(array), 2**31, rng.integers(12)])
            array.flat[rng.integers(array.size)] = np.array(value).astype(array.dtype)
    return array


def places(node):
    """Every (container, key) within a description."""
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    return [place for key in keys for place in [(node, key), *places(node[key])]]


def damage(description, arrays, rng):
    description, arrays = copy.deepcopy(description), dict(arrays)
    spots, name = places(description), rng.choice(list(arrays))
    (container, key), (other, other_key) = (spots[i] for i in rng.integers(len(spots), size=2))
    match rng.integers(6):
        case 0:
            del container[key]
        case 1:
            container[key] = copy.deepcopy(other[other_key])
        case 2:
            values = ODD_VALUES + list(KINDS)
            container[key] = values[rng.integers(len(values))]
        case _:
            arrays[name] = damage_array(arrays[name], rng)
    return description, arrays


@pytest.mark.parametrize(("method", "params"), RECIPES)
def test_random_damage(method, params):
    packed = METHODS[method](**{"n_members": 3} | params).build(0, 1).fit(X, y).packed_
    stored = packed.to_arrays()
    rng, refused = np.random.default_rng(0), 0
    for _ in range(TRIALS):
        try:
            loaded = PackedEnsemble.from_arrays(*damage(*stored, rng))
        except DamagedArtifact:
            refused += 1
            continue
        votes = loaded.vote(rng.normal(0, 2, (40, loaded.n_features)))
        assert votes.members.shape == (40, len(packed.member_ids), 2)
        np.testing.assert_allclose(votes.probabilities.sum(axis=1), 1)
    assert TRIALS / 2 < refused < TRIALS


@pytest.mark.parametrize(
    ("field", "place", "value"),
    [
        ("children", 1, 0),  # A cycle.
        ("children", 0, "last"),  # A second child past the end.
        ("slots", 0, 10),
        ("roots", 0, 10_000),
        ("firsts", 1, 10_000),
        ("thresholds", 0, np.nan),
        ("values", 0, -1),
    ],
)
def test_unsafe_trees_are_refused(field, place, value):
    description, arrays = Bagging(n_members=3, random_state=0).fit(X, y).packed_.to_arrays()
    array = arrays[description["blocks"][0][field]["array"]]
    array[place] = len(array) - 1 if value == "last" else value
    with pytest.raises(DamagedArtifact, match="tree"):
        PackedEnsemble.from_arrays(description, arrays)


def test_a_later_format_is_refused():
    description, arrays = Bagging(n_members=1).fit(X, y).packed_.to_arrays()
    with pytest.raises(DamagedArtifact, match="format"):
        PackedEnsemble.from_arrays(description | {"format": 2}, arrays)


def test_cases_of_the_wrong_width_never_reach_a_kernel():
    with pytest.raises(InvalidInput, match="cases, 5"):
        Bagging(n_members=1).fit(X, y).packed_.predict_proba(X[:, :4])

import subprocess
import sys

import numpy as np
import pytest

from concilium.diagnosis.artifact import dump_model, load_model
from concilium.diagnosis.methods import METHODS
from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.training import fit_model
from concilium.tables.cases import Case

RECIPES = {
    **{name: Recipe(method=name, params={"n_members": 4}) for name in METHODS},
    **{
        "-".join(params.values()): Recipe(method="bagging", params={"n_members": 2, **params})
        for params in (
            {"member": "knn", "voting": "dudani"},
            {"voting": "sequel"},
            {"combiner": "variance"},
        )
    },
    "default": Recipe(),
}

SERVE = """
import gc, pathlib, sys
from numba.extending import is_jitted
from concilium.diagnosis.artifact import load_model
from concilium.diagnosis.scoring.warm_up import compile_kernels

def compiled():
    kernels = filter(is_jitted, gc.get_objects())
    return {(k.__module__, k.__name__, str(types)) for k in kernels for types in k.signatures}

compile_kernels()
before = compiled()
for path in pathlib.Path(sys.argv[1]).iterdir():
    model = load_model(path.read_bytes())
    model.explain(model.encoder.encode(model.typical_case() | {"x0": 2}))
print(*sorted(compiled() - before))
print(*{"sklearn", "lightgbm", "scipy.stats", "polars"} & set(sys.modules))
"""


@pytest.fixture(scope="module")
def models(clinic):
    return {name: fit_model(clinic(80), recipe) for name, recipe in RECIPES.items()}


@pytest.mark.parametrize("name", RECIPES)
def test_an_answer_survives_storing_and_batching(models, clinic, name):
    model = models[name]
    cases = [Case(row, ()) for row in clinic(70, seed=1).X.tolist()]
    answers = load_model(dump_model(model)).answer(cases)
    assert answers == [model.answer([case])[0] for case in cases]
    probabilities = np.array([list(a.summary["probabilities"].values()) for a in answers])
    assert 0 < probabilities.min() < probabilities.max() < 1
    assert probabilities.sum(axis=1) == pytest.approx(1)


def test_a_warmed_up_server_compiles_nothing_more_and_imports_no_training_library(models, tmp_path):
    for name, model in models.items():
        (tmp_path / name).write_bytes(dump_model(model))
    ran = subprocess.run([sys.executable, "-c", SERVE, tmp_path], capture_output=True, text=True)
    assert (ran.stdout.split(), ran.stderr) == ([], "")

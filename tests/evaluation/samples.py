"""Made-up held-out predictions, for the tests of evaluation and of reports."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from concilium.evaluation.held_out import HeldOut
from concilium.tables.dataset import Dataset
from concilium.tables.schema import Feature, Schema

FEATURES = (
    Feature(name="Age", type="number", min=20, max=90),
    Feature(name="Sex", type="category", categories=["f", "m"]),
    Feature(name="ALT", type="number", min=0, max=99, unit="U/L"),
)


def guesses(y, classes, skill=1.5, seed=0):
    """Calibrated probabilities, as informative as `skill` says."""
    signal = skill * np.eye(classes)[y] + np.random.default_rng(seed).normal(size=(len(y), classes))
    return softmax(skill * signal + np.log(np.bincount(y, minlength=classes) + 0.5), axis=1)


def held_out(counts=(180, 120), skill=1.5, seed=0, normal=(), **given):
    random = np.random.default_rng(seed + 1000)
    y = random.permutation(np.repeat(np.arange(len(counts)), counts))
    X = random.uniform([20, 0, 0], [90, 2, 99], (len(y), 3))
    X[:, 1] //= 1
    classes = list("abcdefghijklmnopqrstuvwxyz"[: len(counts)])
    schema = Schema(target="diagnosis", classes=classes, normal=normal, features=FEATURES)
    return HeldOut(Dataset(schema, X, y), guesses(y, len(counts), skill, seed), **given)


def complete(counts=(180, 120), skill=1.5, seed=0):
    """With every optional part."""
    plain = held_out(counts, skill, seed, normal=["a"])
    y, probabilities = plain.dataset.y, plain.probabilities
    return HeldOut(
        plain.dataset,
        probabilities,
        sets=probabilities > 0.05,
        flags=probabilities[:, 0] < 0.7,
        folds=np.arange(len(y)) % 5,
        baseline=guesses(y, len(counts), skill / 2, seed + 1),
        importance=np.array([[0.1, -0.01, 0.12], [0.12, 0.01, 0.14]]),
        diversity={"disagreement": 0.2, "q_statistic": None},
        coverage=0.9,
    )


def with_context(given, column, values, **roles):
    """`given`, with one context column. `roles` may name it as the site or the date."""
    schema = given.dataset.schema.model_copy(update={"context": [column], **roles})
    dataset = replace(given.dataset, schema=schema, context=np.asarray(values, float)[:, None])
    return replace(given, dataset=dataset)

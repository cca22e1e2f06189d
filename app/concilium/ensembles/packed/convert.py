"""Fitted scikit-learn and LightGBM models as `Tree`s and `Layer`s, read from public attributes.

Classifiers must have been fitted on class indices. Outputs are aligned by the model's own
`classes_`, so a class that it never saw gets probability 0.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from concilium.arrays import Floats, Ints
from concilium.ensembles.packed.dense import Layer
from concilium.ensembles.packed.kernels import kernel
from concilium.ensembles.packed.tree_walk import Indices
from concilium.ensembles.packed.trees import Tree

NEVER = -1e300
"""The score of a class that a member never saw."""
LIGHTGBM_ZERO = float(np.float32(1e-35))
"""LightGBM reads any value this close to zero as zero."""


def sklearn_tree(model: Any, n_classes: int, share: float = 1.0) -> Tree:
    values = np.zeros((model.tree_.node_count, n_classes))
    values[:, model.classes_.astype(np.int64)] = model.tree_.value[:, 0] * share
    return sklearn_splits(model, values)


def sklearn_splits(model: Any, values: Floats) -> Tree:
    """Any scikit-learn tree, with `values` (nodes, classes) for outputs."""
    tree = model.tree_
    fields = tree.feature, tree.threshold, tree.children_left, tree.children_right
    return Tree(*_sklearn_nodes(*fields, tree.missing_go_to_left), values)


@kernel
def _sklearn_nodes(
    features: Ints, cuts: Floats, left: Ints, right: Ints, missing_left: Any
) -> tuple[Indices, Floats, Indices]:
    slots, thresholds = np.zeros(len(cuts), np.uint32), np.zeros(len(cuts))
    children = np.empty((len(cuts), 2), np.uint32)
    for node in range(len(cuts)):
        children[node] = node
        if left[node] >= 0:
            children[node, 0], children[node, 1] = left[node], right[node]
            slots[node] = 2 * features[node] + (missing_left[node] == 0)
            thresholds[node] = _before_rounding(cuts[node])
    return slots, thresholds, children


@kernel
def _before_rounding(cut: float) -> float:
    """The largest x with `float32(x) <= cut`, as scikit-learn rounds a value before comparing.

    Moving the rounding into the threshold lets one kernel score every library's trees exactly.
    """
    if cut >= np.finfo(np.float32).max:  # A split between missing and present values.
        return 1e300
    below = np.float32(cut)
    if below > cut:
        below = np.nextafter(below, np.float32(-np.inf))
    middle = (np.float64(below) + np.float64(np.nextafter(below, np.float32(np.inf)))) / 2
    return float(middle if np.float32(middle) == below else np.nextafter(middle, -np.inf))


def lightgbm_trees(booster: Any, classes: Sequence[int] | Ints, n_classes: int) -> list[Tree]:
    """The trees of one member with `logits`, from a binary or multiclass `Booster`.

    `classes` gives the index among `n_classes` of each label that the booster was trained on.
    """
    sections = booster.model_to_string().split("end of trees")[0].split("\nTree=")[1:]
    per_round = booster.num_model_per_iteration()
    columns = np.eye(n_classes)[np.asarray(classes)[-per_round:]]
    trees = [_lightgbm_tree(text, columns[i % per_round]) for i, text in enumerate(sections)]
    trees[0].values[:, np.setdiff1d(np.arange(n_classes), classes)] = NEVER
    return trees


def _lightgbm_tree(text: str, column: Floats) -> Tree:
    lines = dict(line.split("=") for line in text.splitlines() if "=" in line)
    leaves, cuts = (np.array(lines[name].split(), float) for name in ("leaf_value", "threshold"))
    names = "split_feature", "decision_type", "left_child", "right_child"
    splits = np.array([lines[name].split() for name in names], np.int64)
    if (splits[1] & 0b101).any():
        raise ValueError("Categorical splits and zero_as_missing cannot be packed")
    values = np.zeros((len(cuts) + len(leaves), len(column)))
    values[len(cuts) :] = leaves[:, None] * column
    return Tree(*_lightgbm_nodes(splits, cuts), values)


@kernel
def _lightgbm_nodes(splits: Ints, cuts: Floats) -> tuple[Indices, Floats, Indices]:
    """LightGBM numbers its splits from 0 and its leaves from -1 down. Here leaves come last."""
    size = 2 * len(cuts) + 1
    slots, thresholds = np.zeros(size, np.uint32), np.zeros(size)
    children = np.arange(size).repeat(2).astype(np.uint32).reshape(size, 2)
    for node, cut in enumerate(cuts):
        feature, decision, left, right = splits[:, node]
        # Bit 8: the feature had missing values, and bit 2 sends them left. If not, they count as 0.
        missing_right = (decision & 2) == 0 if decision & 8 else cut < 0
        slots[node] = 2 * feature + missing_right
        thresholds[node] = np.nextafter(cut, -1.0) if cut == -LIGHTGBM_ZERO else min(cut, 1e300)
        children[node, 0] = left if left >= 0 else len(cuts) + ~left
        children[node, 1] = right if right >= 0 else len(cuts) + ~right
    return slots, thresholds, children


def sklearn_linear(model: Any, n_classes: int) -> list[Layer]:
    """Logistic regression or linear discriminant analysis."""
    return [output_layer(model.coef_.T, model.intercept_, model.classes_, n_classes)]


def sklearn_network(model: Any, n_classes: int) -> list[Layer]:
    *hidden, (weights, bias) = zip(model.coefs_, model.intercepts_, strict=True)
    layers = [Layer(w, b, model.activation) for w, b in hidden]
    return [*layers, output_layer(weights, bias, model.classes_, n_classes)]


def output_layer(weights: Floats, bias: Floats, classes: Ints, n_classes: int) -> Layer:
    """One score a class. A two-class model scores only its second class, against 0."""
    layer = Layer(np.zeros((len(weights), n_classes)), np.full(n_classes, NEVER))
    layer.bias[classes] = 0.0
    scored = classes[-len(bias) :]
    layer.weights[:, scored], layer.bias[scored] = weights, bias
    return layer

"""Dense layers ending in a softmax: networks, logistic models and discriminants."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from concilium.arrays import Floats, Ints
from concilium.ensembles.packed.kernels import kernel, softmax
from concilium.ensembles.packed.parts import Block, expect, require

ACTIVATIONS = ("identity", "relu", "tanh", "cos")
"""Stored by position, so only ever append."""


class Layer(NamedTuple):
    weights: Floats  # (inputs, outputs)
    bias: Floats
    activation: str = "identity"

    def after_scaling(self, centre: Floats, scale: Floats) -> "Layer":
        """The layer that takes X, given this one, which takes `(X - centre) / scale`."""
        weights = self.weights / scale[:, None]
        return Layer(weights, self.bias - (centre[:, None] * weights).sum(axis=0), self.activation)


@dataclass(frozen=True, eq=False)
class Dense(Block):
    """Members of one shape. A row of `parameters` is each layer's bias, then its weights."""

    kind = "dense"
    parameters: Floats
    widths: Ints
    activations: Ints

    @classmethod
    def of(cls, members: Sequence[Sequence[Layer]]) -> Self:
        parameters = [
            np.concatenate([part for layer in layers for part in (layer.bias, layer.weights.flat)])
            for layers in members
        ]
        widths = [len(members[0][0].weights), *(len(layer.bias) for layer in members[0])]
        activations = [ACTIVATIONS.index(layer.activation) for layer in members[0]]
        return cls(np.array(parameters, np.float64), np.array(widths), np.array(activations))

    @cached_property
    def n_members(self) -> int:
        return len(self.parameters)

    def score(self, X: Floats) -> Floats:
        return _score(X, self.parameters, self.widths, self.activations)

    def check(self, n_features: int, n_classes: int) -> None:
        expect(self.activations, "activations", np.int64, (None,), 0, len(ACTIVATIONS) - 1)
        expect(self.widths, "layer widths", np.int64, (len(self.activations) + 1,), 1, 2**20)
        require(self.widths[0] == n_features and self.widths[-1] == n_classes, "layer widths")
        size = int(((self.widths[:-1] + 1) * self.widths[1:]).sum())
        expect(self.parameters, "layer weights", np.float64, (None, size))


@kernel
def _score(X: Floats, parameters: Floats, widths: Ints, activations: Ints) -> Floats:
    out = np.empty((len(X), len(parameters), widths[-1]))
    inputs, outputs = np.empty(widths.max()), np.empty(widths.max())
    for member in range(len(parameters)):
        for case in range(len(X)):
            for i in range(widths[0]):
                inputs[i] = X[case, i]
            at = 0
            for layer in range(len(activations)):
                width = widths[layer + 1]
                for j in range(width):
                    outputs[j] = parameters[member, at + j]
                at += width
                for i in range(widths[layer]):
                    for j in range(width):
                        outputs[j] += inputs[i] * parameters[member, np.uint64(at + j)]
                    at += width
                for j in range(width):
                    inputs[j] = _activate(outputs[j], activations[layer])
            for k in range(widths[-1]):
                out[case, member, k] = inputs[k]
    softmax(out.reshape(-1, widths[-1]))
    return out


@kernel
def _activate(value: float, activation: int) -> float:
    if activation == 0:
        return value
    if activation == 1:
        return max(value, 0.0)
    return math.tanh(value) if activation == 2 else math.cos(value)

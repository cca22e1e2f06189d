"""The headline metrics."""

import numpy as np

from concilium.arrays import Floats
from concilium.evaluation.resampling import Figure, Sample


def measure(sample: Sample, probabilities: Floats) -> dict[str, Figure]:
    truth = sample.y[:, None] == np.arange(probabilities.shape[1])
    squared_error = ((probabilities - truth) ** 2).sum(axis=1)
    return {
        "log_loss": sample.mean(-np.log(np.maximum(probabilities[truth], 1e-6))),
        "brier": sample.mean(squared_error / (2 if truth.shape[1] == 2 else 1)),
        "accuracy": sample.mean(probabilities.argmax(axis=1) == sample.y),
    }

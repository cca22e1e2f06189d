"""The headline metrics, for any number of classes."""

import math
from dataclasses import replace

import numpy as np

from concilium.arrays import Bools, Floats
from concilium.evaluation.statistics.bootstrap import JEFFREYS, Bootstrap, Figure
from concilium.evaluation.statistics.calibration import calibration_slope, log_of
from concilium.evaluation.statistics.discrimination import auroc

# Standard errors above chance at which the allowance for shared training rows has halved.
FADES_AT = 5


def allow_for_shared_training(sample: Bootstrap, probabilities: Floats) -> Bootstrap:
    """Widen the intervals of out-of-fold probabilities.

    Each row helps to train the models that judge the other folds, so a chance pattern counts
    twice. That doubles the variance where there is nothing to learn, and matters less as the
    signal grows. The rate at which it fades was chosen by simulation.
    """
    area = _mean_auroc(sample, probabilities)
    if area is None or np.ptp(sample.folds) == 0:
        return sample
    signal = max(area.value - 0.5, 0) / area.replicates.std()
    return sample.widened(1 + 1 / (1 + (signal / FADES_AT) ** 2))


def measure(sample: Bootstrap, probabilities: Floats) -> dict[str, Figure]:
    """Every metric that these rows can give."""
    correct = probabilities.argmax(axis=1) == sample.y
    figures = {
        **loss_and_auroc(sample, probabilities),
        "brier": _expected_loss(sample, _squared_errors(probabilities)),
        "accuracy": sample.rate(correct),
        "balanced_accuracy": _balanced_accuracy(sample, correct),
        "calibration_slope": calibration_slope(sample, sample.y, probabilities),
    }
    return {name: figure for name, figure in figures.items() if figure}


def loss_and_auroc(sample: Bootstrap, probabilities: Floats) -> dict[str, Figure]:
    """The two leading metrics, for when many sets of probabilities are to be measured."""
    loss, area = _expected_loss(sample, -log_of(probabilities)), _mean_auroc(sample, probabilities)
    return {"log_loss": loss, "auroc": area} if area else {"log_loss": loss}


def _squared_errors(probabilities: Floats) -> Floats:
    """The Brier score for each class that a row might have; halved for two, as is usual."""
    errors = (probabilities**2).sum(axis=1, keepdims=True) - 2 * probabilities + 1
    return np.asarray(errors / (2 if probabilities.shape[1] == 2 else 1))


def _expected_loss(sample: Bootstrap, losses: Floats) -> Figure:
    """`losses` is (rows, classes): what each row would cost if it had that class."""
    ranked = np.sort(losses, axis=1)
    # The imagined patients: a typical row if its first choice is right, and if its second is.
    ends = sample.average(ranked[:, 0]), sample.average(ranked[:, 1])
    figure = sample.mean(losses[np.arange(len(losses)), sample.y], ends)
    return replace(figure, bounds=(0, np.inf))


def _mean_auroc(sample: Bootstrap, probabilities: Floats) -> Figure | None:
    """Each class that is present against the rest, averaged."""
    present = np.unique(sample.y).tolist()
    if probabilities.shape[1] == 2:
        present = [1]
    prior = _shared_prior(len(present))
    each = [auroc(sample, sample.y == k, probabilities[:, k], prior, stream=k) for k in present]
    return Figure.average(found) if (found := [figure for figure in each if figure]) else None


def _balanced_accuracy(sample: Bootstrap, correct: Bools) -> Figure:
    classes = [sample.y == k for k in np.unique(sample.y)]
    prior = _shared_prior(len(classes))
    return Figure.average(
        [sample.take(rows).rate(correct[rows], prior, k) for k, rows in enumerate(classes)]
    )


def _shared_prior(classes: int) -> float:
    """For a mean over classes. The pull of their priors towards a half adds up, while their
    errors partly cancel, so each gets less as they grow in number.
    """
    return JEFFREYS / math.sqrt(classes)

"""What follows from acting on the model: by its first choice, a flag, a threshold or a set."""

import numpy as np

from concilium.arrays import Bools, Floats
from concilium.evaluation.results import DecisionCurve, Estimate, Rates, SetFigures, SetReport
from concilium.evaluation.statistics.bootstrap import Bootstrap, Figure, estimates

THRESHOLDS = [percent / 100 for percent in (1, 2, 3, 4, 5, 7.5, *range(10, 95, 5))]


def rate_figures(sample: Bootstrap, positive: Bools, called: Bools) -> dict[str, Figure]:
    """Sensitivity, specificity and the predictive values, as far as there are rows for each."""
    right = positive == called
    among = {"sensitivity": positive, "specificity": ~positive, "ppv": called, "npv": ~called}
    return {name: sample.take(rows).rate(right[rows]) for name, rows in among.items() if rows.any()}


def rates(sample: Bootstrap, positive: Bools, called: Bools) -> dict[str, Estimate | None]:
    """The fields of `Rates`."""
    return {
        **dict.fromkeys(Rates.model_fields),
        **estimates(rate_figures(sample, positive, called)),
    }


def flag_figures(sample: Bootstrap, positive: Bools, flags: Bools) -> dict[str, Figure]:
    """The same rates, named to stand among other metrics."""
    return {f"flag_{name}": rate for name, rate in rate_figures(sample, positive, flags).items()}


def net_benefit(sample: Bootstrap, positive: Bools, risk: Floats, threshold: float) -> Figure:
    """Vickers and Elkin's: a false alarm costs the odds of the threshold."""
    gains = _gains(positive, threshold) * (risk >= threshold)
    return sample.mean(gains, (-threshold / (1 - threshold), 1), stream=sample.rival)


def _gains(positive: Bools, threshold: float) -> Floats:
    return np.where(positive, 1.0, -threshold / (1 - threshold))


def decision_curve(
    sample: Bootstrap, classes: list[str], positive: Bools, risk: Floats, baseline: Floats | None
) -> DecisionCurve:
    """Net benefit at each threshold: of the model, of acting on all, and of a rival."""
    model, treat_all, plain = [], [], []
    for threshold in THRESHOLDS:
        gains = _gains(positive, threshold)
        model.append(net_benefit(sample, positive, risk, threshold).estimate())
        treat_all.append(sample.average(gains))
        if baseline is not None:
            plain.append(sample.average(gains * (baseline >= threshold)))
    return DecisionCurve(
        classes=classes,
        thresholds=THRESHOLDS,
        model=model,
        treat_all=treat_all,
        baseline=plain or None,
    )


def set_report(
    sample: Bootstrap, sets: Bools, classes: list[str], promised: float | None
) -> SetReport:
    by_class = {classes[k]: sample.y == k for k in np.unique(sample.y)}
    return SetReport(
        **dict(set_figures(sample, sets)),
        promised=promised,
        single=sample.average(sets.sum(axis=1) == 1),
        classes={
            name: set_figures(sample.take(rows), sets[rows]) for name, rows in by_class.items()
        },
    )


def coverage(sample: Bootstrap, sets: Bools) -> Figure:
    """How often the set holds the true class."""
    return sample.rate(sets[np.arange(len(sets)), sample.y])


def set_figures(sample: Bootstrap, sets: Bools) -> SetFigures:
    return SetFigures(
        coverage=coverage(sample, sets).estimate(), mean_size=sample.average(sets.sum(axis=1))
    )

"""What follows from acting on the model: by its first choice, a flag, a threshold or a set."""

import numpy as np

from concilium.arrays import Bools, Floats
from concilium.evaluation.results import DecisionCurve, Estimate, SetFigures, SetReport
from concilium.evaluation.statistics.bootstrap import Bootstrap

THRESHOLDS = [percent / 100 for percent in (1, 2, 3, 4, 5, 7.5, *range(10, 95, 5))]


def rates(sample: Bootstrap, positive: Bools, called: Bools) -> dict[str, Estimate | None]:
    right = positive == called
    among = {"sensitivity": positive, "specificity": ~positive, "ppv": called, "npv": ~called}
    return {name: sample.rate_among(rows, right) for name, rows in among.items()}


def decision_curve(
    sample: Bootstrap, classes: list[str], positive: Bools, risk: Floats, baseline: Floats | None
) -> DecisionCurve:
    """Vickers and Elkin's net benefit: a false alarm costs the odds of the threshold."""
    model, treat_all, plain = [], [], []
    for threshold in THRESHOLDS:
        harm = threshold / (1 - threshold)
        gains = np.where(positive, 1.0, -harm)
        model.append(sample.mean(gains * (risk >= threshold), (-harm, 1)).estimate())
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


def set_figures(sample: Bootstrap, sets: Bools) -> SetFigures:
    covered = sets[np.arange(len(sets)), sample.y]
    return SetFigures(
        coverage=sample.rate(covered).estimate(), mean_size=sample.average(sets.sum(axis=1))
    )

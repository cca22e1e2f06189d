"""An existing score, marker or rule beside the model, on the patients who have it.

Wherever the score needs help to be compared, it gets the benefit of the doubt: its direction is
the one that suits these rows, and it is turned into a risk afresh.
"""

from dataclasses import replace

import numpy as np

from concilium.arrays import Bools, Floats, Ints
from concilium.ensembles.logistic import fit_additive
from concilium.ensembles.splits import stratified_folds
from concilium.ensembles.task import Task
from concilium.evaluation.held_out import HeldOut
from concilium.evaluation.results import ScoreReport
from concilium.evaluation.statistics.bootstrap import Bootstrap, differences, estimates
from concilium.evaluation.statistics.discrimination import auroc, matched_specificities
from concilium.evaluation.statistics.utility import THRESHOLDS, decision_curve, net_benefit

FEWEST_EVENTS = 5
USUAL_SENSITIVITY = 0.9


def compare_score(sample: Bootstrap, held_out: HeldOut, name: str) -> ScoreReport | None:
    """None if too few of the rows that have the score are ill, or too few are well."""
    column, values = held_out.dataset.column(name)
    known = ~np.isnan(values)
    sample, values = sample.take(known), values[known]
    positive, risk = held_out.events[known], held_out.risk[known]
    if np.bincount(positive, minlength=2).min() < FEWEST_EVENTS:
        return None
    if column.categories:
        values = _by_event_rate(values.astype(np.int64), positive)
    rival = replace(sample, rival=True)
    ours, theirs = auroc(sample, positive, risk), auroc(rival, positive, values)
    rises = theirs is None or theirs.value >= 0.5
    if not rises:
        values = -values
        theirs = auroc(rival, positive, values)
    if ours is None or theirs is None:
        return None

    aim = USUAL_SENSITIVITY
    if held_out.flags is not None:
        aim = sample.take(positive).average(held_out.flags[known][positive])
    sensitivity, *specificities = matched_specificities(sample, positive, risk, values, aim)
    their_risk = _as_risk(sample, positive, values, by_site=held_out.design == "site")
    threshold = min(THRESHOLDS, key=lambda at: abs(at - sample.average(positive)))
    model, score = (
        {"auroc": area, "specificity": rate, "net_benefit": net_benefit(by, positive, p, threshold)}
        for by, area, rate, p in zip(
            (sample, rival), (ours, theirs), specificities, (risk, their_risk), strict=True
        )
    )
    return ScoreReport(
        name=name,
        rows=known.sum(),
        classes=held_out.event_classes,
        rises_with_risk=None if column.categories else rises,
        sensitivity=sensitivity,
        threshold=threshold,
        model=estimates(model),
        score=estimates(score),
        differences=differences(model, score),
        curve=decision_curve(sample, held_out.event_classes, positive, risk, their_risk),
    )


def _by_event_rate(codes: Ints, positive: Bools) -> Floats:
    """Categories such as low, medium and high have an order that their names do not give."""
    rates = (np.bincount(codes, positive) + positive.mean()) / (np.bincount(codes) + 1)
    return np.asarray(rates[codes])


def _as_risk(sample: Bootstrap, positive: Bools, values: Floats, by_site: bool) -> Floats:
    """By a logistic model of the score alone, out of fold. Like the model, it meets new sites."""
    X, y = values[:, None], positive.astype(np.int64)
    folds = sample.folds if by_site else stratified_folds(y, sample.patients, 5, sample.seed)
    if np.ptp(folds) == 0:
        folds = stratified_folds(y, None, 5, sample.seed)
    risk, rng = np.empty(len(y)), np.random.default_rng(sample.seed)
    for held in (folds == fold for fold in np.unique(folds)):
        fitted = fit_additive(Task(X[~held], y[~held], 2, None, rng, None))
        risk[held] = fitted.predict_proba(X[held])[:, 1]
    # Bayes' rule, for rows that are weighted to a stated prevalence.
    ill, well = (sample.weights[side].mean() for side in (positive, ~positive))
    return np.asarray(risk * ill / (risk * ill + (1 - risk) * well))

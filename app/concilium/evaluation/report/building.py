"""From held-out predictions to a report."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from concilium.arrays import Bools, Floats
from concilium.evaluation.held_out import HeldOut
from concilium.evaluation.report.cautions import cautions
from concilium.evaluation.report.subgroups import split, subgroup_columns
from concilium.evaluation.report.summary import summarise
from concilium.evaluation.results import (
    Baseline,
    ClassReport,
    DecisionCurve,
    Design,
    Group,
    Importance,
    OperatingPointReport,
    Report,
    Subgroups,
)
from concilium.evaluation.statistics.bootstrap import Bootstrap, Figure, differences, estimates
from concilium.evaluation.statistics.calibration import calibration_curve, calibration_slope
from concilium.evaluation.statistics.discrimination import auroc, roc_curve
from concilium.evaluation.statistics.metrics import allow_for_shared_training, measure
from concilium.evaluation.statistics.utility import decision_curve, rates, set_figures, set_report

# Figures on fewer rows say little about the model, and too much about those patients.
MIN_GROUP_ROWS = 10


def build_report(held_out: HeldOut, seed: int = 0, subgroups: Sequence[str] = ()) -> Report:
    """`subgroups` names features to split by, beyond the demographic ones."""
    dataset, sets = held_out.dataset, held_out.sets
    classes = dataset.schema.classes
    columns = subgroup_columns(dataset.schema, subgroups)
    sample = Bootstrap.of(dataset.y, dataset.groups, seed, held_out.folds, held_out.weights)
    sample = allow_for_shared_training(sample, held_out.probabilities)
    figures = measure(sample, held_out.probabilities)
    report = Report(
        design=_design(held_out),
        metrics=estimates(figures),
        classes=[_class_report(sample, held_out, k) for k in range(len(classes))],
        confusion=_confusion(held_out),
        operating_point=_operating_point(sample, held_out),
        decision_curves=_decision_curves(sample, held_out),
        sets=None if sets is None else set_report(sample, sets, classes, held_out.coverage),
        subgroups=[_subgroups(sample, held_out, column) for column in columns],
        importance=_importance(held_out),
        diversity=held_out.diversity,
        baseline=_baseline(sample, figures, held_out.baseline),
        notes=held_out.notes,
    )
    report = report.model_copy(update={"warnings": cautions(report, held_out.uncalibrated)})
    return report.model_copy(update={"summary": summarise(report)})


def _design(held_out: HeldOut) -> Design:
    dataset, folds = held_out.dataset, held_out.folds
    return Design(
        kind="external" if folds is None else "cross_validation",
        rows=len(dataset.y),
        patients=len(np.unique(dataset.groups)),
        patients_declared=dataset.patients is not None,
        folds=None if folds is None else len(np.unique(folds)),
        overlap=held_out.overlap,
        prevalence=held_out.prevalence,
    )


def _class_report(sample: Bootstrap, held_out: HeldOut, k: int) -> ClassReport:
    positive, scores = sample.y == k, held_out.probabilities[:, k]
    called = held_out.predicted == k
    area = auroc(sample, positive, scores, stream=k)
    slope = calibration_slope(sample, positive.astype(np.int64), np.c_[1 - scores, scores])
    return ClassReport(
        name=held_out.dataset.schema.classes[k],
        rows=positive.sum(),
        predicted=called.sum(),
        share=sample.rate(positive).estimate(),
        expected_share=sample.average(scores),
        auroc=area.estimate() if area else None,
        calibration_slope=slope.estimate() if slope else None,
        calibration=calibration_curve(sample, positive, scores),
        roc=roc_curve(sample, positive, scores),
        **rates(sample, positive, called),
    )


def _confusion(held_out: HeldOut) -> list[list[int]]:
    n = held_out.probabilities.shape[1]
    counts = np.bincount(held_out.dataset.y * n + held_out.predicted, minlength=n * n)
    return [row.tolist() for row in counts.reshape(n, n)]


def _operating_point(sample: Bootstrap, held_out: HeldOut) -> OperatingPointReport | None:
    if held_out.flags is None:
        return None
    classes = held_out.classes_to_catch
    return OperatingPointReport(
        classes=classes,
        flagged=sample.rate(held_out.flags).estimate(),
        **rates(sample, held_out.among(classes)[sample.y], held_out.flags),
    )


def _decision_curves(sample: Bootstrap, held_out: HeldOut) -> list[DecisionCurve]:
    """One for each class that is not normal, and one for those that are caught together."""
    schema, together = held_out.dataset.schema, held_out.classes_to_catch
    each = [[name] for name in schema.classes if name in together or name not in schema.normal]
    curves = []
    for classes in [together, *each] if len(together) > 1 else each:
        columns, baseline = held_out.among(classes), held_out.baseline
        if columns[sample.y].sum() >= MIN_GROUP_ROWS:
            risk = held_out.probabilities[:, columns].sum(axis=1)
            plain = None if baseline is None else baseline[:, columns].sum(axis=1)
            curves.append(decision_curve(sample, classes, columns[sample.y], risk, plain))
    return curves


def _subgroups(sample: Bootstrap, held_out: HeldOut, column: int) -> Subgroups:
    feature = held_out.dataset.schema.features[column]
    groups = split(feature, held_out.dataset.X[:, column])
    return Subgroups(
        column=feature.name, groups=[_group(sample, held_out, name, rows) for name, rows in groups]
    )


def _group(sample: Bootstrap, held_out: HeldOut, name: str, rows: Bools) -> Group:
    part, classes = sample.take(rows), held_out.dataset.schema.classes
    if len(part.y) < MIN_GROUP_ROWS:
        return Group(name=name, rows=len(part.y), classes={}, metrics={})
    metrics = estimates(measure(part, held_out.probabilities[rows]))
    if held_out.sets is not None:
        metrics["coverage"] = set_figures(part, held_out.sets[rows]).coverage
    if held_out.flags is not None:
        flag = rates(part, held_out.among(held_out.classes_to_catch)[part.y], held_out.flags[rows])
        metrics |= {f"flag_{rate}": found for rate, found in flag.items() if found}
    counts = dict(zip(classes, np.bincount(part.y, minlength=len(classes)).tolist(), strict=True))
    return Group(name=name, rows=len(part.y), classes=counts, metrics=metrics)


def _importance(held_out: HeldOut) -> list[Importance]:
    if held_out.importance is None:
        return []
    by_feature = zip(held_out.dataset.schema.features, held_out.importance.T, strict=True)
    found = [
        Importance(feature=feature.name, value=rises.mean(), least=rises.min(), most=rises.max())
        for feature, rises in by_feature
    ]
    return sorted(found, key=lambda importance: -importance.value)


def _baseline(
    sample: Bootstrap, figures: dict[str, Figure], plain: Floats | None
) -> Baseline | None:
    if plain is None:
        return None
    reference = measure(replace(sample, rival=True), plain)
    return Baseline(metrics=estimates(reference), differences=differences(figures, reference))

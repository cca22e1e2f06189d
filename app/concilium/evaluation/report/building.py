"""From held-out predictions to a report."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from concilium.arrays import Floats
from concilium.evaluation.held_out import HeldOut
from concilium.evaluation.report.cautions import cautions
from concilium.evaluation.report.fairness import can_compare, find_gaps, gravest_first
from concilium.evaluation.report.scores import compare_score
from concilium.evaluation.report.sites import site_figures
from concilium.evaluation.report.subgroups import (
    MIN_GROUP_ROWS,
    class_counts,
    group_figures,
    split,
    subgroup_columns,
)
from concilium.evaluation.report.sufficiency import fewer_tests, sample_size, with_gaps
from concilium.evaluation.report.summary import summarise
from concilium.evaluation.report.verdicts import verdicts
from concilium.evaluation.report.wording import quoted
from concilium.evaluation.results import (
    Baseline,
    ClassReport,
    DecisionCurve,
    Design,
    Gap,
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
from concilium.evaluation.statistics.utility import decision_curve, rates, set_report
from concilium.tables.columns.dates import show_day
from concilium.tables.identity import names_every_patient


def build_report(
    held_out: HeldOut, seed: int = 0, subgroups: Sequence[str] = (), scores: Sequence[str] = ()
) -> Report:
    """`subgroups` names columns to split by, beyond the demographic ones; `scores`, to beat."""
    tested = held_out.headline
    schema, sets, sample = tested.dataset.schema, tested.sets, _bootstrap(tested, seed)
    figures = measure(sample, tested.probabilities)
    classes = [_class_report(sample, tested, k) for k in range(len(schema.classes))]
    splits = [_subgroups(sample, tested, name) for name in subgroup_columns(schema, subgroups)]
    compared = {name: compare_score(sample, tested, name) for name in scores}
    sites, spread = site_figures(sample, tested)
    parameters = held_out.parameters
    report = Report(
        design=_design(tested),
        metrics=estimates(figures),
        classes=classes,
        confusion=_confusion(tested),
        operating_point=_operating_point(sample, tested),
        decision_curves=_decision_curves(sample, tested),
        sets=None if sets is None else set_report(sample, sets, schema.classes, tested.coverage),
        subgroups=[groups for groups, _ in splits],
        importance=_importance(tested),
        diversity=tested.diversity,
        baseline=_beside(sample, figures, tested.baseline),
        random=_random_folds(sample, figures, held_out),
        original=_beside(sample, figures, tested.original),
        event_classes=tested.event_classes,
        sites=sites,
        spread=spread,
        scores=[score for score in compared.values() if score],
        gaps=gravest_first(gap for _, gaps in splits for gap in gaps),
        sample_size=sample_size(held_out.dataset, parameters, classes) if parameters else None,
        fewer_tests=fewer_tests(sample, tested),
        withheld=[with_gaps(sample, tested, step) for step in tested.withheld],
        effects=held_out.effects,
        notes=[*held_out.notes, *(_not_compared(name) for name in compared if not compared[name])],
    )
    report = report.model_copy(update={"verdicts": verdicts(report)})
    report = report.model_copy(update={"warnings": cautions(report, tested.uncalibrated)})
    return report.model_copy(update={"summary": summarise(report)})


def _bootstrap(held_out: HeldOut, seed: int) -> Bootstrap:
    dataset = held_out.dataset
    sample = Bootstrap.of(dataset.y, dataset.groups, seed, held_out.folds, held_out.weights)
    if held_out.original is not None:  # The folds of a recalibration learn next to nothing.
        return sample
    return allow_for_shared_training(sample, held_out.probabilities)


def _not_compared(score: str) -> str:
    return f"Too few rows of each kind have the score {quoted([score])} to compare it."


def _design(held_out: HeldOut) -> Design:
    dataset, folds, since = held_out.dataset, held_out.folds, None
    if held_out.design == "time":
        dates, days = dataset.column(str(dataset.schema.date))
        since = show_day(dates, days.min())
    return Design(
        kind="external" if folds is None else "cross_validation",
        rows=len(dataset.y),
        patients=len(np.unique(dataset.groups)),
        patients_declared=names_every_patient(dataset),
        folds=None if folds is None else len(np.unique(folds)),
        overlap=held_out.overlap,
        prevalence=held_out.prevalence,
        validation=None if folds is None else held_out.design,
        since=since,
        returning=held_out.returning,
    )


def _class_report(sample: Bootstrap, held_out: HeldOut, k: int) -> ClassReport:
    positive, scores = sample.y == k, held_out.probabilities[:, k]
    called = held_out.predicted == k
    area = auroc(sample, positive, scores, stream=k)
    slope = calibration_slope(sample, positive.astype(np.int64), np.c_[1 - scores, scores])
    return ClassReport(
        name=held_out.dataset.schema.classes[k],
        rows=positive.sum(),
        patients=len(np.unique(sample.patients[positive])),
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
    return OperatingPointReport(
        classes=held_out.event_classes,
        flagged=sample.rate(held_out.flags).estimate(),
        **rates(sample, held_out.events, held_out.flags),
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


def _subgroups(sample: Bootstrap, held_out: HeldOut, column: str) -> tuple[Subgroups, list[Gap]]:
    measured = {
        name: (rows, group_figures(sample, held_out, rows))
        for name, rows in split(*held_out.dataset.column(column))
    }
    groups = [
        Group(
            name=name,
            rows=rows.sum(),
            classes=class_counts(held_out, rows),
            metrics=estimates(figures),
        )
        for name, (rows, figures) in measured.items()
    ]
    found = Subgroups(column=column, groups=groups, compared=can_compare(measured, held_out))
    return found, list(find_gaps(column, measured, held_out))


def _importance(held_out: HeldOut) -> list[Importance]:
    if held_out.importance is None:
        return []
    columns = zip(held_out.dataset.schema.features, held_out.importance.T, strict=True)
    by_feature = [(f, np.nan_to_num(rises)) for f, rises in columns if not np.isnan(rises).all()]
    found = [
        Importance(feature=feature.name, value=rises.mean(), least=rises.min(), most=rises.max())
        for feature, rises in by_feature
    ]
    return sorted(found, key=lambda importance: -importance.value)


def _beside(sample: Bootstrap, figures: dict[str, Figure], other: Floats | None) -> Baseline | None:
    if other is None:
        return None
    reference = measure(replace(sample, rival=True), other)
    return Baseline(metrics=estimates(reference), differences=differences(figures, reference))


def _random_folds(
    sample: Bootstrap, figures: dict[str, Figure], held_out: HeldOut
) -> Baseline | None:
    """What a report on random folds would say, and their differences on the stricter one's rows."""
    if held_out.apart is None:
        return None
    rows = slice(None) if held_out.apart.rows is None else held_out.apart.rows
    same_rows = measure(replace(sample, rival=True), held_out.probabilities[rows])
    all_rows = measure(_bootstrap(held_out, sample.seed), held_out.probabilities)
    return Baseline(metrics=estimates(all_rows), differences=differences(figures, same_rows))

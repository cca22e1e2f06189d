"""From held-out predictions to a report."""

from collections.abc import Sequence

import numpy as np

from concilium.evaluation.held_out import HeldOut
from concilium.evaluation.metrics import measure
from concilium.evaluation.report import Design, Report
from concilium.evaluation.resampling import Sample, estimates


def build_report(held_out: HeldOut, seed: int = 0, subgroups: Sequence[str] = ()) -> Report:
    dataset, folds = held_out.dataset, held_out.folds
    sample = Sample.of(dataset.y, dataset.groups, seed, folds)
    design = Design(
        kind="external" if folds is None else "cross_validation",
        rows=len(dataset.y),
        patients=len(np.unique(dataset.groups)),
        patients_declared=dataset.patients is not None,
    )
    metrics = estimates(measure(sample, held_out.probabilities))
    return Report(summary=[], warnings=[], design=design, metrics=metrics, notes=held_out.notes)

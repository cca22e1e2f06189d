"""Whether there were enough patients, how many tests would do, and what happens with gaps."""

from dataclasses import replace

import numpy as np

from concilium.evaluation.held_out import HeldOut, Withheld
from concilium.evaluation.results import (
    ClassReport,
    ClassSize,
    FewerTests,
    RankedTest,
    SampleSize,
    TestCount,
    WithheldReport,
)
from concilium.evaluation.statistics.bootstrap import Bootstrap, estimates
from concilium.evaluation.statistics.metrics import loss_and_auroc
from concilium.evaluation.statistics.utility import flag_figures, set_report
from concilium.tables.checks.sample_size import patients_by_class, patients_needed, r_squared_of
from concilium.tables.dataset import Dataset

# Nearer to chance no number of patients would do, and nearer to 1 the criteria break down.
ASSUMED_AUROCS = (0.6, 0.99)
# The share of the gain in log loss over the class rates that fewer tests may give up.
TOLERATED = 0.05


def sample_size(dataset: Dataset, parameters: int, classes: list[ClassReport]) -> SampleSize | None:
    """Riley's criteria for the training set, at each class's held-out AUROC."""
    events, sizes = patients_by_class(dataset), []
    for found, count in zip(classes, events.tolist(), strict=True):
        if 0 < count < events.sum():
            area = float(np.clip(found.auroc.value if found.auroc else 0, *ASSUMED_AUROCS))
            share = count / events.sum()
            needed = patients_needed(parameters, share, r_squared_of(area, share))
            sizes.append(ClassSize(name=found.name, events=count, auroc=area, **needed._asdict()))
    if not sizes:
        return None
    return SampleSize(
        patients=len(np.unique(dataset.groups)),
        parameters=parameters,
        needed=max(max(size.shrinkage, size.optimism, size.overall_risk) for size in sizes),
        classes=sizes,
    )


def with_gaps(sample: Bootstrap, held_out: HeldOut, withheld: Withheld) -> WithheldReport:
    """Whether the probabilities, the sets and the flag hold up."""
    part, classes = sample.take(withheld.rows), held_out.dataset.schema.classes
    figures = loss_and_auroc(part, withheld.probabilities)
    if withheld.flags is not None:
        figures |= flag_figures(part, held_out.events[withheld.rows], withheld.flags)
    return WithheldReport(
        tests=withheld.tests,
        of=withheld.of,
        rows=len(withheld.rows),
        metrics=estimates(figures),
        sets=set_report(part, withheld.sets, classes, held_out.coverage),
    )


def fewer_tests(sample: Bootstrap, held_out: HeldOut) -> FewerTests | None:
    """Performance against the number of tests, and which tests those are."""
    if (ladder := held_out.ladder) is None:
        return None
    figures = [loss_and_auroc(replace(sample, rival=True), p) for p in ladder.probabilities]
    whole = figures[-1]["log_loss"]
    shares = np.bincount(sample.y, sample.weights) / sample.weights.sum()
    gain = sample.average(-np.log(shares[sample.y])) - whole.value
    counts = [
        TestCount(
            tests=count, metrics=estimates(found), extra_loss=(found["log_loss"] - whole).estimate()
        )
        for count, found in zip(ladder.counts, figures, strict=True)
    ]
    enough = next(c.tests for c in counts if c.extra_loss.value <= TOLERATED * max(gain, 0))
    shown = ladder.used if ladder.used < ladder.counts[-1] else enough
    best = [
        RankedTest(test=test, folds=np.mean([test in order[:shown] for order in ladder.by_fold]))
        for test in ladder.order[:shown]
    ]
    return FewerTests(counts=counts, gain=gain, enough=enough, used=ladder.used, best=best)

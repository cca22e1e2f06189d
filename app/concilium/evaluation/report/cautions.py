"""What a reader of a report should beware of, gravest first."""

from collections.abc import Iterator, Sequence

from concilium.evaluation.report.wording import (
    describe_gap,
    number_range,
    percent,
    percent_range,
    quoted,
    verdict,
)
from concilium.evaluation.results import Caution, Report

FEW_EVENTS = 20
DOMINANT_SHARE = 0.5
DOMINANT_LEAD = 3
NEAR_PERFECT = 0.995
SOUND_SLOPES = (0.8, 1.25)
SOUND_SHARE_RATIO = 1.2
# The warning that a verdict of "no" raises, by its topic.
FOR_VERDICTS = {
    "transport": "worse_than_random_folds",
    "recalibration": "worse_than_original",
    "scores": "worse_than_score",
    "gaps": "under_covered_with_gaps",
    "sample_size": "too_few_patients",
}
FOR_GAPS = {
    "flag_sensitivity": "unequal_sensitivity",
    "observed_to_expected": "unequal_calibration",
    "calibration_slope": "unequal_calibration",
    "coverage": "unequal_coverage",
}

Found = Iterator[Caution]


def cautions(report: Report, uncalibrated: Sequence[str]) -> list[Caution]:
    area = report.metrics.get("auroc")
    found = [*_overlap(report)]
    if area and area.low > 0.5:
        found += [*_leaks(report), *_classes(report), *_missed(report)]
        found += [*_slope(report), *_gaps(report), *_subgroups(report)]
    else:
        # The finer checks would only describe noise.
        found += [*_chance(report), *_classes(report)]
    found += [*_verdicts(report), *_shares(report), *_sites(report)]
    return [*found, *_sets(report, uncalibrated), *_logistic(report)]


def _caution(code: str, message: str) -> Caution:
    return Caution(code=code, message=message)


def _overlap(report: Report) -> Found:
    design = report.design
    if design.overlap:
        yield _caution(
            "overlap",
            f"{design.overlap:,} of the dataset's {design.rows + design.overlap:,} rows are in the "
            "training set too, or are of its patients. They are left out of every figure, but the "
            "rest may not be an independent test.",
        )


def _chance(report: Report) -> Found:
    if "auroc" in report.metrics:
        yield _caution(
            "no_better_than_chance",
            ("These rows do not show that the model tells the classes apart better than chance."),
        )
    else:
        yield _caution("no_auroc", "There is no AUROC: no two classes could be compared.")


def _leaks(report: Report) -> Found:
    total = sum(max(found.value, 0) for found in report.importance)
    if len(report.importance) > 2 and total > 0:
        first, second = report.importance[:2]
        bar = max(DOMINANT_SHARE * total, DOMINANT_LEAD * second.value)
        if first.value > bar and first.least > 0:
            yield _caution(
                "dominant_feature",
                f"{quoted([first.feature])} carries {percent(first.value / total)} of all "
                "importance. Check that it is known at the time of use, and does not record the "
                "diagnosis.",
            )
    if report.metrics["auroc"].value >= NEAR_PERFECT:
        yield _caution(
            "near_perfect",
            "The classes are told apart almost perfectly. Check that no feature gives the "
            "diagnosis away, and that the rows include patients who are hard to diagnose.",
        )


def _classes(report: Report) -> Found:
    if names := [found.name for found in report.classes if found.rows and not found.predicted]:
        yield _caution(
            "never_predicted",
            f"The model's first choice is never {quoted(names, 'or')}. To catch such cases, use "
            "the probabilities, the prediction set or an operating point.",
        )
    if names := [found.name for found in report.classes if not found.rows]:
        yield _caution(
            "absent_class", f"No row has the class {quoted(names, 'or')}, so it went untested."
        )
    if names := [found.name for found in report.classes if 0 < (found.patients or 0) < FEW_EVENTS]:
        yield _caution(
            "small_class",
            f"The figures for {quoted(names)} rest on fewer than {FEW_EVENTS} "
            f"{report.design.units} a class, and are rough.",
        )


def _missed(report: Report) -> Found:
    rates = {found.name: found.sensitivity for found in report.classes if found.predicted}
    if names := [name for name, rate in rates.items() if rate and rate.high < 0.5]:
        yield _caution(
            "mostly_missed", f"The model's first choice misses most rows of {quoted(names)}."
        )


def _slope(report: Report) -> Found:
    slope = report.metrics.get("calibration_slope")
    if not slope or slope.low <= 1 <= slope.high:
        return
    if not SOUND_SLOPES[0] <= slope.value <= SOUND_SLOPES[1]:
        fault = "too extreme" if slope.value < 1 else "too cautious"
        yield _caution(
            "miscalibrated",
            f"The probabilities are {fault}: the calibration slope is {number_range(slope)}, and "
            "should be 1.",
        )


def _shares(report: Report) -> Found:
    off = [
        found
        for found in report.classes
        if not found.share.low <= found.expected_share <= found.share.high
        and max(shares := (found.expected_share, found.share.value))
        > SOUND_SHARE_RATIO * min(shares)
    ]
    if off:
        worst = max(off, key=lambda found: abs(found.expected_share - found.share.value))
        yield _caution(
            "prevalence_differs",
            f"The model expects {quoted([worst.name])} in {percent(worst.expected_share, 1)} of "
            f"rows, but {percent(worst.share.value, 1)} have it.",
        )


def _subgroups(report: Report) -> Found:
    overall = report.metrics["auroc"]
    for column in report.subgroups:
        for group in column.groups:
            if (area := group.metrics.get("auroc")) and area.high < overall.low:
                yield _caution(
                    "weak_subgroup",
                    f"Where {quoted([column.column])} is {quoted([group.name])}, AUROC is "
                    f"{number_range(area)}, against {number_range(overall)} overall.",
                )


def _gaps(report: Report) -> Found:
    for gap in report.gaps:
        yield _caution(FOR_GAPS[gap.metric], describe_gap(gap, report.event_classes))


def _verdicts(report: Report) -> Found:
    for finding in report.verdicts:
        if finding.answer == "no" and finding.topic in FOR_VERDICTS:
            yield _caution(FOR_VERDICTS[finding.topic], finding.sentence)


def _sites(report: Report) -> Found:
    overall, bar = report.metrics.get("auroc"), SOUND_SHARE_RATIO
    areas = {site.site: site.metrics.get("auroc") for site in report.sites}
    if overall and (weak := [name for name, a in areas.items() if a and a.high < overall.low]):
        yield _caution("weak_site", f"AUROC is clearly below the overall one at {quoted(weak)}.")
    ratios = {site.site: site.metrics.get("observed_to_expected") for site in report.sites}
    if off := [name for name, r in ratios.items() if r and (r.low > bar or r.high < 1 / bar)]:
        yield _caution(
            "site_miscalibrated",
            f"At {quoted(off)}, {quoted(report.event_classes, 'or')} is clearly more or less "
            "common than the model expects. Recalibrate it for each site before use.",
        )


def _sets(report: Report, uncalibrated: Sequence[str]) -> Found:
    if report.sets and (promised := report.sets.promised):
        for name, found in report.sets.classes.items():
            if found.coverage.high < promised:
                yield _caution(
                    "under_covered",
                    f"Prediction sets hold {quoted([name])} for {percent_range(found.coverage)} "
                    f"of its rows, short of the promised {percent(promised)}.",
                )
    if uncalibrated:
        yield _caution(
            "too_small_to_calibrate",
            f"There are too few training rows of {quoted(uncalibrated)} to calibrate prediction "
            "sets, so the sets err wide.",
        )


def _logistic(report: Report) -> Found:
    outcome = report.baseline and verdict(report.baseline.differences["log_loss"])
    if outcome in ("worse", "unclear"):
        how = "better" if outcome == "worse" else "about as well, as far as these rows show"
        yield _caution(
            "no_better_than_logistic",
            f"The method `logistic`, which is easier to inspect, does {how}.",
        )

"""A safety committee's questions, each answered in one sentence."""

from typing import Literal

from concilium.evaluation.report.wording import (
    AGAINST,
    describe_gap,
    number,
    number_range,
    percent,
    percent_range,
    plural,
    quoted,
    verdict,
)
from concilium.evaluation.results import Baseline, Finding, Report

Answer = Literal["yes", "no", "unclear", "untested"]
Said = tuple[Answer, str]

# A rise in log loss under another design matters from the first share, and is ruled out if its
# interval stays under the second.
MATTERS, RULED_OUT = 0.05, 0.15
# Fewer tests will do if they clearly keep this share of the gain over the class rates.
CLEARLY_KEPT = 0.8
EVENTS_TO_VALIDATE = 100
SLACK = 0.15  # How far under the promise a class's coverage may lie, for all that the rows show.
VAGUE = 0.8  # A range of AUROCs that says nothing.
_ANSWERS: dict[str, Answer] = {"better": "yes", "worse": "no", "unclear": "unclear"}


def verdicts(report: Report) -> list[Finding]:
    """A question that this kind of report cannot bear on is left out."""
    questions = {
        "transport": ("Does it do as well elsewhere, and later?", _transport),
        "recalibration": ("Did recalibration help?", _recalibration),
        "scores": ("Is it better than what is used today?", _scores),
        "logistic": ("Is it better than a logistic model?", _logistic),
        "tests": ("Would fewer tests do?", _tests),
        "gaps": ("Do its sets hold when tests are missing?", _with_gaps),
        "sample_size": ("Were there enough patients?", _sample_size),
        "events": ("Were there enough patients to test it?", _events),
        "fairness": ("Does it serve groups alike?", _fairness),
    }
    return [
        Finding(topic=topic, question=question, answer=said[0], sentence=said[1])
        for topic, (question, judge) in questions.items()
        if (said := judge(report))
    ]


def _transport(report: Report) -> Said | None:
    if report.design.kind == "external" or report.original:
        return None
    if report.random is None:
        return "untested", (
            "These figures come from random folds of one dataset, and may be worse at another "
            "site or time."
        )
    by_site = report.design.validation == "site"
    where = "At sites that it had not seen" if by_site else "On later patients"
    ours, random = report.metrics, report.random.metrics
    rise, area = report.random.differences["log_loss"], ours.get("auroc")
    before = ours["log_loss"].value - rise.value
    sentence = (
        f"{where}, log loss is {number(ours['log_loss'].value)} where random folds give the same "
        f"rows {number(before)}"
    )
    if area and "auroc" in random:
        sentence += (
            f", and AUROC is {number_range(area)} where random folds report "
            f"{number(random['auroc'].value, 2)}"
        )
    expected = report.spread.get("auroc") if by_site else None
    if expected and expected.new_site.high - expected.new_site.low > VAGUE:
        sentence += f"; {expected.sites} sites are too few to say what to expect at a new one"
    elif expected:
        low, high = (number(end, 2) for end in (expected.new_site.low, expected.new_site.high))
        sentence += f"; at a new site, expect an AUROC from {low} to {high}"
    if rise.low > 0 and rise.value > MATTERS * before:
        return "no", f"{sentence}."
    useful = area and area.low > 0.5 and (not expected or expected.new_site.low > 0.5)
    return "yes" if useful and rise.high < RULED_OUT * before else "unclear", f"{sentence}."


def _against(other: Baseline | None, whose: str) -> Said | None:
    if other is None:
        return None
    gap = other.differences["log_loss"]
    return _ANSWERS[verdict(gap)], (
        f"Its probabilities are {AGAINST[verdict(gap)]} those {whose}: log loss differs by "
        f"{number_range(gap, 3)}, and lower is better."
    )


def _recalibration(report: Report) -> Said | None:
    return _against(report.original, "before recalibration")


def _scores(report: Report) -> Said:
    if not report.scores:
        return "untested", "It was not compared with any existing score or marker."
    score = min(report.scores, key=lambda found: found.differences["auroc"].value)
    gap, name = score.differences["auroc"], quoted([score.name])
    outcome = "better" if gap.low > 0 else "worse" if gap.high < 0 else "unclear"
    if len(report.scores) > 1:
        name += f", the strongest of {len(report.scores)} scores"
    ours, theirs = score.model, score.score
    return _ANSWERS[outcome], (
        f"It ranks patients {AGAINST[outcome]} {name}: AUROC {number(ours['auroc'].value, 2)} "
        f"against {number(theirs['auroc'].value, 2)}, a difference of {number_range(gap)}, and a "
        f"specificity of {percent(ours['specificity'].value)} against "
        f"{percent(theirs['specificity'].value)} when both catch {percent(score.sensitivity)}."
    )


def _logistic(report: Report) -> Said | None:
    return _against(report.baseline, "of a penalised logistic model with splines")


def _tests(report: Report) -> Said | None:
    if (found := report.fewer_tests) is None:
        return None
    area = next(each for each in found.counts if each.tests == found.used).metrics.get("auroc")
    if found.gain <= 0 or not area or area.low <= 0.5:
        return "unclear", "On these tests a logistic model does not clearly beat the class rates."
    *fewer, every = found.counts
    chose = found.used < every.tests
    wanted = found.used if chose else found.enough
    count = next((each for each in fewer if each.tests == wanted), fewer[-1])
    lost, allowed = count.extra_loss, (1 - CLEARLY_KEPT) * found.gain
    kept = min(max(1 - lost.value / found.gain, 0), 1)
    tests = f"the best {count.tests} of the {every.tests} tests"
    if count.tests == wanted:
        tests += f" ({quoted([each.test for each in found.best])})"
    start = f"It reads only {tests}, on which" if chose else f"On {tests},"
    return "yes" if lost.high < allowed else "no" if lost.low > allowed else "unclear", (
        f"{start} a logistic model keeps {percent(kept)} of what all of them gain in log loss."
    )


def _with_gaps(report: Report) -> Said | None:
    """It quotes the step that breaks the promise, or else the one that withholds most."""
    if not report.withheld:
        return None
    promised = report.withheld[0].sets.promised or 0
    broken = [
        step
        for step in report.withheld
        if any(found.coverage.high < promised for found in step.sets.classes.values())
    ]
    step = (broken or report.withheld)[-1]
    name, weakest = min(step.sets.classes.items(), key=lambda each: each[1].coverage.high)
    area = step.metrics.get("auroc")
    ranking = f"AUROC is {number(area.value, 2)}, and " if area else ""
    sure = all(found.coverage.low > promised - SLACK for found in step.sets.classes.values())
    return "no" if broken else "yes" if sure else "unclear", (
        f"With {step.tests} of its {step.of} tests not known, the most telling first, {ranking}the "
        f"sets hold {quoted([name])} for {percent_range(weakest.coverage)} of its rows, against a "
        f"promised {percent(promised)}."
    )


def _sample_size(report: Report) -> Said | None:
    if (size := report.sample_size) is None:
        return None
    return "yes" if size.patients >= size.needed else "no", (
        f"It learned from {size.patients:,} {report.design.units}, and for "
        f"{plural(size.parameters, 'parameter')} Riley's criteria ask for {size.needed:,}."
    )


def _events(report: Report) -> Said | None:
    if report.design.kind != "external" and not report.original:
        return None
    rarest = min(report.classes, key=lambda found: found.patients or 0)
    return "yes" if (rarest.patients or 0) >= EVENTS_TO_VALIDATE else "no", (
        f"Of the {report.design.patients:,} {report.design.units} tested, the rarest class, "
        f"{quoted([rarest.name])}, has {rarest.patients:,}; a validation is usually held to need "
        f"{EVENTS_TO_VALIDATE}."
    )


def _fairness(report: Report) -> Said:
    if report.gaps:
        return "no", describe_gap(report.gaps[0], report.event_classes)
    if not report.subgroups:
        return "untested", "No column describes groups of patients, so fairness is untested."
    if not (columns := [found.column for found in report.subgroups if found.compared]):
        return "untested", "No two groups are large enough to compare, so fairness is untested."
    flag = "the flag's sensitivity, " if report.operating_point else ""
    return "yes", (
        f"By {quoted(columns, 'or')}, these rows show no clear gap in {flag}calibration or "
        "coverage; a gap in a small group could go unseen."
    )

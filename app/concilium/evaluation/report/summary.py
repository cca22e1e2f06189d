"""The opening sentences: how good, against what, and what to beware of."""

from concilium.evaluation.report.wording import (
    AGAINST,
    describe_gap,
    number_range,
    percent,
    percent_range,
    plural,
    quoted,
)
from concilium.evaluation.results import Design, Entry, Report

MAX_GAPS = 4


def summarise(report: Report) -> list[str]:
    """What was tested and how it did; the verdicts and gaps; and the gravest other warning."""
    opening = _tested_on(report), _how_good(report), _flag(report)
    found = [finding.sentence for finding in report.verdicts]
    found += [describe_gap(gap, report.event_classes) for gap in report.gaps[1:MAX_GAPS]]
    return [sentence for sentence in (*opening, *found, _beware(report, found)) if sentence]


def _tested_on(report: Report) -> str:
    design = report.design
    rows = f"{design.rows:,} rows"
    if design.patients_declared:
        rows += f" from {design.patients:,} patients"
    if design.kind == "external":
        source = f"The model was tested on {rows} of a separate dataset{_overlap(design)}."
    elif report.original:
        source = (
            f"The model was recalibrated on {rows}{_overlap(design)}. Each was tested by a "
            f"recalibration that had not seen it ({design.folds}-fold cross-validation)."
        )
    elif design.validation == "site":
        source = (
            f"The method was tested on {rows} at {len(report.sites):,} sites, each site by a model "
            "that had never seen that site."
        )
    elif design.validation == "time":
        source = (
            f"The method was tested on the latest {rows}, from {design.since} on, by a model that "
            "had learned only from earlier rows."
        )
    else:
        source = (
            f"The method was tested on {rows}, each by a model that had not seen it "
            f"({design.folds}-fold cross-validation)."
        )
    weighted = " Rows are weighted to the stated prevalence." if design.prevalence else ""
    return f"{source}{weighted} Ranges in brackets are 95% intervals."


def _overlap(design: Design) -> str:
    if design.overlap is None:
        return ""
    unmatched = ""
    if design.returning is None:
        unmatched = (
            ". Without patient ids in both tables, other visits of the patients it was trained on "
            "cannot be seen, and would flatter it"
        )
    if design.overlap == 0:
        return unmatched or ", none of them in its training set"
    same, left_out = design.overlap - (design.returning or 0), []
    if same:
        left_out.append(f"{same:,} more that it was trained on")
    if design.returning:
        left_out.append(f"{plural(design.returning, 'other visit')} of patients it was trained on")
    return f", leaving out {' and '.join(left_out)}{unmatched}"


def _how_good(report: Report) -> str:
    commonest = max(report.classes, key=lambda found: found.share.value)
    sentence = (
        f"Its first choice is right for {percent_range(report.metrics['accuracy'])} of rows; "
        f"always answering {quoted([commonest.name])} would be right for "
        f"{percent(commonest.share.value)}."
    )
    # Accuracy alone would hide a rare class that is mostly missed.
    rates = {found.name: found.sensitivity for found in report.classes if found.sensitivity}
    if len(rates) > 1:
        hardest = min(rates, key=lambda name: rates[name].value)
        found = percent_range(rates[hardest])
        sentence += f" It does worst on {quoted([hardest])}, and finds {found} of those rows."
    if area := report.metrics.get("auroc"):
        sentence += f" Its AUROC is {number_range(area)}, where 0.5 is chance and 1 is perfect."
    return sentence


def _flag(report: Report) -> str:
    point = report.operating_point
    if not (point and point.sensitivity and point.specificity):
        return ""
    return (
        f"Its flag catches {percent_range(point.sensitivity)} of rows with "
        f"{quoted(point.classes, 'or')}, and stays down for "
        f"{percent_range(point.specificity)} of the others."
    )


def _beware(report: Report, said: list[str]) -> str:
    # A verdict has already said how it compares with the logistic model.
    worries = [
        found
        for found in report.warnings
        if found.code != "no_better_than_logistic" and found.message not in said
    ]
    if worries:
        return f"Beware: {worries[0].message}"
    if report.design.kind == "external":
        return "These figures hold only for patients and settings like those of this dataset."
    return ""


def summarise_comparison(entries: list[Entry]) -> list[str]:
    best = min(entries, key=lambda entry: entry.metrics["log_loss"].value)
    loss = number_range(best.metrics["log_loss"], 3)
    sentences = [f"{quoted([best.name])} has the lowest log loss: {loss}."]
    for outcome, words in AGAINST.items():
        if names := [entry.name for entry in entries if entry.verdict == outcome]:
            verb = "is" if len(names) == 1 else "are"
            sentences.append(f"{quoted(names)} {verb} {words} {quoted([entries[0].name])}.")
    if len(entries) > 2:
        sentences.append("The best of several owes something to luck: confirm it on new rows.")
    return sentences

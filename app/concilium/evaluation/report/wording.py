"""Figures as words, the same in a summary and on a page."""

from collections.abc import Sequence

from concilium.evaluation.results import Estimate, Gap, Verdict

MAX_NAMES = 5
AGAINST = {
    "better": "better than",
    "worse": "worse than",
    "unclear": "not clearly better or worse than",
}


def number(value: float, digits: int = 3) -> str:
    return f"{value:z,.{digits}f}".replace("-", "\N{MINUS SIGN}")


def percent(value: float, digits: int = 0) -> str:
    """Never rounded to 0% or 100%, which would read as never and always."""
    least = 10 ** -(digits + 2)
    if 0 < value < least / 2:
        return f"<{least:.{digits}%}"
    if 1 - least / 2 <= value < 1 - 1e-12:
        return f">{1 - least:.{digits}%}"
    return f"{number(100 * value, digits)}%"


def number_range(estimate: Estimate, digits: int = 2) -> str:
    value, low, high = (number(end, digits) for _, end in estimate)
    return f"{value} ({low} to {high})"


def percent_range(estimate: Estimate) -> str:
    return f"{percent(estimate.value)} ({percent(estimate.low)} to {percent(estimate.high)})"


def quoted(names: Sequence[str], joiner: str = "and") -> str:
    shown = [f"“{name}”" for name in names[:MAX_NAMES]]
    if len(names) > MAX_NAMES:
        shown.append(f"{len(names) - MAX_NAMES} more")
    return f"{', '.join(shown[:-1])} {joiner} {shown[-1]}" if len(shown) > 1 else shown[0]


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def describe_gap(gap: Gap, event_classes: list[str]) -> str:
    """The gap in a sentence."""
    is_share = gap.metric in ("flag_sensitivity", "coverage")
    worse, better = map(percent_range if is_share else number_range, gap.figures)
    events = quoted(event_classes, "or")
    what = {
        "flag_sensitivity": f"the flag catches {worse} of rows with {events}",
        "coverage": f"prediction sets hold the true class for {worse} of rows",
        "calibration_slope": f"the calibration slope is {worse}",
        "observed_to_expected": f"{events} is {worse} times as common as the model expects",
    }
    return (
        f"Where {quoted([gap.column])} is {quoted([gap.worse])}, {what[gap.metric]}, against "
        f"{better} where it is {quoted([gap.better])}."
    )


def verdict(extra_loss: Estimate) -> Verdict:
    return "better" if extra_loss.high < 0 else "worse" if extra_loss.low > 0 else "unclear"

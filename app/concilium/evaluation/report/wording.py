"""Figures as words, the same in a summary and on a page."""

from collections.abc import Sequence

from concilium.evaluation.results import Estimate, Verdict

MAX_NAMES = 5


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


def verdict(extra_loss: Estimate) -> Verdict:
    return "better" if extra_loss.high < 0 else "worse" if extra_loss.low > 0 else "unclear"

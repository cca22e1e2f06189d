"""Where things go in a chart. The `plot` macro draws it, and the stylesheet dresses it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from concilium.evaluation.results import (
    CalibrationBin,
    ClassReport,
    DecisionCurve,
    Effect,
    Estimate,
    FewerTests,
    Metrics,
    Spread,
)

Points = Sequence[tuple[float, float]]

# The plotting area within a picture of 260 by 240.
LEFT, RIGHT, TOP, BOTTOM = 52, 244, 8, 200
DIAGONAL = [(0.0, 0.0), (1.0, 1.0)]


@dataclass(frozen=True)
class Axis:
    label: str
    low: float = 0
    high: float = 1
    form: str = ".0%"

    @property
    def ticks(self) -> list[tuple[float, str]]:
        step = round_up((self.high - self.low) / 5)
        steps = range(math.ceil(self.low / step), math.floor(self.high / step + 1e-9) + 1)
        return [(at * step, format(at * step, self.form)) for at in steps]

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class LogAxis(Axis):
    form: str = "g"

    @property
    def ticks(self) -> list[tuple[float, str]]:
        powers = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)) + 1)
        steps = (1, 2, 5) if self.high / self.low <= 100 else (1,)
        places = [step * 10.0**power for power in powers for step in steps]
        inside = [at for at in places if self.low <= at <= self.high]
        return [(at, format(at, self.form)) for at in inside[:: len(inside) // 8 + 1]]

    def share(self, value: float) -> float:
        return math.log(value / self.low) / math.log(self.high / self.low)


@dataclass(frozen=True)
class Line:
    label: str
    points: Points
    kind: str = "main"
    """`main` (solid), `second` (dashed), `third` (dash and dot) or `guide` (dotted)."""


@dataclass(frozen=True)
class Plot:
    title: str
    x: Axis
    y: Axis
    lines: list[Line]
    marks: list[tuple[float, Estimate]] = field(default_factory=list)
    """Dots with their intervals."""
    band: list[tuple[float, Estimate]] = field(default_factory=list)
    """Intervals joined into an area."""

    def across(self, x: float) -> float:
        return round(LEFT + self.x.share(x) * (RIGHT - LEFT), 1)

    def down(self, y: float) -> float:
        return round(BOTTOM - self.y.share(y) * (BOTTOM - TOP), 1)

    def path(self, points: Iterable[tuple[float, float]]) -> str:
        return " ".join(f"{self.across(x)},{self.down(y)}" for x, y in points)

    @property
    def outline(self) -> Points:
        upper = [(x, estimate.high) for x, estimate in self.band]
        return upper + [(x, estimate.low) for x, estimate in reversed(self.band)]


def round_up(value: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(value))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= value * (1 - 1e-9))


def along(value: float, low: float = 0, high: float = 1) -> str:
    """A place on a bar, as an SVG length."""
    share = (value - low) / (high - low) if high > low else 0
    return f"{min(max(share, 0), 1):.1%}"


def logarithm(ratio: Estimate, base: float) -> Estimate:
    """Of each end. A ratio of zero lands far off any scale."""
    return Estimate(**{end: math.log(max(value, 1e-9), base) for end, value in ratio})


def of_each(spreads: Mapping[str, Spread], part: str) -> Metrics:
    """One line of a forest plot: every metric's `mean`, or its `new_site`."""
    return {metric: getattr(spread, part) for metric, spread in spreads.items()}


def by_tests(fewer: FewerTests) -> Plot:
    """Log loss, from the class rates' down to the lowest reached."""
    marks = [(float(count.tests), count.metrics["log_loss"]) for count in fewer.counts]
    every, no_tests = marks[-1][0], marks[-1][1].value + fewer.gain
    lines = [
        Line("Logistic", [(x, y.value) for x, y in marks]),
        Line("No tests", [(1, no_tests), (every, no_tests)], "guide"),
    ]
    low, high = (
        min(no_tests, *(y.low for _, y in marks)),
        max(no_tests, *(y.high for _, y in marks)),
    )
    axes = LogAxis("Tests", 1, every), Axis("Log loss", 0.95 * low, 1.05 * high, "g")
    return Plot("By number of tests", *axes, lines, marks=marks)


def odds(effect: Effect) -> Plot:
    """A number's curve in a logistic model."""
    band = [(float(point.at), point.ratio) for point in effect.curve]
    first, last = band[0][0], band[-1][0]
    lines = [
        Line("Model", [(x, y.value) for x, y in band]),
        Line("No effect", [(first, 1), (last, 1)], "guide"),
    ]
    low, high = min(0.5, *(y.low for _, y in band)), max(2, *(y.high for _, y in band))
    axes = Axis("Value", first, last, "g"), LogAxis("Odds ratio", low, high)
    return Plot(effect.feature, *axes, lines, band=band)


def roc(found: ClassReport) -> Plot:
    lines = [Line("Model", found.roc), Line("Chance", DIAGONAL, "guide")]
    return Plot(
        "Discrimination", Axis("False alarms (1 \u2212 specificity)"), Axis("Sensitivity"), lines
    )


def events(bins: Sequence[CalibrationBin]) -> int:
    """How many of the rows are of the class."""
    return round(sum(part.rows * part.observed.value for part in bins))


def calibration(bins: Sequence[CalibrationBin], title: str = "Calibration") -> Plot:
    marks = [(part.predicted, part.observed) for part in bins]
    top = min(1, round_up(max(0.05, *(max(x, observed.high) for x, observed in marks))))
    lines = [Line("Model", [(x, y.value) for x, y in marks]), Line("Perfect", DIAGONAL, "guide")]
    axes = Axis("Predicted probability", high=top), Axis("Observed share", high=top)
    return Plot(title, *axes, lines, marks=marks)


def decision(curve: DecisionCurve, rival: str = "Logistic") -> Plot:
    def line(label: str, benefits: Iterable[float], kind: str) -> Line:
        return Line(label, list(zip(curve.thresholds, benefits, strict=True)), kind)

    lines = [
        line("Model", (benefit.value for benefit in curve.model), "main"),
        *([line(rival, curve.baseline, "second")] if curve.baseline else []),
        line("Act on all", curve.treat_all, "third"),
        line("On none", (0 for _ in curve.thresholds), "guide"),
    ]
    top = 1.05 * max(0.01, *(benefit.high for benefit in curve.model))
    x, y = (
        Axis("Threshold for acting", high=curve.thresholds[-1]),
        Axis("Net benefit", -top / 5, top, "g"),
    )
    return Plot(
        "Decision curve", x, y, lines, band=list(zip(curve.thresholds, curve.model, strict=True))
    )

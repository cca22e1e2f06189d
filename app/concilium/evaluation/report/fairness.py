"""Gaps between the groups of one column that are both beyond chance and large enough to matter."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import permutations
from math import comb
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from concilium.arrays import Bools
from concilium.evaluation.held_out import HeldOut
from concilium.evaluation.results import Gap
from concilium.evaluation.statistics.bootstrap import Figure
from concilium.evaluation.statistics.meta_analysis import SCALES

FEWEST_PATIENTS = 20


class Check(NamedTuple):
    scale: Callable[[Any], Any]
    ideal: float
    least_gap: float  # On that scale.
    level: float  # The chance of a false alarm for one column, over all its pairs of groups.
    counts_events: bool = True


# Missed disease is the gravest harm, so it has a 5% level to itself, and the rest share another.
CHECKS = {
    "flag_sensitivity": Check(np.asarray, 1, 0.05, 0.05),
    "observed_to_expected": Check(SCALES["observed_to_expected"].there, 0, np.log(1.2), 0.05 / 3),
    "calibration_slope": Check(np.asarray, 1, 0.3, 0.05 / 3),
    "coverage": Check(np.asarray, 1, 0.05, 0.05 / 3, counts_events=False),
}

Groups = Mapping[str, tuple[Bools, dict[str, Figure]]]


def can_compare(groups: Groups, held_out: HeldOut) -> bool:
    """Whether two groups or more have enough patients with the event for every check."""
    return len(_large(groups, held_out, counts_events=True)) > 1


def find_gaps(column: str, groups: Groups, held_out: HeldOut) -> Iterator[Gap]:
    """For each metric, the pair of groups that differ most clearly, if any pair does."""
    for metric, check in CHECKS.items():
        large = _large(groups, held_out, check.counts_events)
        figures = {name: found[metric] for name, found in large.items() if metric in found}
        if not (pair := _clearest(figures, check)):
            continue
        worse, better = (figures[name].estimate() for name in pair)
        # A group that gets what was promised is not wronged by another that gets more.
        if metric != "coverage" or worse.value < (held_out.coverage or 1):
            yield Gap(
                column=column, metric=metric, worse=pair[0], better=pair[1], figures=(worse, better)
            )


def gravest_first(gaps: Iterable[Gap]) -> list[Gap]:
    """In the order of `CHECKS`."""
    return sorted(gaps, key=lambda gap: list(CHECKS).index(gap.metric))


def _large(groups: Groups, held_out: HeldOut, counts_events: bool) -> dict[str, dict[str, Figure]]:
    counted = held_out.events | (not counts_events)
    return {
        name: figures
        for name, (rows, figures) in groups.items()
        if len(np.unique(held_out.dataset.groups[rows & counted])) >= FEWEST_PATIENTS
    }


def _clearest(figures: dict[str, Figure], check: Check) -> tuple[str, str] | None:
    if len(figures) < 2:
        return None
    scaled = {
        name: Figure(float(check.scale(figure.value)), check.scale(figure.replicates))
        for name, figure in figures.items()
    }
    found, bar = None, NormalDist().inv_cdf(1 - check.level / 2 / comb(len(figures), 2))
    for worse, better in permutations(scaled, 2):
        gap = scaled[worse] - scaled[better]
        strays = [abs(scaled[name].value - check.ideal) for name in (worse, better)]
        clarity = abs(gap.value) / gap.replicates.std()
        if strays[0] >= strays[1] and abs(gap.value) >= check.least_gap and clarity > bar:
            found, bar = (worse, better), clarity
    return found

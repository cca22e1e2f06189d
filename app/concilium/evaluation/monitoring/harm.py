"""Whether confirmed cases bear the answers out: their probabilities, their flags and their sets.

Who gets confirmed depends on the answer, since a patient who is called ill is examined further.
Nothing here is misled by that, because a confirmed case is only ever set against its own
probabilities. Confirmation that depends on something the model cannot see does mislead it.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel, Field

from concilium.arrays import Bools, Floats, Ints
from concilium.evaluation.results import Estimate, Report
from concilium.tables.schema import Schema

# An alarm needs a gap of this many standard errors, since it is looked for all day.
LEAST_EVIDENCE = 4.0
# And a gap that matters: in a rate, and in the odds of a class.
LEAST_SHORTFALL, LEAST_ODDS_RATIO = 0.05, 1.5
FEWEST_CASES = 30
# Besides all confirmed cases, the latest so many are judged alone, to notice a sudden change.
WINDOW = 300
_Z = 1.96


class Answers(NamedTuple):
    """As the callers received them."""

    probabilities: Floats  # (cases, classes)
    sets: Bools  # (cases, classes)
    flags: Bools  # (cases,); all false if the version has no flag

    def take(self, rows: Ints | slice) -> Self:
        return type(self)(self.probabilities[rows], self.sets[rows], self.flags[rows])


class Checked(NamedTuple):
    """Answers, newest first, each with its confirmed class and a number for its patient."""

    answers: Answers
    y: Ints
    patients: Ints

    def take(self, rows: Ints | slice) -> Self:
        return type(self)(self.answers.take(rows), self.y[rows], self.patients[rows])


class Tally(BaseModel):
    """How many confirmed cases had these classes, against how many their answers said would."""

    classes: list[str]
    cases: int
    observed: Estimate
    expected: float = Field(description="Those cases' mean probability.")
    alarm: bool


class LiveRate(BaseModel):
    """Estimated for all recent cases, confirmed or not."""

    live: Estimate
    reported: Estimate | None = Field(description="In the version's report.")
    alarm: bool


def tallies(schema: Schema, checked: Checked, trained_on: int) -> list[Tally]:
    """For the classes that are not normal, together, and for each class.

    `trained_on` is the number of patients that the probabilities were learned from.
    """
    ill = [name for name in schema.classes if name not in schema.normal]
    groups = [[name] for name in sorted(schema.classes, key=schema.normal.__contains__)]
    found = []
    for names in [ill, *groups] if schema.normal and len(ill) > 1 else groups:
        whole, latest = (
            _tally(names, np.isin(schema.classes, names), part, trained_on)
            for part in (checked, checked.take(slice(WINDOW)))
        )
        found.append(latest if latest.alarm and not whole.alarm else whole)
    return found


def flag_rates(
    classes: list[str], report: Report, recent: Answers, checked: Checked
) -> dict[str, LiveRate]:
    """Empty if the version has no flag."""
    point = report.operating_point
    if point is None:
        return {}
    ill = np.isin(classes, point.classes)
    flagged = np.concatenate([recent.flags, checked.answers.flags])[:, None]
    among = {"sensitivity": ill, "specificity": ~ill, "ppv": flagged, "npv": ~flagged}
    rates = {}
    for name, rows in among.items():
        if share := _share(flagged == ill, rows, recent, checked):
            # The predictive values follow the prevalence, which the tallies watch.
            rates[name] = _judged(share, getattr(point, name), name not in ("ppv", "npv"))
    return rates


def coverage(
    classes: list[str], report: Report, recent: Answers, checked: Checked
) -> dict[str, LiveRate]:
    """By class, how often the prediction set held it."""
    held = np.concatenate([recent.sets, checked.answers.sets])
    reported = report.sets.classes if report.sets else {}
    return {
        name: _judged(share, reported[name].coverage if name in reported else None)
        for k, name in enumerate(classes)
        if (share := _share(held, np.arange(len(classes)) == k, recent, checked))
    }


def sentences(
    found: list[Tally], flag: dict[str, LiveRate], covered: dict[str, LiveRate], where: str = ""
) -> Iterator[str]:
    """The alarms. One class's excess is another's lack, so the first tally speaks for all."""
    if tally := next((each for each in found if each.alarm), None):
        yield (
            f"Of {tally.cases:,} confirmed cases{where}, {tally.observed.value:.1%} were observed "
            f"to be {' or '.join(map(repr, tally.classes))}, where the answers expected "
            f"{tally.expected:.1%}. Check who gets confirmed, and consider recalibrating."
        )
    rates = {f"The flag's {name}": rate for name, rate in flag.items()}
    rates |= {f"The sets' coverage of '{name}'": rate for name, rate in covered.items()}
    for name, rate in rates.items():
        if rate.alarm and rate.reported:
            live, reported = rate.live.value, rate.reported.value
            yield f"{name} is {live:.0%}, against {reported:.0%} in the report."


def _tally(names: list[str], wanted: Bools, checked: Checked, trained_on: int) -> Tally:
    expected, had = checked.answers.probabilities[:, wanted].sum(axis=1), wanted[checked.y]
    cases, chance = len(had), (expected * (1 - expected)).clip(0).mean()
    variance = max(_by_patient(had - expected, checked.patients) / cases**2, chance / cases)
    # The training set was a sample too: its share of a class is not quite the population's.
    error = np.sqrt(variance + max(chance, 1 / trained_on) / trained_on)
    shares = np.clip([had.mean(), expected.mean()], 1e-6, 1 - 1e-6)
    matters = np.ptp(np.log(shares / (1 - shares))) >= np.log(LEAST_ODDS_RATIO)
    is_clear = cases >= FEWEST_CASES and np.ptp(shares) >= LEAST_EVIDENCE * error
    return Tally(
        classes=names,
        cases=cases,
        observed=_wilson(had.mean(), len(np.unique(checked.patients))),
        expected=expected.mean(),
        alarm=bool(matters and is_clear),
    )


class _Share(NamedTuple):
    value: float
    worth: float  # The size of a simple random sample that would give it as closely.
    cases: int


def _share(hit: Bools, among: Bools, recent: Answers, checked: Checked) -> _Share | None:
    """Both masks broadcast to (recent then checked cases, classes): as if a case had that class.

    This is the doubly robust correction for verification bias (Alonzo and Pepe, 2005). A recent
    case counts toward each class by its probability. The confirmed cases then correct that by how
    far their own probabilities were out, each for the recent cases that got the same answer.
    """
    n, stated = len(recent.flags), checked.answers.probabilities
    hit, among = (
        np.broadcast_to(each, (n + len(stated), stated.shape[1])) for each in (hit, among)
    )
    truth = np.eye(stated.shape[1])[checked.y]
    weights = _weights(recent, checked.answers)[:, None]
    mass = np.concatenate([recent.probabilities, weights * (truth - stated)]) * among
    counted = (truth * among[n:]).sum(axis=1)
    cases, witnesses = int(counted.sum()), np.bincount(checked.patients, weights[:, 0] * counted)
    if not witnesses.any() or mass.sum() <= 0:
        return None
    value = float(np.clip((mass * hit).sum() / mass.sum(), 0, 1))
    # Half a patient at each end, or a share of 0 or 1 would seem to be known exactly.
    centre = (value * cases + 0.5) / (cases + 1)
    pulls, pull = (mass * (hit - centre)).sum(axis=1), weights * among[n:] * (hit[n:] - centre)
    by_chance = (stated * pull**2).sum() - ((stated * pull).sum(axis=1) ** 2).sum()
    variance = (pulls[:n] ** 2).sum() + max(_by_patient(pulls[n:], checked.patients), by_chance)
    worth = centre * (1 - centre) * mass.sum() ** 2 / max(variance, 1e-12)
    # Kish's effective number: a patient who stands for hundreds of cases is still one witness.
    return _Share(value, min(worth, witnesses.sum() ** 2 / (witnesses**2).sum()), cases)


def _weights(recent: Answers, checked: Answers) -> Floats:
    """For each checked case, how many recent ones with its prediction and flag it stands for."""
    all_, some = (2 * each.probabilities.argmax(axis=1) + each.flags for each in (recent, checked))
    kinds = 2 * recent.probabilities.shape[1]
    return np.asarray(np.bincount(all_, minlength=kinds)[some] / np.bincount(some)[some])


def _judged(share: _Share, reported: Estimate | None, watched: bool = True) -> LiveRate:
    alarm = False
    if reported and watched and share.cases >= FEWEST_CASES:
        # How far each figure could lie toward the other, by chance.
        live = _wilson(share.value, share.worth, LEAST_EVIDENCE).high - share.value
        theirs = (reported.value - reported.low) * LEAST_EVIDENCE / _Z
        alarm = reported.value - share.value >= max(LEAST_SHORTFALL, float(np.hypot(live, theirs)))
    return LiveRate(live=_wilson(share.value, share.worth), reported=reported, alarm=alarm)


def _by_patient(errors: Floats, patients: Ints) -> float:
    """The variance of their sum, given that one patient's errors go together."""
    return float((np.bincount(patients, errors) ** 2).sum())


def _wilson(share: float, n: float, z: float = _Z) -> Estimate:
    centre = (share * n + z**2 / 2) / (n + z**2)
    half = z * np.sqrt(n * share * (1 - share) + z**2 / 4) / (n + z**2)
    return Estimate(value=share, low=max(0, centre - half), high=min(1, centre + half))

"""Which unknown result would do most to settle a case, for its cost.

Each test is tried with the results that it could have for this patient, and is worth the fall in
entropy that they are expected to bring. The mixture alone judges every test, which is quick, and
the members then answer the case again with each result of the most promising ones.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from concilium.arrays import Bools, Floats, Ints
from concilium.diagnosis.answer import Advice, NextTest
from concilium.diagnosis.scoring.decisions import Decider, Decisions
from concilium.diagnosis.scoring.mixture import Draws
from concilium.diagnosis.scoring.predictor import Prediction, Predictor
from concilium.tables.schema import Feature

_DRAWS_A_RESULT = 16
_SHORTLIST, _LONG_LIST = 4, 30  # The latter where the mixture has no classes to judge by.
_MOST_SCREENED = 100  # The model hardly relies on those that rank lower.
_WORTHWHILE = 0.05  # The chance of changing the prediction, the set or the flag.
_BEYOND_DOUBT = 0.9  # A rare class may enter the set and leave it while this holds.
_RELIANCE_POWER = 1.5


class Test(NamedTuple):
    name: str
    columns: Ints
    cost: float


def tests_of(features: Sequence[Feature]) -> list[Test]:
    """By default each feature is its own test, and all cost the same."""
    columns: dict[str, list[int]] = {}
    for j, feature in enumerate(features):
        columns.setdefault(feature.test or feature.name, []).append(j)
    return [
        Test(name, np.array(own), features[own[0]].cost or 1.0) for name, own in columns.items()
    ]


class _Prospect(NamedTuple):
    """What could follow from one test."""

    test: Test
    chances: Floats  # (results,)
    after: Prediction


class Adviser:
    def __init__(
        self,
        features: Sequence[Feature],
        predictor: Predictor,
        decider: Decider,
        reliance: Floats,
        least_plausible: Floats,
    ) -> None:
        self._names, self._tests = [feature.name for feature in features], tests_of(features)
        self._predictor, self._decider = predictor, decider
        self._reliance, self._least_plausible = reliance + 1e-6, least_plausible

    def advise(self, X: Floats, bounds: Floats | None) -> Advice:
        """X and `bounds` hold one case."""
        gaps = np.isnan(X[0])
        lacking = [test._replace(columns=test.columns[gaps[test.columns]]) for test in self._tests]
        if not (tests := [test for test in lacking if len(test.columns)]):
            return {"next_tests": [], "next_step": "Every result is known."}
        now = self._predictor.predict(X, bounds)
        results = self._predictor.mixture.draw(X, np.ones_like(gaps), bounds)
        prospects = sorted(self._screened(X, tests, results, now), key=self._worth, reverse=True)
        tried = _SHORTLIST if len(self._predictor.mixture.priors) > 1 else _LONG_LIST
        closer = [self._tried(X, bounds, each.test, results) for each in prospects[:tried]]
        prospects[:tried] = sorted(closer, key=self._worth, reverse=True)
        before = self._decider.decide(*now)
        found = [self._described(prospect, now, before) for prospect in prospects]
        return {"next_tests": found, "next_step": _next_step(found)}

    def _worth(self, prospect: _Prospect) -> float:
        """Reliance speaks for a test that tells little by itself, and much beside others.

        The root brings their product back to about the scale of information, which cost divides.
        """
        test = prospect.test
        reliance = float(self._reliance[test.columns].sum())
        information = _information(prospect.chances, prospect.after.probabilities)
        return math.sqrt((information + 1e-9) * reliance**_RELIANCE_POWER) / test.cost

    def _screened(
        self, X: Floats, tests: list[Test], results: Draws, now: Prediction
    ) -> list[_Prospect]:
        """Each result moves the present odds by the mixture's likelihood ratio."""
        mixture, prospects = self._predictor.mixture, []
        present = mixture.posterior(X)
        known = None if now.known is None else now.known.repeat(len(results.rows), axis=0)
        tests.sort(key=lambda test: -self._reliance[test.columns].sum() / test.cost)
        for place, test in enumerate(tests):
            after = now.probabilities.repeat(len(results.rows), axis=0)
            if place < _MOST_SCREENED:
                after *= mixture.posterior(_with(X, test, results)) / present
                after /= after.sum(axis=1, keepdims=True)
            prospects.append(_Prospect(test, results.weights, Prediction(after, known)))
        return prospects

    def _tried(self, X: Floats, bounds: Floats | None, test: Test, results: Draws) -> _Prospect:
        rows = _with(X, test, results)
        # Only distinct results are answered: a yes-or-no test has two.
        _, firsts, alike = np.unique(
            rows[:, test.columns], axis=0, return_index=True, return_inverse=True
        )
        limits = None if bounds is None else bounds.repeat(len(firsts), axis=0)
        after = self._predictor.predict(rows[firsts], limits, _DRAWS_A_RESULT)
        return _Prospect(test, np.asarray(np.bincount(alike, results.weights), np.float64), after)

    def _described(self, prospect: _Prospect, now: Prediction, before: Decisions) -> NextTest:
        test, after = prospect.test, self._decider.decide(*prospect.after)
        # A stated prevalence changes how likely each result is, too.
        restated = (before.probabilities / now.probabilities)[0]
        chances = prospect.chances * (prospect.after.probabilities @ restated)
        chances /= chances.sum()

        def chance(happens: Bools) -> float:
            return min(float(chances @ happens), 1.0)

        settled, was_settled = self._settled(after), self._settled(before)[0]
        settles = chance(settled)
        changes = chance(after.probabilities.argmax(axis=1) != before.probabilities.argmax())
        if was_settled:
            doubtful = after.probabilities.max(axis=1) < _BEYOND_DOUBT
            effects = {"reopens the diagnosis": chance(~settled & doubtful)}
        elif settles >= _WORTHWHILE:
            effects = {"settles the diagnosis": settles}
        else:
            effects = {"rules a diagnosis out": chance(after.sets.sum(axis=1) < before.sets.sum())}
        effects["changes the most probable diagnosis"] = changes
        moves = None
        if after.flags is not None and before.flags is not None:
            moves = chance(after.flags != before.flags)
            effects["lowers the flag" if before.flags[0] else "raises the flag"] = moves
        found: NextTest = {
            "test": test.name,
            "features": [self._names[j] for j in test.columns],
            "cost": test.cost,
            "information": _information(chances, after.probabilities),
            "settles": settles,
            "changes_prediction": changes,
            "worthwhile": max(effects.values()) >= _WORTHWHILE,
            "message": _in_words(effects),
        }
        if moves is not None:
            found["moves_flag"] = moves
        return found

    def _settled(self, decisions: Decisions) -> Bools:
        plausible = decisions.sets & (decisions.probabilities >= self._least_plausible)
        return np.asarray(plausible.sum(axis=1) <= 1)


def _with(X: Floats, test: Test, results: Draws) -> Floats:
    """The case, once with each of the test's results."""
    rows = X.repeat(len(results.rows), axis=0)
    rows[:, test.columns] = results.rows[:, test.columns]
    return rows


def _information(chances: Floats, probabilities: Floats) -> float:
    """The expected fall in entropy, given each result's chance and its answer."""
    return max(float(_entropy(chances @ probabilities) - chances @ _entropy(probabilities)), 0.0)


def _entropy(probabilities: Floats) -> Floats:
    return np.asarray(-(probabilities * np.log2(probabilities + 1e-300)).sum(axis=-1))


def _in_words(effects: dict[str, float]) -> str:
    """To the nearest 5%, and never as a certainty."""
    likely = [
        f"{min(round(chance * 20) * 5, 95)}% that it {effect}"
        for effect, chance in effects.items()
        if chance >= _WORTHWHILE
    ]
    return f"A chance of about {'; '.join(likely)}." if likely else "Unlikely to change the answer."


def _next_step(tests: list[NextTest]) -> str:
    for test in tests:
        if test["worthwhile"]:
            return f"Most useful next: {test['test']}. {test['message']}"
    return "No single remaining test is likely to change the answer."

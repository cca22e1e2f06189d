"""A trained model: what it is made of, and how it answers and explains a case."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from concilium.arrays import Floats
from concilium.diagnosis.answer import CaseWarning, Explanation, Scored, Summary
from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.scoring import reasons
from concilium.diagnosis.scoring.calibration import Calibration
from concilium.diagnosis.scoring.cutoffs import Cutoffs, class_codes
from concilium.diagnosis.scoring.decisions import Decider, Decisions
from concilium.diagnosis.scoring.explanation import shapley_values
from concilium.diagnosis.scoring.novelty import Novelty
from concilium.diagnosis.scoring.voter import Voter
from concilium.diagnosis.scoring.votes import MemberWriter, pack_votes
from concilium.tables.cases import Case, CaseEncoder
from concilium.tables.schema import Feature, Schema

_CHUNK = 256  # Cases answered at a time, since each holds members x classes numbers.


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    schema: Schema
    recipe: Recipe
    libraries: dict[str, str]
    voter: Voter
    calibration: Calibration
    cutoffs: Cutoffs
    novelty: Novelty
    reliance: Floats  # (features,)
    typical: Floats  # (features,): where explanations start from

    @property
    def holds_rows(self) -> bool:
        return self.voter.ensemble.holds_rows

    @cached_property
    def encoder(self) -> CaseEncoder:
        return CaseEncoder(self.schema.features, self.schema.unused)

    @cached_property
    def members(self) -> MemberWriter:
        return MemberWriter(self.voter.ensemble.member_ids, self.schema.classes)

    @cached_property
    def decider(self) -> Decider:
        return Decider(self.schema, self.recipe, self.cutoffs)

    def predict_proba(self, X: Floats) -> Floats:
        """(rows, classes), for rows coded as in `Dataset.X`."""
        return self.decider.restate(self.calibration.apply(self.voter.predict_proba(X)))

    def decide(self, X: Floats) -> Decisions:
        """Probabilities, prediction sets and flags, for rows coded as in `Dataset.X`."""
        return self.decider.decide(self.calibration.apply(self.voter.predict_proba(X)))

    def answer(self, cases: Sequence[Case]) -> list[Scored]:
        answers: list[Scored] = []
        for start in range(0, len(cases), _CHUNK):
            answers += self._answer(cases[start : start + _CHUNK])
        return answers

    def explain(self, case: Case) -> Explanation:
        """Each feature's part in the predicted class's probability, largest first."""
        row, features = np.array(case.row), self.schema.features
        served, typical = self.predict_proba(np.array([row, self.typical]))
        k = int(served.argmax())
        values, exact = shapley_values(lambda X: self.predict_proba(X)[:, k], row, self.typical)
        return {
            "class": self.schema.classes[k],
            "probability": float(served[k]),
            "baseline": {"probability": float(typical[k]), "features": self.typical_case()},
            "contributions": [
                {"feature": features[j].name, "contribution": float(values[j])}
                for j in np.argsort(-np.abs(values), kind="stable")
            ],
            "exact": exact,
        }

    def typical_case(self) -> dict[str, str | float | None]:
        """The baseline of explanations: a valid request, and no patient's row."""
        return self.decode(self.typical)

    def decode(self, row: Floats) -> dict[str, str | float | None]:
        """A row of `Dataset.X` as a request would state it."""
        pairs = zip(self.schema.features, row, strict=True)
        return {feature.name: _as_sent(feature, value) for feature, value in pairs}

    def with_prevalence(self, shares: dict[str, float]) -> "Model":
        """This model for a site with these class shares, in place of any stated before."""
        recipe = self.recipe.model_copy(update={"prevalence": dict(shares)})
        recipe.check(self.schema)
        return replace(self, recipe=recipe)

    def _answer(self, cases: Sequence[Case]) -> list[Scored]:
        X = np.array([case.row for case in cases], dtype=np.float64)
        votes = self.voter.vote(X)
        served, sets, flags = self.decider.decide(self.calibration.apply(votes.probabilities))
        stored, tallies = pack_votes(votes.members, votes.weights)
        unusual = self.novelty.is_unusual(X)
        columns = (cases, served.tolist(), sets.tolist(), tallies, unusual.tolist())
        summaries = list(map(self._summary, *columns))
        if flags is not None:
            for summary, flag in zip(summaries, flags.tolist(), strict=True):
                summary["flag"] = flag
        return list(map(Scored, summaries, stored))

    def _summary(
        self, case: Case, served: list[float], in_set: list[bool], tally: list[int], unusual: bool
    ) -> Summary:
        classes = self.schema.classes
        predicted = served.index(max(served))
        found = reasons.of_votes(tally, predicted)
        plausible = [predicted]
        if in_set.count(True) > 1:
            plausible = [k for k, held in enumerate(in_set) if held]
            plausible.sort(key=served.__getitem__, reverse=True)
            if any(served[k] >= self._least_plausible[k] for k in plausible[1:]):
                found.insert(0, reasons.SEVERAL)
        warnings: list[CaseWarning] = []
        if case.notices:
            found += self._reviewer.of_values(case.notices)
            warnings = [
                {"feature": notice.feature, "code": notice.code, "message": notice.message}
                for notice in case.notices
            ]
        if unusual:
            found.append(reasons.UNUSUAL)
        summary: Summary = {
            "prediction": classes[predicted],
            "probabilities": dict(zip(classes, served, strict=True)),
            "prediction_set": [classes[k] for k in plausible],
            "agreement": tally[predicted] / sum(tally),
            "review": reasons.review(found),
            "warnings": warnings,
        }
        if self._normal:
            summary["risk"] = 1 - sum([served[k] for k in self._normal])
        return summary

    @cached_property
    def _reviewer(self) -> reasons.Reviewer:
        return reasons.Reviewer(self.schema, self.reliance)

    @cached_property
    def _normal(self) -> list[int]:
        return class_codes(self.schema, self.schema.normal)

    @cached_property
    def _least_plausible(self) -> list[float]:
        """A class too small to calibrate is in every set; that must not send all to review."""
        return [0.0 if floor else 1 - self.recipe.coverage for floor in self.cutoffs.floors]


def _as_sent(feature: Feature, value: float) -> str | float | None:
    if np.isnan(value):
        return None
    return feature.categories[int(value)] if feature.categories else float(value)

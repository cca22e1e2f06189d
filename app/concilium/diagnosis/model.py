"""A trained model: what it is made of, and how it answers and explains a case."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from concilium.arrays import Floats
from concilium.diagnosis.answer import Advice, CaseWarning, Explanation, Scored, Summary
from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.scoring import reasons
from concilium.diagnosis.scoring.cutoffs import Cutoffs, class_codes
from concilium.diagnosis.scoring.decisions import Decider, Decisions
from concilium.diagnosis.scoring.explanation import shapley_values
from concilium.diagnosis.scoring.next_tests import Adviser
from concilium.diagnosis.scoring.novelty import Novelty
from concilium.diagnosis.scoring.predictor import Predictor
from concilium.diagnosis.scoring.voter import Voter
from concilium.diagnosis.scoring.votes import MemberWriter, pack_votes
from concilium.tables.cases import Case, CaseEncoder
from concilium.tables.checks.review import warn_of
from concilium.tables.columns.spelling import counted, listing
from concilium.tables.schema import Feature, Schema

_CHUNK = 256  # Cases answered at a time, since each holds members x classes numbers.


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    schema: Schema
    recipe: Recipe
    libraries: dict[str, str]
    predictor: Predictor
    cutoffs: Cutoffs
    novelty: Novelty
    reliance: Floats  # (features,)
    typical: Floats  # (features,): where explanations start from

    def __repr__(self) -> str:
        members, schema = len(self.voter.ensemble.member_ids), self.schema
        return (
            f"<Model {self.recipe.method} of {counted(members, 'member')}: "
            f"{schema.target!r} in {listing(schema.classes)}, "
            f"from {counted(len(schema.features), 'feature')}>"
        )

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes, in the order of `predict_proba`'s columns."""
        return np.array(self.schema.classes, dtype=object)

    @property
    def flagged_classes(self) -> list[str]:
        """The classes that the flag is meant to catch; none without an operating point."""
        return self.recipe.flagged_classes(self.schema)

    @property
    def voter(self) -> Voter:
        return self.predictor.voter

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

    def predict_proba(self, X: Any) -> Floats:
        """(rows, classes), in the order of `classes_`.

        X is a pandas or Polars frame, whose columns are matched by name and checked as a file of
        cases is; or a list of cases; or an array coded as `Dataset.X`, which is not checked.
        """
        return self.decider.restate(self.predictor.predict(*self._coded(X)).probabilities)

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's most probable class. X is as for `predict_proba`."""
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])

    def decide(self, X: Any) -> Decisions:
        """Probabilities, prediction sets and flags. X is as for `predict_proba`."""
        return self.decider.decide(*self.predictor.predict(*self._coded(X)))

    def answer(self, cases: Sequence[Case]) -> list[Scored]:
        """Whole answers, for cases from `encoder.encode`."""
        answers: list[Scored] = []
        for start in range(0, len(cases), _CHUNK):
            answers += self._answer(cases[start : start + _CHUNK])
        return answers

    def explain(self, case: Case) -> Explanation:
        """Each feature's part in the predicted class's probability, largest first."""
        predictor, features, coded = self.predictor, self.schema.features, self._stacked([case])
        served, typical = self.predict_proba([case, Case(self.typical.tolist(), ())])
        k = int(served.argmax())
        # The typical case has a gap only where no row had a value, and the model reads none there.
        values, exact = shapley_values(
            lambda draws: self.decider.restate(predictor.over(draws))[:, k],
            predictor.draw(*coded),
            self.typical,
            self.reliance,
        )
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

    def suggest(self, case: Case) -> Advice:
        """The tests that the case lacks, most useful for their cost first."""
        return self._adviser.advise(*self._stacked([case]))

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

    def _coded(self, X: Any) -> tuple[Floats, Floats | None]:
        if hasattr(X, "columns"):
            # Imported here, since answering a case needs no library of frames.
            from concilium.tables.files.case_files import code_frame

            coded, bounds, notices = code_frame(X, self.schema)
            warn_of(notice for notice in notices if notice.code == "out_of_range")
            return coded, bounds
        if isinstance(X, list) and all(isinstance(case, Case) for case in X):
            return self._stacked(X)
        return X, None

    def _stacked(self, cases: Sequence[Case]) -> tuple[Floats, Floats | None]:
        """The cases' rows, and their bounds as `Mixture.draw` takes them."""
        X = np.array([case.row for case in cases] or np.empty((0, len(self.typical))), np.float64)
        bounds = None
        for i, case in enumerate(cases):
            for j, ends in case.bounds:
                if bounds is None:
                    bounds = np.full((*X.shape, 2), np.nan)
                bounds[i, j] = ends
        return X, bounds

    def _answer(self, cases: Sequence[Case]) -> list[Scored]:
        X, bounds = self._stacked(cases)
        votes, known = self.predictor.vote(X, bounds)
        served, sets, flags = self.decider.decide(votes.probabilities, known)
        stored, tallies = pack_votes(votes.members, votes.weights)
        unusual = self.novelty.is_unusual(X)
        columns = (cases, served.tolist(), sets.tolist(), tallies, unusual.tolist())
        summaries = list(map(self._summary, *columns))
        if flags is not None:
            thresholds = self.decider.served_thresholds(votes.probabilities, known).tolist()
            for summary, flag, threshold in zip(summaries, flags.tolist(), thresholds, strict=True):
                summary["flag"], summary["flag_threshold"] = flag, threshold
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
    def _adviser(self) -> Adviser:
        return Adviser(
            self.schema.features,
            self.predictor,
            self.decider,
            self.reliance,
            np.array(self._least_plausible),
        )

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

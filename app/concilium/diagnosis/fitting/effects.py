"""The odds ratios of the method `logistic`, in the features' own units."""

from typing import NamedTuple

import numpy as np

from concilium.arrays import Floats
from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.scoring.predictor import Predictor
from concilium.diagnosis.scoring.preprocessing import Preprocessor
from concilium.diagnosis.scoring.voter import over_all_classes
from concilium.evaluation.results import Effect, Estimate, OddsRatio
from concilium.tables.dataset import Dataset
from concilium.tables.schema import Feature

_REFITS = 40
_REACH = 2.02  # Student's t for so many refits.
_CURVE = np.linspace(0.025, 0.975, 20)  # Quantiles.
_CURVES = 12  # For each class, the strongest numbers get one.
_LEVELS = 12
_LARGEST = 20  # Logarithm of an odds ratio.


class _Points(NamedTuple):
    reference: float
    contrasts: list[float]
    curve: list[float]


def effects_of(predictor: Predictor, dataset: Dataset, recipe: Recipe) -> list[Effect]:
    """Each class against the first normal one, or else the commonest; strongest feature first."""
    schema, voter = dataset.schema, predictor.voter
    _, Z = Preprocessor.fit(schema.features, dataset.X, recipe.seed)
    params = recipe.method_params().model_copy(update={"n_members": 1 + _REFITS})
    refitted = params.build(recipe.seed, 1).fit(Z, dataset.y, groups=dataset.groups).packed_
    points = [_points(*column) for column in zip(schema.features, dataset.X.T, strict=True)]
    usual = np.array([each.reference for each in points])

    def log_odds(j: int) -> Floats:
        """(points, 1 + refits, classes), with the model's own first."""
        values = [points[j].reference, *points[j].contrasts, *points[j].curve]
        rows = np.tile(usual, (len(values), 1))
        rows[:, j] = values
        votes = refitted.vote(voter.preprocessor.transform(rows)).members
        votes = over_all_classes(votes, voter.learned)
        votes[:, 0] = voter.predict_proba(rows)
        return np.asarray(predictor.calibration.slope * np.log(np.maximum(votes, 1e-300)))

    logs = {j: log_odds(j) for j, each in enumerate(points) if each.contrasts}
    counts = dataset.class_counts
    against = max(counts, key=lambda name: (counts[name] > 0, name in schema.normal, counts[name]))
    base, effects = schema.classes.index(against), []
    for k in (k for k in np.flatnonzero(voter.learned) if k != base):
        ratios = {j: (v[1:] - v[0])[:, :, k] - (v[1:] - v[0])[:, :, base] for j, v in logs.items()}
        strongest = sorted(ratios, key=lambda j: -np.ptp([0, *ratios[j][:, 0]]))
        drawn = [j for j in strongest if points[j].curve][:_CURVES]
        for j in strongest:
            feature, (reference, contrasts, curve) = schema.features[j], points[j]
            found = [
                OddsRatio(at=_shown(feature, value), ratio=_ratio(fits))
                for value, fits in zip([*contrasts, *curve], ratios[j], strict=True)
            ]
            effects.append(
                Effect(
                    feature=feature.name,
                    outcome=schema.classes[k],
                    against=against,
                    reference=_shown(feature, reference),
                    contrasts=found[: len(contrasts)],
                    curve=found[len(contrasts) :] if j in drawn else [],
                )
            )
    return effects


def _points(feature: Feature, values: Floats) -> _Points:
    seen = values[~np.isnan(values)]
    levels, counts = np.unique(seen, return_counts=True)
    if len(levels) < 2:
        return _Points(levels[0] if len(levels) else np.nan, [], [])
    if feature.categories:
        commonest, *others = levels[np.argsort(-counts, kind="stable")[:_LEVELS]].tolist()
        return _Points(commonest, sorted(others), [])
    low, high = np.quantile(seen, [0.25, 0.75], method="nearest").tolist()
    if low == high:  # Mostly one value, so compare with the middle of the rest.
        high = float(np.quantile(seen[seen != low], 0.5, method="nearest"))
    curve = np.unique(np.quantile(seen, _CURVE, method="nearest")).tolist()
    return _Points(low, [high], curve if len(curve) > 2 else [])


def _ratio(fits: Floats) -> Estimate:
    reach = _REACH * fits[1:].std(ddof=1)
    value, low, high = np.exp(np.clip(fits[0] + np.array([0, -reach, reach]), -_LARGEST, _LARGEST))
    return Estimate(value=value, low=low, high=high)


def _shown(feature: Feature, value: float) -> float | str:
    return feature.categories[int(value)] if feature.categories else value

"""Cross-validation around everything that is fitted: each fold meets a model that never saw it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from concilium.arrays import Floats
from concilium.diagnosis.fitting.baseline import logistic_baseline
from concilium.diagnosis.fitting.fitter import Fitter
from concilium.diagnosis.fitting.importance import importance
from concilium.diagnosis.fitting.progress import Meter
from concilium.diagnosis.fitting.withholding import withheld_steps
from concilium.diagnosis.scoring.cutoffs import flag_notes
from concilium.diagnosis.scoring.decisions import Decider, Decisions
from concilium.diagnosis.validation import as_held_out, member_diversity
from concilium.errors import InvalidInput
from concilium.evaluation.held_out import HeldOut, Withheld
from concilium.tables.columns.spelling import listing


class Tested(NamedTuple):
    decisions: Decisions
    baseline: Floats
    importance: Floats
    diversity: dict[str, float | None]
    floors: Floats
    withheld: list[Withheld]


def outer_loop(fitter: Fitter, meter: Meter) -> list[Callable[[], Tested]]:
    """One job for each fold, to be run in any order and then pooled."""
    _require_testable(fitter)
    return [partial(_hold_out_fold, fitter, fold, meter) for fold in range(fitter.n_folds)]


def _require_testable(fitter: Fitter) -> None:
    dataset = fitter.dataset
    for fold in range(fitter.n_folds):
        if len(left := np.unique(dataset.y[fitter.folds != fold])) < 2:
            rare = [dataset.schema.classes[k] for k in np.setdiff1d(dataset.y, left)]
            raise InvalidInput(
                f"Too few patients have the class {listing(rare)} to both train on it and test "
                "it: at least two classes need two or more patients each.",
                field="target",
            )


def _hold_out_fold(fitter: Fitter, fold: int, meter: Meter) -> Tested:
    """Only figures are returned, so that one model a thread is in memory."""
    recipe = fitter.recipe.model_copy(update={"prevalence": None})
    predictor, cutoffs = fitter.calibrate(fitter.members(fold))
    training, test = map(fitter.dataset.take, (fitter.folds != fold, fitter.folds == fold))
    decider, places = Decider(test.schema, recipe, cutoffs), np.flatnonzero(fitter.folds == fold)
    steps = withheld_steps(predictor, decider, test, len(places) / len(fitter.folds))
    tested = Tested(
        decider.decide(*predictor.predict(test.X)),
        logistic_baseline(predictor.voter.preprocessor, training, test.X),
        importance(predictor.at_medians, test, recipe.seed + fold),
        member_diversity(predictor.voter, test),
        cutoffs.floors,
        [replace(step, rows=places[step.rows]) for step in steps],
    )
    meter.tested(fitter.n_folds)
    return tested


def pool_folds(fitter: Fitter, tested: list[Tested]) -> HeldOut:
    places = np.argsort(np.argsort(fitter.folds, kind="stable"))

    def in_row_order(parts: Sequence[Any]) -> NDArray[Any]:
        return np.concatenate(parts)[places]

    probabilities, sets, flags = zip(*(fold.decisions for fold in tested), strict=True)
    pooled = Decisions(
        in_row_order(probabilities),
        in_row_order(sets),
        in_row_order(flags) if fitter.recipe.operating_point else None,
    )
    return as_held_out(
        fitter.dataset,
        fitter.recipe,
        pooled,
        floors=np.min([fold.floors for fold in tested], axis=0),
        folds=fitter.folds,
        notes=flag_notes(fitter.dataset, fitter.recipe),
        baseline=in_row_order([fold.baseline for fold in tested]),
        importance=np.array([fold.importance for fold in tested]),
        diversity=_averaged([fold.diversity for fold in tested]),
        withheld=[
            _joined(steps) for steps in zip(*(fold.withheld for fold in tested), strict=True)
        ],
    )


def _joined(folds: Sequence[Withheld]) -> Withheld:
    parts: dict[str, Any] = {
        name: np.concatenate([getattr(fold, name) for fold in folds])
        for name, value in vars(folds[0]).items()
        if isinstance(value, np.ndarray)
    }
    return replace(folds[0], **parts)


def _averaged(folds: list[dict[str, float | None]]) -> dict[str, float | None]:
    known = {name: [v for fold in folds if (v := fold[name]) is not None] for name in folds[0]}
    return {name: float(np.mean(values)) if values else None for name, values in known.items()}

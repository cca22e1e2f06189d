"""Cross-validation around everything that is fitted: each fold meets a model that never saw it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from concilium.arrays import Floats
from concilium.diagnosis.fitting.baseline import logistic_baseline
from concilium.diagnosis.fitting.fitter import Fitter
from concilium.diagnosis.fitting.importance import importance
from concilium.diagnosis.fitting.progress import Meter
from concilium.diagnosis.scoring.cutoffs import flag_notes
from concilium.diagnosis.scoring.decisions import Decider, Decisions
from concilium.diagnosis.validation import as_held_out, member_diversity
from concilium.errors import InvalidInput
from concilium.evaluation.held_out import HeldOut
from concilium.tables.columns.spelling import listing


class Tested(NamedTuple):
    decisions: Decisions
    baseline: Floats
    importance: Floats
    diversity: dict[str, float | None]
    floors: Floats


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
    fitted = fitter.calibrate(fitter.members(fold))
    training, test = map(fitter.dataset.take, (fitter.folds != fold, fitter.folds == fold))
    tested = Tested(
        Decider(test.schema, recipe, fitted.cutoffs).decide(fitted.predict_proba(test.X)),
        logistic_baseline(fitted.voter.preprocessor, training, test.X),
        importance(fitted.predict_proba, test, recipe.seed + fold),
        member_diversity(fitted.voter, test),
        fitted.cutoffs.floors,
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
    )


def _averaged(folds: list[dict[str, float | None]]) -> dict[str, float | None]:
    known = {name: [v for fold in folds if (v := fold[name]) is not None] for name in folds[0]}
    return {name: float(np.mean(values)) if values else None for name, values in known.items()}

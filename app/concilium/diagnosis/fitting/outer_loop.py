"""Cross-validation around everything that is fitted: each fold meets a model that never saw it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from concilium.arrays import Bools, Floats, Ints
from concilium.diagnosis.fitting.baseline import Rivals, rivals
from concilium.diagnosis.fitting.designs import Plan, Split
from concilium.diagnosis.fitting.fitter import Fitted, Fitter
from concilium.diagnosis.fitting.importance import importance
from concilium.diagnosis.fitting.progress import Meter
from concilium.diagnosis.fitting.withholding import predict_fold, withheld_steps
from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.scoring.cutoffs import flag_notes
from concilium.diagnosis.scoring.decisions import Decider, Decisions
from concilium.diagnosis.validation import as_held_out, member_diversity
from concilium.errors import InvalidInput
from concilium.evaluation.held_out import HeldOut, Ladder, Withheld
from concilium.tables.checks.sample_size import count_parameters
from concilium.tables.columns.spelling import listing
from concilium.tables.dataset import Dataset


class Tested(NamedTuple):
    """Only figures, so that one model a thread is in memory."""

    rows: Ints
    decisions: Decisions
    importance: dict[str, float]
    diversity: dict[str, float | None]
    floors: Floats
    withheld: list[Withheld]
    rivals: Rivals | None = None


def outer_loop(fitter: Fitter, plan: Plan, meter: Meter) -> list[Callable[[], Tested]]:
    """A job for each random fold, then for each split of the plan; to be run in any order."""
    _require_testable(fitter)
    return [
        *(partial(_test_fold, fitter, fold, meter) for fold in range(fitter.n_folds)),
        *(partial(_test_split, fitter, plan, at, meter) for at in range(len(plan.splits))),
    ]


def gather(fitter: Fitter, plan: Plan, tested: list[Tested]) -> HeldOut:
    """The results of `outer_loop`'s jobs, in their order."""
    dataset, recipe, candidates = fitter.dataset, fitter.recipe, fitter.candidates
    order = candidates.order(dataset)

    def with_rivals(folds: list[Tested]) -> HeldOut:
        found = [fold.rivals for fold in folds if fold.rivals]
        baseline = _in_row_order(folds, [each.baseline for each in found])
        steps = _in_row_order(folds, [each.steps for each in found]).swapaxes(0, 1)
        by_fold = [each.order for each in found]
        return replace(
            pool(dataset, recipe, folds),
            baseline=None if recipe.method == "logistic" else baseline,
            ladder=Ladder(candidates.counts, steps, by_fold, order, candidates.used)
            if order
            else None,
        )

    random, stricter = tested[: fitter.n_folds], tested[fitter.n_folds :]
    return replace(
        with_rivals(random),
        apart=replace(with_rivals(stricter), design=plan.name) if stricter else None,
        notes=[*plan.notes, *flag_notes(dataset, recipe)],
        parameters=count_parameters(candidates.features),
    )


def judge(
    fitted: Fitted, dataset: Dataset, held: Bools, recipe: Recipe, share: float, fold: int
) -> Tested:
    """The `held` rows, which are `share` of all that are tested, at the table's own prevalence."""
    predictor, test, rows = fitted.predictor, dataset.take(held), np.flatnonzero(held)
    decider = Decider(test.schema, recipe.model_copy(update={"prevalence": None}), fitted.cutoffs)
    rises = importance(predictor.at_medians, test, recipe.seed + fold)
    steps = withheld_steps(predictor, decider, test, share)
    return Tested(
        rows,
        decider.decide(*predict_fold(predictor, test.X)),
        {feature.name: rise for feature, rise in zip(test.schema.features, rises, strict=True)},
        member_diversity(predictor.voter, test),
        fitted.cutoffs.floors,
        [replace(step, rows=rows[step.rows]) for step in steps],
    )


def pool(dataset: Dataset, recipe: Recipe, tested: list[Tested]) -> HeldOut:
    """The rows that these folds tested, in the dataset's order."""
    rows = _in_row_order(tested, [fold.rows for fold in tested])
    whole = len(rows) == len(dataset.y)
    probabilities, sets, flags = zip(*(fold.decisions for fold in tested), strict=True)
    decisions = Decisions(
        _in_row_order(tested, probabilities),
        _in_row_order(tested, sets),
        _in_row_order(tested, flags) if recipe.operating_point else None,
    )
    names = [feature.name for feature in dataset.schema.features]
    steps = map(_joined, zip(*(fold.withheld for fold in tested), strict=True))
    return as_held_out(
        dataset if whole else dataset.take(rows),
        recipe,
        decisions,
        floors=np.min([fold.floors for fold in tested], axis=0),
        rows=None if whole else rows,
        folds=_in_row_order(tested, [np.full(len(fold.rows), n) for n, fold in enumerate(tested)]),
        importance=np.array([[fold.importance.get(n, np.nan) for n in names] for fold in tested]),
        diversity=_averaged([fold.diversity for fold in tested]),
        withheld=[replace(step, rows=np.searchsorted(rows, step.rows)) for step in steps],
    )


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


def _test_fold(fitter: Fitter, fold: int, meter: Meter) -> Tested:
    held = fitter.folds == fold
    tested = _test(fitter, fitter.fit(fold), Split(~held, held), held.mean(), fold)
    meter.tested(fitter.n_folds)
    return tested


def _test_split(fitter: Fitter, plan: Plan, at: int, meter: Meter) -> Tested:
    """The model is fitted just as if the training rows were the whole dataset."""
    split = plan.splits[at]
    share = split.test.sum() / sum(each.test.sum() for each in plan.splits)
    tested = _test(fitter, fitter.on(split.training).fit(), split, share, at)
    meter.split_tested()
    return tested


def _test(fitter: Fitter, fitted: Fitted, split: Split, share: float, n: int) -> Tested:
    dataset = fitter.dataset
    own = fitter.candidates.only(dataset, fitted.features)
    tested = judge(fitted, own, split.test, fitter.recipe, share, n)
    training, test = map(dataset.take, split)
    return tested._replace(rivals=rivals(training, test, fitter.recipe))


def _in_row_order(tested: list[Tested], parts: Sequence[Any]) -> NDArray[Any]:
    return np.concatenate(parts)[np.argsort(np.concatenate([fold.rows for fold in tested]))]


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

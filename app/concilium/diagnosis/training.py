"""From a dataset and a recipe to a model, and to a report on rows that it had not seen."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.metadata import version
from platform import python_version
from typing import Any, NamedTuple

from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import threadpool_limits

from concilium.diagnosis.fitting.designs import Plan, plan_for
from concilium.diagnosis.fitting.effects import effects_of
from concilium.diagnosis.fitting.fitter import N_FOLDS, Fitted, Fitter
from concilium.diagnosis.fitting.importance import reliance
from concilium.diagnosis.fitting.outer_loop import gather, outer_loop
from concilium.diagnosis.fitting.progress import Meter, Progress, ignore_progress, part_of
from concilium.diagnosis.model import Model
from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.scoring.explanation import typical_row
from concilium.diagnosis.scoring.novelty import Novelty
from concilium.diagnosis.validation import report_for
from concilium.errors import InvalidInput
from concilium.evaluation.comparison import compare
from concilium.evaluation.held_out import HeldOut
from concilium.evaluation.results import Comparison, Report
from concilium.tables.cases import with_scales
from concilium.tables.dataset import Dataset

_LIBRARIES = ("concilium", "lightgbm", "numba", "numpy", "scikit-learn", "scipy")
_CELLS_AT_ONCE = 10**7


class Trained(NamedTuple):
    model: Model
    report: Report
    held_out: HeldOut  # at the table's own prevalence, whatever the recipe states


def train(
    dataset: Dataset, recipe: Recipe, progress: Progress = ignore_progress, n_jobs: int = 1
) -> Trained:
    """The model of `fit_model`, with the report of `cross_validate`. `n_jobs` changes neither."""
    fitter, plan, meter, at_once = _prepare(dataset, recipe, progress, n_jobs)
    with threadpool_limits(1):
        *tested, members = _run([*outer_loop(fitter, plan, meter), fitter.members], at_once)
        meter.reach(0.9, "Finishing the model")
        model, held_out = _complete(fitter.calibrate(members), fitter), gather(fitter, plan, tested)
        meter.reach(0.95, "Writing the report")
        if recipe.method == "logistic":
            own = fitter.candidates.only(dataset, members.features)
            held_out = replace(held_out, effects=effects_of(model.predictor, own, recipe))
        report = report_for(model, held_out)
    meter.reach(1, "Done")
    return Trained(model, report, held_out)


def fit_model(dataset: Dataset, recipe: Recipe, n_jobs: int = 1) -> Model:
    """A calibrated model, without the outer loop that a report needs."""
    fitter = Fitter(dataset, recipe, n_jobs)
    with threadpool_limits(1):
        return _complete(fitter.fit(), fitter)


def cross_validate(
    dataset: Dataset, recipe: Recipe, progress: Progress = ignore_progress, n_jobs: int = 1
) -> HeldOut:
    """The folds depend on the dataset, the design and the seed alone, so methods can be paired."""
    fitter, plan, meter, at_once = _prepare(dataset, recipe, progress, n_jobs)
    with threadpool_limits(1):
        held_out = gather(fitter, plan, _run(outer_loop(fitter, plan, meter), at_once))
    meter.reach(1, "Done")
    return held_out


def compare_recipes(
    dataset: Dataset,
    recipes: Sequence[Recipe],
    progress: Progress = ignore_progress,
    n_jobs: int = 1,
) -> Comparison:
    """Each against the first, whose design and seed set the folds. Their features may differ."""
    if len(recipes) < 2:
        raise InvalidInput("A comparison needs two recipes or more.", field="recipes")
    shared = {"seed": recipes[0].seed, "validation": recipes[0].validation}
    uses, probabilities = Counter(recipe.method for recipe in recipes), {}
    for at, recipe in enumerate(recipes):
        part = part_of(progress, at, len(recipes))
        tested = cross_validate(dataset, recipe.model_copy(update=shared), part, n_jobs).headline
        name = recipe.method if uses[recipe.method] == 1 else f"{recipe.method} (recipe {at + 1})"
        probabilities[name] = tested.probabilities
    comparison = compare(tested.dataset, probabilities, recipes[0].seed, tested.folds)
    return comparison.model_copy(update={"validation": tested.design})


def _prepare(
    dataset: Dataset, recipe: Recipe, progress: Progress, n_jobs: int
) -> tuple[Fitter, Plan, Meter, int]:
    """The last is the number of fits to run at a time."""
    recipe.check(dataset.schema)
    plan, (at_once, each) = plan_for(dataset, recipe), _share_threads(dataset, n_jobs)
    meter = Meter(progress, len(plan.splits))
    return Fitter(dataset, recipe, each, meter.fitted), plan, meter, at_once


def _share_threads(dataset: Dataset, n_jobs: int) -> tuple[int, int]:
    """Fits at a time, and threads for each. Every fit holds its own copies of the table."""
    threads = effective_n_jobs(n_jobs)
    at_once = max(min(threads, N_FOLDS + 1, _CELLS_AT_ONCE // max(dataset.X.size, 1)), 1)
    return at_once, threads // at_once


def _run(jobs: list[Callable[[], Any]], n_jobs: int) -> list[Any]:
    return list(Parallel(n_jobs, backend="threading")(delayed(job)() for job in jobs))


def _complete(fitted: Fitted, fitter: Fitter) -> Model:
    dataset, recipe = fitter.candidates.only(fitter.dataset, fitted.features), fitter.recipe
    relied_on = reliance(fitted.predictor.at_medians, dataset, recipe.seed)
    libraries = {"python": python_version(), **{name: version(name) for name in _LIBRARIES}}
    novelty = Novelty.fit(dataset, relied_on, recipe.seed)
    features = with_scales(dataset.schema.features, dataset.X)
    schema = dataset.schema.model_copy(update={"features": features})
    return Model(
        schema,
        recipe,
        libraries,
        fitted.predictor,
        fitted.cutoffs,
        novelty,
        relied_on,
        typical_row(replace(dataset, schema=schema)),
    )

"""From a dataset and a recipe to a model, and to a report on rows that it had not seen."""

from collections.abc import Callable
from importlib.metadata import version
from platform import python_version
from typing import Any, NamedTuple

from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import threadpool_limits

from concilium.diagnosis.fitting.fitter import N_FOLDS, Fitted, Fitter
from concilium.diagnosis.fitting.importance import reliance
from concilium.diagnosis.fitting.outer_loop import outer_loop, pool_folds
from concilium.diagnosis.fitting.progress import Meter, Progress, ignore_progress
from concilium.diagnosis.model import Model
from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.scoring.explanation import typical_row
from concilium.diagnosis.scoring.novelty import Novelty
from concilium.diagnosis.validation import report_for
from concilium.evaluation.held_out import HeldOut
from concilium.evaluation.results import Report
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
    meter = Meter(progress)
    at_once, each = _share_threads(dataset, n_jobs)
    fitter = Fitter(dataset, recipe, meter.fitted, each)
    with threadpool_limits(1):
        *tested, members = _run([*outer_loop(fitter, meter), fitter.members], at_once)
        meter.reach(0.9, "Finishing the model")
        model = _complete(fitter.calibrate(members), dataset, recipe)
        held_out = pool_folds(fitter, tested)
        meter.reach(0.95, "Writing the report")
        report = report_for(model, held_out)
    meter.reach(1, "Done")
    return Trained(model, report, held_out)


def fit_model(dataset: Dataset, recipe: Recipe, n_jobs: int = 1) -> Model:
    """A calibrated model, without the outer loop that a report needs."""
    fitter = Fitter(dataset, recipe, lambda fits_in_all: None, n_jobs)
    with threadpool_limits(1):
        return _complete(fitter.calibrate(fitter.members()), dataset, recipe)


def cross_validate(
    dataset: Dataset, recipe: Recipe, progress: Progress = ignore_progress, n_jobs: int = 1
) -> HeldOut:
    """The folds depend on the dataset and the seed alone, so methods can be compared on them."""
    meter = Meter(progress)
    at_once, each = _share_threads(dataset, n_jobs)
    fitter = Fitter(dataset, recipe, meter.fitted, each)
    with threadpool_limits(1):
        held_out = pool_folds(fitter, _run(outer_loop(fitter, meter), at_once))
    meter.reach(1, "Done")
    return held_out


def _share_threads(dataset: Dataset, n_jobs: int) -> tuple[int, int]:
    """Fits at a time, and threads for each. Every fit holds its own copies of the table."""
    threads = effective_n_jobs(n_jobs)
    at_once = max(min(threads, N_FOLDS + 1, _CELLS_AT_ONCE // max(dataset.X.size, 1)), 1)
    return at_once, threads // at_once


def _run(jobs: list[Callable[[], Any]], n_jobs: int) -> list[Any]:
    return list(Parallel(n_jobs, backend="threading")(delayed(job)() for job in jobs))


def _complete(fitted: Fitted, dataset: Dataset, recipe: Recipe) -> Model:
    relied_on = reliance(fitted.predictor.at_medians, dataset, recipe.seed)
    libraries = {"python": python_version(), **{name: version(name) for name in _LIBRARIES}}
    novelty = Novelty.fit(dataset, relied_on, recipe.seed)
    features = with_scales(dataset.schema.features, dataset.X)
    schema = dataset.schema.model_copy(update={"features": features})
    return Model(schema, recipe, libraries, *fitted, novelty, relied_on, typical_row(dataset))

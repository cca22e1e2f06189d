"""What answers look like on real tables: calibration, sets, and review rates.

python -m benchmarks.answers DATA [--method bagging]
"""

import argparse
import sys
from pathlib import Path

import numpy as np

from benchmarks.shared_tables import load_table, table_names
from concilium.diagnosis.methods import DEFAULT_METHOD, METHODS
from concilium.diagnosis.model import Model
from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.scoring import reasons as review
from concilium.diagnosis.training import fit_model
from concilium.evaluation.held_out import HeldOut
from concilium.evaluation.report.building import build_report
from concilium.tables.cases import Case
from concilium.tables.dataset import Dataset

REASONS = {
    "Several": review.SEVERAL.text,
    "Overruled": review.OVERRULED.text,
    "Divided": review.DIVIDED.text,
    "Missing": review.MISSING.text,
    "Unlike": review.UNUSUAL.text,
}
LARGE_CLASS = 50


def cases(model: Model, dataset: Dataset) -> list[Case]:
    return [model.encoder.encode(model.decode(row)) for row in dataset.X]


def quality(data: Path, name: str, recipe: Recipe) -> list[float]:
    """Every row is answered by a model fitted on the other four given folds."""
    table = load_table(data, name)
    dataset, folds = table.dataset, table.folds
    shape = (len(folds), len(dataset.schema.classes))
    probabilities, sets = np.zeros(shape), np.zeros(shape, dtype=bool)
    reasons = np.full(len(folds), "", dtype=object)
    for fold in np.unique(folds):
        rows = folds == fold
        model = fit_model(dataset.take(~rows), recipe)
        probabilities[rows], sets[rows], _ = model.decide(dataset.X[rows])
        answers = model.answer(cases(model, dataset.take(rows)))
        reasons[rows] = ["\n".join(answer.summary["review"]["reasons"]) for answer in answers]
    metrics = build_report(HeldOut(dataset, probabilities)).metrics
    # Where no row is out of order, the slope is infinite.
    slope = metrics["calibration_slope"].value if "calibration_slope" in metrics else np.inf
    large = np.flatnonzero(np.bincount(dataset.y) >= LARGE_CLASS)
    reviewed, wrong = reasons != "", probabilities.argmax(axis=1) != dataset.y
    shares = [
        min(sets[dataset.y == k, k].mean() for k in large),
        *(np.mean([reason in given for given in reasons]) for reason in REASONS.values()),
        reviewed.mean(),
        wrong.mean(),
        (wrong & ~reviewed).mean(),
    ]
    # Each large class's shortfall from the promise, in standard errors.
    promise, sizes = recipe.coverage, np.bincount(dataset.y)
    shortfall = max(
        (promise - sets[dataset.y == k, k].mean()) / np.sqrt(promise * (1 - promise) / sizes[k])
        for k in large
    )
    if shortfall > 2:
        print(f"{name}: coverage is {shortfall:.1f} standard errors short", file=sys.stderr)
    return [slope, sets.sum(axis=1).mean(), *shares]


def print_quality(data: Path, recipe: Recipe) -> None:
    def show(name: str, figures: list[float]) -> None:
        cells = [f"{x:.2f}" for x in figures[:2]] + [f"{100 * x:.1f}" for x in figures[2:]]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)

    columns = ["Table", "Slope", "Set size", "Least coverage", *REASONS]
    columns += ["Any review", "Wrong", "Wrong, no review"]
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    rows = []
    for name in table_names(data):
        rows.append(quality(data, name, recipe))
        show(f"`{name}`", rows[-1])
    show("**Median**", np.median(rows, axis=0).tolist())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--method", choices=METHODS, default=DEFAULT_METHOD)
    arguments = parser.parse_args()
    print_quality(arguments.data, Recipe(method=arguments.method))


if __name__ == "__main__":
    main()

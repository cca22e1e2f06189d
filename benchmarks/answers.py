"""What answers look like on real tables: calibration, sets, review rates, and what they cost.

python benchmarks/answers.py DATA quality [--method bagging]
python benchmarks/answers.py DATA speed
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from concilium.diagnosis import review
from concilium.diagnosis.methods import DEFAULT_METHOD, METHODS
from concilium.diagnosis.model import Model
from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.training import fit_model, train
from concilium.evaluation.held_out import HeldOut
from concilium.evaluation.reporting import build_report
from concilium.tables.cases import Case
from concilium.tables.dataset import Dataset
from concilium.tables.registration import load_dataset

REASONS = {
    "Several": review.SEVERAL,
    "Overruled": review.OVERRULED,
    "Divided": review.DIVIDED,
    "Missing": review.MISSING,
    "Unlike": review.UNUSUAL,
}
LARGE_CLASS = 50


def load(data: Path, name: str) -> Dataset:
    dataset = load_dataset(data / "tables" / f"{name}.csv", target="target")
    patients = data / "patients" / f"{name}.txt"
    if patients.exists():
        return replace(dataset, patients=np.array(patients.read_text().splitlines()))
    return dataset


def cases(model: Model, dataset: Dataset) -> list[Case]:
    return [model.encoder.encode(model.decode(row)) for row in dataset.X]


def quality(data: Path, name: str, recipe: Recipe) -> list[float]:
    """Every row is answered by a model fitted on the other four given folds."""
    dataset = load(data, name)
    folds = np.loadtxt(data / "folds" / f"{name}.txt", dtype=np.int64)
    shape = (len(folds), len(dataset.schema.classes))
    probabilities, sets = np.zeros(shape), np.zeros(shape, dtype=bool)
    reasons = np.full(len(folds), "", dtype=object)
    for fold in np.unique(folds):
        rows = folds == fold
        model = fit_model(dataset.take(~rows), recipe)
        probabilities[rows], sets[rows], _ = model.decide(dataset.X[rows])
        answers = model.answer(cases(model, dataset.take(rows)))
        reasons[rows] = ["\n".join(answer.summary["review"]["reasons"]) for answer in answers]
    slope = build_report(HeldOut(dataset, probabilities)).metrics["calibration_slope"].value
    large = np.flatnonzero(np.bincount(dataset.y) >= LARGE_CLASS)
    reviewed, wrong = reasons != "", probabilities.argmax(axis=1) != dataset.y
    shares = [
        min(sets[dataset.y == k, k].mean() for k in large),
        *(np.mean([reason in given for given in reasons]) for reason in REASONS.values()),
        reviewed.mean(),
        wrong.mean(),
        (wrong & ~reviewed).mean(),
    ]
    return [slope, sets.sum(axis=1).mean(), *shares]


def print_quality(data: Path, recipe: Recipe) -> None:
    def show(name: str, figures: list[float]) -> None:
        cells = [f"{x:.2f}" for x in figures[:2]] + [f"{100 * x:.1f}" for x in figures[2:]]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)

    columns = ["Table", "Slope", "Set size", "Least coverage", *REASONS]
    columns += ["Any review", "Wrong", "Wrong, no review"]
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    rows = []
    for path in sorted((data / "tables").glob("*.csv")):
        rows.append(quality(data, path.stem, recipe))
        show(f"`{path.stem}`", rows[-1])
    show("**Median**", np.median(rows, axis=0).tolist())


def seconds(work: Callable[[], object], repeats: int) -> float:
    """The median CPU time."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return float(np.median(times))


def speed(recipe: Recipe, dataset: Dataset, for_job: Dataset) -> list[str]:
    model = fit_model(dataset, recipe)
    encoded, rng = cases(model, dataset), np.random.default_rng(0)

    def serve(size: int) -> float:
        def once() -> None:
            start = rng.integers(len(encoded) - size)
            for answer in model.answer(encoded[start : start + size]):
                model.members.render(answer.votes)

        return seconds(once, 301) / size

    explaining = seconds(lambda: model.explain(encoded[rng.integers(len(encoded))]), 31)
    job = seconds(lambda: train(for_job, recipe), 3)
    each = [f"{1e6 * serve(size):.0f} µs" for size in (1, 32)]
    return [*each, f"{1e3 * explaining:.0f} ms", f"{job:.1f} s"]


def print_speed(data: Path) -> None:
    print("| Model | A case alone | A case in 32 | An explanation | A job on 1,000 rows |")
    print("|---|---|---|---|---|")
    for_job = load(data, "diabetic_retinopathy").take(np.arange(1000))
    trees = Recipe(method="bagging", params={"n_members": 100})
    for name, recipe in {"100 bagged trees": trees, f"`{DEFAULT_METHOD}`": Recipe()}.items():
        print(f"| {name} | {' | '.join(speed(recipe, load(data, 'wdbc'), for_job))} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=["quality", "speed"])
    parser.add_argument("--method", choices=METHODS, default=DEFAULT_METHOD)
    arguments = parser.parse_args()
    if arguments.part == "quality":
        print_quality(arguments.data, Recipe(method=arguments.method))
    else:
        print_speed(arguments.data)


if __name__ == "__main__":
    main()

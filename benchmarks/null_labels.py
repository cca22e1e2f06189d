"""With labels that mean nothing, every method's report must show an AUROC near 0.5.

    python benchmarks/null_labels.py DATA [--methods auto bagging]

Exits with 1 if a mean strays. The last column is the control: there the repeated rows are not
declared, so they leak across folds and the figure should be far above 0.5.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from concilium.diagnosis.methods import METHODS
from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.training import train
from concilium.tables.dataset import Dataset
from concilium.tables.registration import load_dataset

# On a smaller table, one shuffle's AUROC has a standard deviation near 0.08 by chance alone.
TABLES = ("heart_cleveland", "vertebral_column", "mammographic_mass")
VISITS = 3
TOLERANCE = 0.05


def variants(dataset: Dataset, seed: int) -> list[Dataset]:
    """Shuffled labels; then, shuffled anew, each row as a patient's visits, declared and not."""
    rng = np.random.default_rng(seed)
    shuffled = replace(dataset, y=rng.permutation(dataset.y))
    patients = np.arange(len(dataset.y)).repeat(VISITS)
    visits = replace(dataset, y=rng.permutation(dataset.y)).take(patients)
    # Visits differ a little, or they would share a fold for being identical.
    numbers = np.array([feature.type == "number" for feature in dataset.schema.features])
    visits = replace(visits, X=visits.X * (1 + numbers * rng.normal(0, 1e-4, visits.X.shape)))
    return [shuffled, replace(visits, patients=patients.astype(str)), visits]


def auroc(dataset: Dataset, method: str) -> float:
    return train(dataset, Recipe(method=method)).report.metrics["auroc"].value


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    arguments = parser.parse_args()
    shuffled, declared, undeclared = zip(
        *(
            variants(load_dataset(arguments.data / "tables" / f"{name}.csv", target="target"), seed)
            for seed, name in enumerate(TABLES)
        ),
        strict=True,
    )
    print("| Method | Shuffled labels | Repeated, patient declared | Control: not declared |")
    print("|---|---|---|---|")
    strayed = False
    for method in arguments.methods:
        found = [[auroc(dataset, method) for dataset in kind] for kind in (shuffled, declared)]
        cells = [f"{np.mean(areas):.2f} ({min(areas):.2f}-{max(areas):.2f})" for areas in found]
        control = auroc(undeclared[0], method)
        print(f"| `{method}` | {' | '.join(cells)} | {control:.2f} |", flush=True)
        strayed |= any(abs(np.mean(areas) - 0.5) > TOLERANCE for areas in found)
    return int(strayed)


if __name__ == "__main__":
    raise SystemExit(main())

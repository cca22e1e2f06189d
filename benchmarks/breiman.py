"""Bagging and AdaBoost under Breiman's protocol: 50 trees, 100 random 90/10 splits.

    python benchmarks/breiman.py DATA

Exits with 1 if a class-dependent method is more than 1.5 points worse than his published error.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier

from concilium.diagnosis.scoring.preprocessing import Preprocessor
from concilium.ensembles import AdaBoost, Bagging
from concilium.tables.dataset import Dataset
from concilium.tables.registration import load_dataset

SPLITS, MARGIN = 100, 1.5
TABLES = ("breast_cancer_wisconsin", "pima_diabetes")
PUBLISHED = {"Bagging": (3.7, 23.9), "AdaBoost": (3.2, 26.6)}
MODELS = {
    "One tree": DecisionTreeClassifier(),
    "Bagging": Bagging(n_members=50, voting="majority"),
    "Bagging, classic draws": Bagging(n_members=50, voting="majority", resampling="classic"),
    "AdaBoost": AdaBoost(n_members=50),
    "AdaBoost, classic draws": AdaBoost(n_members=50, resampling="classic"),
}


def percent_errors(dataset: Dataset) -> dict[str, list[float]]:
    errors = defaultdict(list)
    for seed in range(SPLITS):
        order = np.random.default_rng(seed).permutation(len(dataset.y))
        test, train = np.split(order, [round(len(order) / 10)])
        preprocessor, X = Preprocessor.fit(dataset.schema.features, dataset.X[train], seed)
        cases = preprocessor.transform(dataset.X[test])
        for name, model in MODELS.items():
            fitted = clone(model).set_params(random_state=seed).fit(X, dataset.y[train])
            errors[name].append(100 * (1 - fitted.score(cases, dataset.y[test])))
    return errors


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data / "tables"
    results = [percent_errors(load_dataset(folder / f"{name}.csv")) for name in TABLES]
    print("| Test error, % | " + " | ".join(f"`{name}`" for name in TABLES) + " |\n|---|---|---|")
    missed = False
    for name in MODELS:
        means = np.array([np.mean(errors[name]) for errors in results])
        spreads = [np.std(errors[name], ddof=1) / np.sqrt(SPLITS) for errors in results]
        if name in PUBLISHED:
            print(f"| {name}, published | " + " | ".join(map(str, PUBLISHED[name])) + " |")
            missed |= bool((means - PUBLISHED[name] > MARGIN).any())
        cells = [f"{mean:.1f} ± {spread:.1f}" for mean, spread in zip(means, spreads, strict=True)]
        print(f"| {name} | " + " | ".join(cells) + " |")
    return int(missed)


if __name__ == "__main__":
    raise SystemExit(main())

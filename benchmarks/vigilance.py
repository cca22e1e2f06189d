"""How well drift alarms and the retraining gate tell trouble from chance, on real tables.

python -m benchmarks.vigilance DATA_FOLDER
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from concilium.diagnosis.fitting.contest import Contestant, contest
from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.training import train
from concilium.evaluation.monitoring.drift import DriftReference
from concilium.evaluation.monitoring.gate import Gate
from concilium.tables.registration import load_dataset

# Pounds for kilograms, and mg/dL for mmol/L of glucose.
FACTORS = (2.2, 18)
CASES, LOOK_EVERY = 5000, 100
RECIPE = Recipe(method="bagging", params={"n_members": 25})


def alarmed(reference, features, X):
    inputs = reference.inputs(features, X)
    return {each.feature for each in inputs if each.values.alarm or each.missingness.alarm}


def drift(dataset, random):
    """Whether usual cases ever raised an alarm; and for each factor, each measurement's alarm."""
    features, rows = dataset.schema.features, len(dataset.y)
    # The table stands for the population, and the training set is a sample of it.
    reference = DriftReference.of(dataset.take(random.integers(rows, size=rows)))
    usual = dataset.X[random.integers(rows, size=CASES)]
    false = any(alarmed(reference, features, usual[at:]) for at in range(0, CASES, LOOK_EVERY))
    measured = [
        feature.name
        for feature, column in zip(features, dataset.X.T, strict=True)
        if feature.type == "number" and len(np.unique(column[~np.isnan(column)])) > 20
    ]
    caught = {}
    for factor in FACTORS:
        changed = usual.copy()
        changed[:200] *= [factor if feature.name in measured else 1 for feature in features]
        found = alarmed(reference, features, changed)
        caught[factor] = [name in found for name in measured]
    return false, caught


def gate(dataset, random):
    """Whether each kind of new table gets past a version that was trained on half the patients."""
    earlier = random.permutation(dataset.groups.max() + 1)[dataset.groups] % 2 == 0
    served = train(dataset.take(earlier), RECIPE)

    def shuffled(rows):
        y = dataset.y.copy()
        y[rows] = random.permutation(y[rows])
        return replace(dataset, y=y)

    def passes(table):
        candidate = train(table, RECIPE)
        panels = contest(*(Contestant(each.model, each.held_out) for each in (served, candidate)))
        return Gate.judge(1, panels, candidate.report.metrics, []).passed

    return {
        "Twice the rows": passes(dataset),
        "Twice the rows, the new labels shuffled": passes(shuffled(~earlier)),
        "Twice the rows, all labels shuffled": passes(shuffled(np.ones_like(earlier))),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    files = sorted((parser.parse_args().data / "tables").glob("*.csv"))
    tables = [load_dataset(file, target="target") for file in files]
    random = np.random.default_rng(0)
    drifts = [drift(table, random) for table in tables]
    print(f"False alarms in {CASES} cases: {sum(false for false, _ in drifts)} of {len(tables)}")
    for factor in FACTORS:
        caught = [each for _, by_factor in drifts for each in by_factor[factor]]
        print(f"Times {factor}, flagged within 200 cases: {sum(caught)} of {len(caught)}")
    gates = [gate(table, random) for table in tables]
    for kind in gates[0]:
        promoted = [file.stem for file, each in zip(files, gates, strict=True) if each[kind]]
        print(f"{kind}: promoted on {len(promoted)} of {len(tables)} ({', '.join(promoted)})")


if __name__ == "__main__":
    main()

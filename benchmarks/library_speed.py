"""Scoring and fitting trees, side by side with scikit-learn and ONNX Runtime.

    python benchmarks/library_speed.py DATA

Run it in an environment of its own, after `pip install . onnxruntime skl2onnx`. Times are
wall-clock medians of alternating runs, so the machine must be otherwise idle.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from skl2onnx import to_onnx
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from concilium.arrays import Floats, Ints
from concilium.diagnosis.scoring.preprocessing import Preprocessor
from concilium.ensembles import AdaBoost, Bagging
from concilium.ensembles.packed.convert import sklearn_tree
from concilium.ensembles.packed.trees import Trees
from concilium.tables.registration import load_dataset

TABLES = ("wdbc", "pima_diabetes", "cardiotocography", "support2")
BATCHES = (1, 10, 100, 1_000, 10_000, 100_000)
N_TREES = 100


def race(jobs: Sequence[Callable[[], object]], runs: int) -> Floats:
    seconds = np.empty((runs, len(jobs)))
    for run, job in np.ndindex(seconds.shape):
        start = time.perf_counter()
        jobs[job]()
        seconds[run, job] = time.perf_counter() - start
    return np.median(seconds, axis=0)


def scorers(X: Floats, y: Ints) -> list[Callable[[Floats], Floats]]:
    """Ours, scikit-learn and ONNX Runtime, on one thread and the very same trees."""
    forest = RandomForestClassifier(N_TREES, max_features=None, random_state=0).fit(X, y)
    ours = Bagging(n_members=N_TREES, max_depth=1).fit(X, y)
    trees = [[sklearn_tree(tree, len(forest.classes_))] for tree in forest.estimators_]
    ours.packed_.blocks = (Trees.of(trees),)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    graph = to_onnx(forest, X[:1].astype(np.float32), options={"zipmap": False})
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    return [
        ours.predict_proba,
        forest.predict_proba,
        lambda cases: session.run(["probabilities"], {"X": cases})[0],
    ]


def score_each(scorer: Callable[[Floats], Floats], batches: Sequence[Floats]) -> None:
    for batch in batches:
        scorer(batch)


def scoring(name: str, X: Floats, y: Ints) -> None:
    rng, contenders = np.random.default_rng(0), scorers(X, y)
    cases = rng.normal(rng.choice(X, max(BATCHES)), X.std(axis=0) / 10)
    # The peers are handed float32, which spares them a conversion.
    inputs = cases, cases.astype(np.float32), cases.astype(np.float32)
    answers = [scorer(rows[:1000]) for scorer, rows in zip(contenders, inputs, strict=True)]
    assert np.abs(answers[0] - answers[1]).max() < 1e-12
    assert np.abs(answers[0] - answers[2]).mean() < 1e-4
    for size in BATCHES:
        calls = max(1, min(200, 2000 // size))  # Each on other cases, as in real use.
        batches = [np.split(rows[: calls * size], calls) for rows in inputs]
        jobs = [partial(score_each, *pair) for pair in zip(contenders, batches, strict=True)]
        micros = race(jobs, runs=5) / calls * 1e6
        cells = " | ".join(f"{value:,.{int(value < 100)}f}" for value in micros)
        print(f"| `{name}` | {size:,} | {cells} | {micros[1:].min() / micros[0]:.1f}x |")


def fitting(name: str, X: Floats, y: Ints) -> None:
    count = N_TREES if len(y) < 5000 else N_TREES // 5
    common = {"n_members": count, "sample_size": 1.0, "random_state": 0}
    races = {
        f"{count} bagged, {threads} thread{'s' * (threads > 1)}": [
            Bagging(n_jobs=threads, **common),
            BaggingClassifier(n_estimators=count, n_jobs=threads),
            RandomForestClassifier(count, max_features=None, n_jobs=threads),
        ]
        for threads in (1, 2)
    }
    races[f"{count} boosted, depth 3"] = [
        AdaBoost(max_depth=3, **common),
        AdaBoostClassifier(DecisionTreeClassifier(max_depth=3), n_estimators=count),
    ]
    for work, models in races.items():
        ours, *peers = race([partial(model.fit, X, y) for model in models], runs=5) * 1e3
        assert all(len(peer.estimators_) == count for peer in models[1:])  # None stopped early.
        print(f"| `{name}` | {work} | {ours:,.0f} | {min(peers):,.0f} | {min(peers) / ours:.2f}x |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    folder, tables = parser.parse_args().data / "tables", []
    for name in TABLES:
        dataset = load_dataset(folder / f"{name}.csv")
        tables.append((name, Preprocessor.fit(dataset.schema.features, dataset.X, 0)[1], dataset.y))
    print("| Table | Rows | Concilium, µs | scikit-learn, µs | ONNX Runtime, µs | Lead |")
    print("|---|--:|--:|--:|--:|--:|")
    for table in tables:
        scoring(*table)
    print("\n| Table | Trees | Concilium, ms | scikit-learn's fastest, ms | Lead |")
    print("|---|---|--:|--:|--:|")
    for table in tables:
        fitting(*table)


if __name__ == "__main__":
    main()

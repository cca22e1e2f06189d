"""`auto` against six peers, on the benchmark tables' own folds.

python -m benchmarks.accuracy DATA_FOLDER [--informative-missing] [--seed N]
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from sklearn.metrics import roc_auc_score

from benchmarks.shared_tables import load_table, log_loss, peer_losses, score, table_names
from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.scoring.warm_up import compile_kernels
from concilium.diagnosis.training import fit_model


class Result(NamedTuple):
    loss: float
    auroc: float
    seconds: float


def measure(data: Path, name: str, seed: int, informative: bool) -> Result:
    compile_kernels()
    table = load_table(data, name)
    y, schema = table.dataset.y, table.dataset.schema
    if informative:
        features = [f.model_copy(update={"informative_missing": True}) for f in schema.features]
        schema = schema.model_copy(update={"features": features})
        table = replace(table, dataset=replace(table.dataset, schema=schema))
    probabilities, seconds = np.empty((len(y), len(schema.classes))), []
    for training, cases, tested in table.splits():
        start = time.perf_counter()
        model = fit_model(training, Recipe(seed=seed))
        seconds.append(time.perf_counter() - start)
        probabilities[tested] = model.predict_proba(cases)
    auroc = np.mean([roc_auc_score(y == k, column) for k, column in enumerate(probabilities.T)])
    return Result(log_loss(probabilities, y), float(auroc), float(np.median(seconds)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--informative-missing", action="store_true")
    parser.add_argument("--processes", type=int, default=1)
    options = parser.parse_args()
    names, peers = table_names(options.data), peer_losses(options.data)
    results = Parallel(options.processes)(
        delayed(measure)(options.data, name, options.seed, options.informative_missing)
        for name in names
    )
    print("| Table | `auto` | AutoGluon | Best of six | Seconds a fit |\n|---|--:|--:|--:|--:|")
    for name, result in zip(names, results, strict=True):
        losses = result.loss, peers[name]["autogluon"], min(peers[name].values())
        print(f"| `{name}` |", *(f"{loss:.3f} |" for loss in losses), f"{result.seconds:.1f} |")

    ours, aurocs, seconds = zip(*results, strict=True)
    references = {peer: [peers[name][peer] for name in names] for peer in peers[names[0]]}
    references["best of six"] = [min(peers[name].values()) for name in names]
    for peer, theirs in references.items():
        wins = np.less(ours, theirs).sum()
        print(f"Against {peer}: {score(ours, theirs):.3f}, better on {wins} of {len(names)}")
    print(f"Mean AUROC {np.mean(aurocs):.3f}; median seconds a fit {np.median(seconds):.2f}")


if __name__ == "__main__":
    main()

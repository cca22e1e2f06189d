"""Each publication's claim, tested on the benchmark tables and their folds: see docs/claims.md.

    python benchmarks/claims.py DATA

Outputs are the estimators' own, without the calibration that the service adds.
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from sklearn.metrics import recall_score, roc_auc_score

from concilium.arrays import Floats, Ints
from concilium.diagnosis.methods import METHODS
from concilium.diagnosis.preprocessing import Preprocessor
from concilium.ensembles.packed.voting import count_votes
from concilium.tables.dataset import Dataset
from concilium.tables.registration import load_dataset

MAX_ROWS = 1000
REPEATS = 2
ROUNDS = (5, 10, 25, 50)
NINE_NEIGHBOURS = {"member": "knn", "n_members": 9, "sample_size": "n/m", "voting": "majority"}


class Fold(NamedTuple):
    X: Floats
    train: Dataset
    cases: Floats
    test: Dataset


class Run(NamedTuple):
    scores: Floats  # (tables, 3): error, balanced error and AUROC, in points
    wrong: dict[str, Floats]
    seconds: float


def load_folds(data: Path, name: str) -> list[Fold]:
    dataset = load_dataset(data / "tables" / f"{name}.csv")
    folds = np.loadtxt(data / "folds" / f"{name}.txt", dtype=int)
    used = np.random.default_rng(0).permutation(len(folds)) < MAX_ROWS
    prepared = []
    for fold in np.unique(folds):
        train, test = dataset.take(used & (folds != fold)), dataset.take(used & (folds == fold))
        if (patients := data / "patients" / f"{name}.txt").exists():
            owners = np.loadtxt(patients, dtype=str)[used & (folds != fold)]
            train = Dataset(train.schema, train.X, train.y, owners)
        preprocessor, X = Preprocessor.fit(dataset.schema.features, train.X, 0)
        prepared.append(Fold(X, train, preprocessor.transform(test.X), test))
    return prepared


def fit_each(folds: list[Fold], method: str, params: dict[str, Any]) -> Iterator[tuple[Any, Fold]]:
    for seed, fold in enumerate(folds * REPEATS):
        model = METHODS[method](**params).build(seed, n_jobs=1)
        yield model.fit(fold.X, fold.train.y, fold.train.groups), fold


def score(y: Ints, probabilities: Floats) -> list[float]:
    chosen, classes = probabilities.argmax(axis=1), np.unique(y)
    recall = recall_score(y, chosen, labels=classes, average="macro")
    auroc = np.mean([roc_auc_score(y == k, probabilities[:, k]) for k in classes])
    return [100 * np.mean(chosen != y), 100 * (1 - recall), 100 * auroc]


def interval(differences: Floats) -> str:
    """The mean and its 95% t interval, in bold if that leaves out zero."""
    mean, spread = differences.mean(), stats.sem(differences)
    reach = spread * stats.t.ppf(0.975, len(differences) - 1)
    text = f"{mean:+.1f} ({mean - reach:+.1f} to {mean + reach:+.1f})"
    return f"**{text}**" if abs(mean) > reach else text


def heading(title: str, *columns: str) -> None:
    print(f"\n## {title}\n\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


@dataclass
class Study:
    tables: dict[str, list[Fold]]

    def __post_init__(self) -> None:
        self.runs: dict[Any, Run] = {}

    def run(self, method: str, **params: Any) -> Run:
        params = {"n_members": 50} | params
        key = method, METHODS[method](**params)
        if key not in self.runs:
            start, scores, wrong = time.process_time(), [], {}
            for name, folds in self.tables.items():
                one_hot = np.eye(len(folds[0].test.schema.classes))
                y = np.concatenate([fold.test.y for fold in folds])
                fitted = fit_each(folds, method, params)
                found = np.vstack(
                    [m.predict_proba(f.cases) @ one_hot[m.classes_] for m, f in fitted]
                )
                repeats = found.reshape(REPEATS, len(y), -1)
                scores.append(np.mean([score(y, repeat) for repeat in repeats], axis=0))
                wrong[name] = (repeats.argmax(axis=2) != y).mean(axis=0)
            self.runs[key] = Run(np.array(scores), wrong, time.process_time() - start)
        return self.runs[key]

    def boosting_errors(self, method: str, **params: Any) -> Floats:
        """(tables, training or test, rounds): the error of the first members' weighted vote."""
        errors = np.zeros((len(self.tables), 2, len(ROUNDS)))
        for table, folds in enumerate(self.tables.values()):
            for model, fold in fit_each(folds, method, {"n_members": max(ROUNDS), **params}):
                for part, (X, y) in enumerate([(fold.X, fold.train.y), (fold.cases, fold.test.y)]):
                    members, shares, _ = model.vote(X)
                    for i, count in enumerate(ROUNDS):
                        votes = count_votes(members[:, :count].copy(), shares[:, :count].copy())
                        wrong = model.classes_[votes.argmax(axis=1)] != y
                        errors[table, part, i] += 100 * wrong.mean() / len(folds) / REPEATS
        return errors


def compare(title: str, pairs: dict[str, tuple[Run, Run]]) -> None:
    heading(
        title, "Change", "Error", "Balanced error", "AUROC", "Tables better : worse", "CPU time"
    )
    for label, (changed, base) in pairs.items():
        differences = (changed.scores - base.scores).T
        tally = f"{(differences[0] < 0).sum()} : {(differences[0] > 0).sum()}"
        row(label, *map(interval, differences), tally, f"{changed.seconds / base.seconds:.1f}x")


def resampling(study: Study) -> None:
    settings = {
        "`bagging`, 50 trees": ("bagging", {}),
        "`adaboost`, 50 trees": ("adaboost", {}),
        "`arc_x4`, 50 trees": ("arc_x4", {}),
        "`bagging`, 50 trees on a tenth of the rows": ("bagging", {"sample_size": 0.1}),
        "`bagging`, nine 1-NN at `n/m`": ("bagging", NINE_NEIGHBOURS),
    }
    pairs = {
        label: (study.run(method, **params), study.run(method, resampling="classic", **params))
        for label, (method, params) in settings.items()
    }
    compare("Class-dependent against classic draws", pairs)


def subsamples(study: Study) -> None:
    pairs = {
        f"50 trees, `sample_size` {size}": (
            study.run("bagging", sample_size=size),
            study.run("bagging"),
        )
        for size in (0.5, 0.25, 0.1, "n/m")
    }
    # Of the methods, this one fits its members on all rows, each taken once.
    whole_table = study.run("stacked_networks", member="knn", n_members=1, combiner=None)
    pairs["Nine 1-NN at `n/m`, against one on all rows"] = (
        study.run("bagging", **NINE_NEIGHBOURS),
        whole_table,
    )
    compare("Small subsamples against full ones", pairs)


def voting(study: Study) -> None:
    pairs = {}
    for member, name, rules in (
        ("knn", "1-NN", ("weighted", "inverse_distance", "dudani", "shepard")),
        ("logistic", "logistic", ("average", "sequel")),
    ):
        params = NINE_NEIGHBOURS | {"member": member}
        for rule in rules:
            changed = study.run("bagging", **params | {"voting": rule})
            pairs[f"Nine {name}, `{rule}`"] = changed, study.run("bagging", **params)
    compare("Voting rules against the majority", pairs)


def convergence(study: Study) -> None:
    heading("MWBoost against AdaBoost", "Trees", "Error on", *(f"{n} rounds" for n in ROUNDS))
    for trees, depth in (("Unpruned", None), ("Depth 2", 2)):
        mwboost, adaboost = (
            study.boosting_errors(m, max_depth=depth) for m in ("mwboost", "adaboost")
        )
        for part, name in enumerate(("training rows", "held-out rows")):
            row(trees, name, *map(interval, (mwboost - adaboost)[:, part].T))


def clustering(study: Study) -> None:
    pairs = {
        label: (study.run("f_bagging", **params), study.run("bagging", **params))
        for label, params in {
            "20 trees": {"n_members": 20},
            "20 logistic": {"n_members": 20, "member": "logistic"},
        }.items()
    }
    compare("F-Bagging against Bagging", pairs)


def second_levels(study: Study) -> None:
    stacked = study.run("stacked_networks", n_members=12)
    averaged = study.run("stacked_networks", n_members=12, combiner="average")
    single = study.run("stacked_networks", n_members=1, combiner="average", bias=1.0)
    pairs = {"Against their average": (stacked, averaged), "Against one network": (stacked, single)}
    compare("A second-level network over 12 networks", pairs)
    heading("The same on the liver tables", "Error", "Against their average", "Against one network")
    for name in ("plomteux_liver", "hcv"):
        changes = [100 * (stacked.wrong[name] - other.wrong[name]) for other in (averaged, single)]
        row(f"`{name}`", *map(interval, changes))
    options = {f"`{c}`": {"combiner": c} for c in ("generalized", "least_squares", "variance")}
    options["`prune_to` 10"] = {"prune_to": 10}
    base = study.run("bagging", n_members=20)
    pairs = {k: (study.run("bagging", n_members=20, **v), base) for k, v in options.items()}
    compare("Other combiners against the average of 20 trees", pairs)


def overview(study: Study) -> None:
    boosted = "adaboost", "arc_x4", "multiboost", "mwboost", "logitboost"
    runs = {f"`{method}`": study.run(method) for method in (*boosted, "wagging")}
    runs["`f_bagging`, 20 trees"] = study.run("f_bagging", n_members=20)
    runs["`stacked_networks`, 12 networks"] = study.run("stacked_networks", n_members=12)
    runs["`bagging`, 20 logistic"] = study.run("bagging", n_members=20, member="logistic")
    base = study.run("bagging")
    compare("Every method against 50 bagged trees", {k: (run, base) for k, run in runs.items()})
    error, balanced, auroc = base.scores.mean(axis=0)
    print(
        f"\nBagging's means: error {error:.1f}, balanced error {balanced:.1f}, AUROC {auroc:.1f}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    names = sorted(path.stem for path in (data / "tables").glob("*.csv"))
    study = Study({name: load_folds(data, name) for name in names})
    for member in ("tree", "knn", "logistic"):  # Loads the kernels, outside the timings.
        next(fit_each(study.tables[names[0]], "adaboost", {"n_members": 2, "member": member}))
    sections = resampling, subsamples, voting, convergence, clustering, second_levels, overview
    for section in sections:
        section(study)
    print(f"\n{len(names)} tables, {time.process_time() / 60:.1f} CPU-minutes.")


if __name__ == "__main__":
    main()

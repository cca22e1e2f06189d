"""Cross-validated runs of the methods on every benchmark table, for `claims`."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import recall_score, roc_auc_score

from benchmarks.shared_tables import load_table
from concilium.arrays import Floats, Ints
from concilium.diagnosis.methods import METHODS
from concilium.diagnosis.scoring.preprocessing import Preprocessor
from concilium.ensembles.packed.voting import count_votes
from concilium.tables.dataset import Dataset

MAX_ROWS = 1000
REPEATS = 2
ROUNDS = (5, 10, 25, 50)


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
    table = load_table(data, name)
    dataset, folds, prepared = table.dataset, table.folds, []
    used = np.random.default_rng(0).permutation(len(folds)) < MAX_ROWS
    for fold in np.unique(folds):
        train, test = dataset.take(used & (folds != fold)), dataset.take(used & (folds == fold))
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

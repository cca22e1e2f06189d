"""The benchmark tables, with their given folds, their patients and the peers' scores.

The data folder holds `tables/NAME.csv` (label in `target`), `folds/NAME.txt` (a fold for each
row), `patients/NAME.txt` where patients repeat, and `peers.csv`.
"""

import csv
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from concilium import DataWarning
from concilium.arrays import Bools, Floats, Ints
from concilium.tables.dataset import Dataset
from concilium.tables.registration import load_dataset

warnings.simplefilter("ignore", DataWarning)


@dataclass(frozen=True)
class Table:
    name: str
    dataset: Dataset
    folds: Ints

    def splits(self) -> Iterator[tuple[Dataset, Floats, Bools]]:
        """For each fold: the training rows, the test cases, and where those lie in the table."""
        features = self.dataset.schema.features
        categories = [j for j, feature in enumerate(features) if feature.type == "category"]
        for fold in np.unique(self.folds):
            tested = self.folds == fold
            training, cases = self.dataset.take(~tested), self.dataset.X[tested]
            for j in categories:  # One that training never saw is sent as missing.
                cases[~np.isin(cases[:, j], training.X[:, j]), j] = np.nan
            yield training, cases, tested


def table_names(data: Path) -> list[str]:
    return sorted(path.stem for path in (data / "tables").glob("*.csv"))


def load_table(data: Path, name: str) -> Table:
    dataset = load_dataset(data / "tables" / f"{name}.csv")
    if (patients := data / "patients" / f"{name}.txt").exists():
        dataset = replace(dataset, patients=np.array(patients.read_text().splitlines(), object))
    return Table(name, dataset, np.loadtxt(data / "folds" / f"{name}.txt", dtype=np.int64))


def peer_losses(data: Path) -> dict[str, dict[str, float]]:
    """Log loss by table, then by peer."""
    losses: dict[str, dict[str, float]] = {}
    for row in csv.DictReader((data / "peers.csv").read_text().splitlines()):
        losses.setdefault(row["table"], {})[row["peer"]] = float(row["log_loss"])
    return losses


def log_loss(probabilities: Floats, y: Ints) -> float:
    return float(-np.log(np.maximum(probabilities[np.arange(len(y)), y], 1e-4)).mean())


def score(ours: list[float], reference: list[float]) -> float:
    """The geometric mean over tables of the ratio of log losses. Below 1 is better."""
    return float(np.exp(np.log((np.array(ours) + 0.01) / (np.array(reference) + 0.01)).mean()))

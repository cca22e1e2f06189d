"""How often a report's 95% intervals hold the truth, in simulation.

python benchmarks/interval_coverage.py [--trials 1000]
"""

import argparse
import time
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin, clone
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, log_loss, roc_auc_score

from concilium.arrays import Floats, Ints
from concilium.ensembles.splits import stratified_folds
from concilium.evaluation.held_out import HeldOut
from concilium.evaluation.report.building import build_report
from concilium.evaluation.results import Metrics
from concilium.evaluation.statistics.bootstrap import Bootstrap, differences, estimates
from concilium.evaluation.statistics.metrics import allow_for_shared_training, measure
from concilium.evaluation.statistics.utility import rates
from concilium.tables.dataset import Dataset
from concilium.tables.schema import Feature, Schema

TRUTH_PATIENTS = 200_000


@dataclass(frozen=True)
class World:
    """Patients whose rows share a class and 70% of their noise, and two fixed models of them."""

    patients: int
    shares: tuple[float, ...] = (0.6, 0.4)
    separation: float = 1.0
    most_rows: int = 1
    patients_known: bool = True

    def draw(self, random: np.random.Generator) -> tuple[Ints, Ints, Floats, Floats]:
        """Each row's class and patient, and the probabilities of a good and a noisier model."""
        classes, sizes = len(self.shares), random.integers(1, self.most_rows + 1, self.patients)
        patient = np.repeat(np.arange(self.patients), sizes)
        y = random.choice(classes, self.patients, p=self.shares)[patient]
        shared = random.normal(size=(self.patients, classes))[patient]
        signal = self.separation * np.eye(classes)[y] + np.sqrt(0.7) * shared
        signal += np.sqrt(0.3) * random.normal(size=signal.shape)
        noisier = signal + 0.4 * random.normal(size=signal.shape)
        good, other = (
            softmax(self.separation * seen + np.log(self.shares), axis=1)
            for seen in (signal, noisier)
        )
        return y, patient if self.patients_known else np.arange(len(y)), good, other


WORLDS = {
    "300 rows": World(300),
    "60 rows": World(60),
    "5,000 rows": World(5000),
    "200 rows, 5% ill": World(200, (0.95, 0.05)),
    "200 rows, AUROC 0.99": World(200, separation=2.4),
    "400 rows, five classes down to 2%": World(400, (0.6, 0.2, 0.12, 0.06, 0.02), 1.5),
    "450 rows, 13 classes down to 1%": World(450, (0.55, 0.1, 0.1, *[0.04] * 5, *[0.01] * 5), 2),
    "100 patients of 1 to 9 rows": World(100, most_rows=9),
    "30 patients of 1 to 9 rows": World(30, most_rows=9),
    "The 100 patients, not declared": World(100, most_rows=9, patients_known=False),
}


def figures(world: World, seed: int) -> Metrics:
    y, patients, good, other = world.draw(np.random.default_rng(seed))
    # The sample's seed differs, lest its weights repeat the random numbers that made the rows.
    sample = Bootstrap.of(y, patients, seed + 10**6)
    ours = measure(sample, good)
    gaps = differences(ours, measure(replace(sample, rival=True), other))
    last = len(world.shares) - 1
    rarest = rates(sample, y == last, good[:, last] > world.shares[last])
    return {
        **estimates(ours),
        **{name: found for name in ("sensitivity", "ppv") if (found := rarest[name])},
        **{f"{name} gap": gaps[name] for name in ("log_loss", "auroc") if name in gaps},
    }


def coverage(world: World, trials: int, truth_patients: int = TRUTH_PATIENTS) -> dict[str, float]:
    truth = figures(replace(world, patients=truth_patients), seed=trials)
    hits = defaultdict(list)
    for seed in range(trials):
        for name, estimate in figures(world, seed).items():
            hits[name].append(estimate.low <= truth[name].value <= estimate.high)
    return {name: float(np.mean(hits[name])) for name in truth}


@dataclass(frozen=True)
class Study:
    """A learner, cross-validated on a table in which only the first feature may carry signal."""

    rows: int
    features: int
    signal: float
    learner: ClassifierMixin
    ill: float = 0.35

    def draw(self, rows: int, seed: int) -> tuple[Floats, Ints]:
        random = np.random.default_rng(seed)
        y = (np.arange(rows) < random.binomial(rows, self.ill)).astype(np.int64)
        X = random.normal(size=(rows, self.features))
        X[:, 0] += self.signal * y
        return X, y

    def trial(self, seed: int) -> list[float]:
        """True, pooled and reported AUROC; then whether each interval holds the truth.

        The truth is how the model fitted on all rows does on new ones.
        """
        (X, y), (new_X, new_y) = self.draw(self.rows, seed), self.draw(10_000, seed + 10**7)
        groups, probabilities = np.arange(self.rows), np.empty((self.rows, 2))
        folds = stratified_folds(y, groups, 5, seed)
        for out in (folds == fold for fold in range(5)):
            probabilities[out] = clone(self.learner).fit(X[~out], y[~out]).predict_proba(X[out])
        sample = allow_for_shared_training(
            Bootstrap.of(y, groups, seed + 10**6, folds), probabilities
        )
        ours = estimates(measure(sample, probabilities))
        new = clone(self.learner).fit(X, y).predict_proba(new_X)[:, 1]
        truth = {
            "auroc": roc_auc_score(new_y, new),
            "log_loss": log_loss(new_y, new),
            "accuracy": accuracy_score(new_y, new > 0.5),
        }
        held = [ours[name].low <= value <= ours[name].high for name, value in truth.items()]
        return [truth["auroc"], roc_auc_score(y, probabilities[:, 1]), ours["auroc"].value, *held]


LOGISTIC = LogisticRegression(C=0.1)
FOREST = ExtraTreesClassifier(20, min_samples_leaf=5, random_state=0)
STUDIES = {
    "Noise, 62 rows, cautious logistic": Study(62, 5, 0, LogisticRegression(C=0.001), ill=0.25),
    "Noise, 200 rows, logistic": Study(200, 10, 0, LOGISTIC),
    "Weak signal, 200 rows, logistic": Study(200, 10, 0.6, LOGISTIC),
    "Fair signal, 200 rows, 30 features, logistic": Study(200, 30, 1.2, LOGISTIC),
    "Strong signal, 200 rows, logistic": Study(200, 10, 2.5, LOGISTIC),
    "Fair signal, 1,000 rows, logistic": Study(1000, 20, 1.0, LOGISTIC),
    "Fair signal, 300 rows, forest": Study(300, 5, 1.0, FOREST),
}


def report_seconds(rows: int, classes: int) -> float:
    """For a full report: sets, flags, a logistic model, and subgroups by sex and age."""
    random = np.random.default_rng(0)
    y, patients, good, other = World(rows, (1 / classes,) * classes).draw(random)
    features = [Feature(name=name, type="number") for name in ("sex", "age")]
    schema = Schema(target="y", classes=list(map(str, range(classes))), features=features)
    X = np.c_[random.integers(0, 2, rows), random.uniform(0, 100, rows)]
    dataset = Dataset(schema, X, y, patients.astype(str))
    held_out = HeldOut(
        dataset, good, good > 0.1, good[:, 1] > 0.3, patients % 5, other, flagged_classes=["1"]
    )
    started = time.process_time()
    build_report(held_out)
    return time.process_time() - started


def print_table(header: list[str], rows: list[list[str]]) -> None:
    print("\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)))
    print(flush=True)


def print_coverage(trials: int) -> None:
    found = {name: coverage(world, trials) for name, world in WORLDS.items()}
    print_table(
        ["Coverage, %", *next(iter(found.values()))],
        [[name, *(f"{100 * share:.0f}" for share in row.values())] for name, row in found.items()],
    )
    studies = []
    for name, study in STUDIES.items():
        means = np.mean([study.trial(seed) for seed in range(trials)], axis=0)
        areas, held = (f"{a:.3f}" for a in means[:3]), (f"{100 * h:.0f}" for h in means[3:])
        studies.append([name, *areas, *held])
    areas = ["True AUROC", "Pooled", "Reported"]
    print_table(["Cross-validation", *areas, "auroc, %", "log_loss, %", "accuracy, %"], studies)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000, help="0 for the timings alone")
    if trials := parser.parse_args().trials:
        print_coverage(trials)
    sizes = (1000, 2), (1000, 13), (100_000, 2), (100_000, 5)
    print_table(
        ["Rows", "Classes", "CPU seconds a report"],
        [[f"{rows:,}", str(k), f"{report_seconds(rows, k):.2f}"] for rows, k in sizes],
    )


if __name__ == "__main__":
    main()

"""How often a report's 95% intervals hold the truth, in simulation.

python benchmarks/interval_coverage.py [--trials 1000]
"""

import argparse
import time
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from concilium.arrays import Floats, Ints
from concilium.ensembles.splits import stratified_folds
from concilium.evaluation.decisions import rates
from concilium.evaluation.held_out import HeldOut
from concilium.evaluation.metrics import measure
from concilium.evaluation.report import Metrics
from concilium.evaluation.reporting import build_report
from concilium.evaluation.resampling import Sample, differences, estimates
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
    "100 patients of 1 to 9 rows": World(100, most_rows=9),
    "30 patients of 1 to 9 rows": World(30, most_rows=9),
    "The 100 patients, not declared": World(100, most_rows=9, patients_known=False),
}


def figures(world: World, seed: int) -> Metrics:
    y, patients, good, other = world.draw(np.random.default_rng(seed))
    # The sample's seed differs, lest its weights repeat the random numbers that made the rows.
    sample = Sample.of(y, patients, seed + 10**6, folds=patients % 5)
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


def auroc_on_noise(rows: int, ill: int, seed: int) -> tuple[float, float, bool]:
    """A cautious model cross-validated on noise: pooled AUROC, ours, and whether ours holds 0.5."""
    X = np.random.default_rng(seed).normal(size=(rows, 5))
    y, groups = (np.arange(rows) < ill).astype(np.int64), np.arange(rows)
    folds, probabilities = stratified_folds(y, groups, 5, seed), np.empty((rows, 2))
    for fold in range(5):
        model = LogisticRegression(C=0.001).fit(X[folds != fold], y[folds != fold])
        probabilities[folds == fold] = model.predict_proba(X[folds == fold])
    ours = measure(Sample.of(y, groups, seed + 10**6, folds), probabilities)["auroc"].estimate()
    return roc_auc_score(y, probabilities[:, 1]), ours.value, ours.low <= 0.5 <= ours.high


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
    started = time.perf_counter()
    build_report(held_out)
    return time.perf_counter() - started


def print_table(header: list[str], rows: list[list[str]]) -> None:
    print("\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)))
    print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials
    found = {name: coverage(world, trials) for name, world in WORLDS.items()}
    print_table(
        ["Coverage, %", *next(iter(found.values()))],
        [[name, *(f"{100 * share:.0f}" for share in row.values())] for name, row in found.items()],
    )
    noise = []
    for rows, ill in (62, 12), (150, 33), (500, 52):
        pooled, ours, held = np.mean([auroc_on_noise(rows, ill, s) for s in range(trials)], axis=0)
        noise.append([f"{rows} rows, {ill} ill", f"{pooled:.3f}", f"{ours:.3f}", f"{held:.0%}"])
    print_table(["Noise", "Pooled AUROC", "Within folds", "Intervals that hold 0.5"], noise)
    sizes = (1000, 2), (1000, 13), (100_000, 2), (100_000, 5)
    print_table(
        ["Rows", "Classes", "Seconds a report"],
        [[f"{rows:,}", str(k), f"{report_seconds(rows, k):.2f}"] for rows, k in sizes],
    )


if __name__ == "__main__":
    main()

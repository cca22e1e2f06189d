"""The measured figures of docs/sites.md.

python -m benchmarks.evidence DATA_FOLDER [analysers] [heart] [covid] [recalibration] [null] ...

The other parts are `baseline`, `fairness` and `cost`. Run `cost` on a quiet machine.
"""

import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.special import softmax
from scipy.stats import entropy

from benchmarks.shared_tables import load_table, log_loss, peer_losses, score, table_names
from concilium.diagnosis.fitting import outer_loop
from concilium.diagnosis.fitting.calibrating import fit_adjustment
from concilium.diagnosis.recalibration import recalibrate
from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.training import cross_validate, fit_model, train
from concilium.diagnosis.validation import validate
from concilium.evaluation.report import building
from concilium.evaluation.report.wording import number_range
from concilium.evaluation.results import Metrics
from concilium.tables.dataset import Dataset
from concilium.tables.registration import load_dataset
from tests.evidence import worlds

FLAG = {"sensitivity": 0.9}
LOCAL_PATIENTS, TRIALS = 200, 200
SHIFTS = [(1, 0.5), (-1, 0.76), (0.5, 0.76)]  # Intercept and slope.


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def figures(metrics: Metrics, *names: str) -> list[str]:
    return [number_range(metrics[name]) if name in metrics else "" for name in names]


def analysers(data: Path) -> None:
    for seed in range(3):
        report = train(worlds.analysers(seed=seed), Recipe()).report
        both = (report.random.metrics, report.metrics)
        row(seed, *(cell for metrics in both for cell in figures(metrics, "auroc", "log_loss")))


def then_recalibrate(training: Dataset, local: Dataset, recipe: Recipe) -> None:
    model = fit_model(training, recipe)
    after = recalibrate(model, local, training).report
    for name, found in (("Before", validate(model, local, training)), ("After", after)):
        ill, flag = (
            found.classes[found.classes[0].name in model.schema.normal],
            found.operating_point,
        )
        row(
            name,
            found.design.rows,
            f"{ill.expected_share:.1%}, {ill.share.value:.1%}",
            *(f"{found.metrics[name].value:.3f}" for name in ("log_loss", "calibration_slope")),
            f"{flag.sensitivity.value:.0%}, {flag.specificity.value:.0%}",
            f"{min(each.coverage.value for each in found.sets.classes.values()):.0%}",
        )
    print(after.verdicts[0].sentence)


def heart(data: Path) -> None:
    path, labels = data / "sites" / "heart_four_sites.csv", {"normal": ["absent"]}
    dataset = load_dataset(path, target="target", site="site", labels=labels)
    sites, codes = dataset.column("site")
    swiss = codes == sites.categories.index("Zurich and Basel")
    recipe = Recipe(operating_point=FLAG, scores=["st_depression"])
    report, shown = train(dataset, recipe).report, ("auroc", "observed_to_expected")
    print(report, end="\n\n")
    for site in report.sites:
        row(site.site, site.rows, *figures(site.metrics, *shown))
    row("A new site", "", *(number_range(report.spread[name].new_site) for name in shown))
    then_recalibrate(dataset.take(~swiss), dataset.take(swiss), recipe)


def covid(data: Path) -> None:
    dataset = load_dataset(
        data / "large" / "covid_testing.csv.gz",
        target="target",
        patient="patient",
        date="pan_day",
        context=["clinic_name"],
        labels={"normal": ["negative"]},
    )
    ageless = [feature.name for feature in dataset.schema.features if feature.name != "age"]
    recipes = [Recipe(features=features, operating_point=FLAG) for features in (None, ageless)]
    for recipe in recipes:
        report = train(dataset, recipe).report
        print(report, end="\n\n")
        row(*figures(report.random.metrics, "auroc"), *figures(report.metrics, "auroc"))
    early = dataset.column("pan_day")[1] < 60
    for recipe in recipes:
        then_recalibrate(dataset.take(early), dataset.take(~early), recipe)


def recalibration(data: Path) -> None:
    """A table's held-out probabilities, with labels drawn from them after a known shift."""
    rng = np.random.default_rng(0)
    for name in ("pima_diabetes", "heart_cleveland", "wdbc", "vertebral_column"):
        dataset = load_table(data, name).dataset
        before, cells = cross_validate(dataset, Recipe()).probabilities, []
        for intercept, slope in [*SHIFTS, (0, 1)]:
            moved = intercept * (np.arange(before.shape[1]) > 0)
            truth, losses = softmax(slope * np.log(before) + moved, axis=1), []
            for _ in range(TRIALS):
                rows = rng.integers(len(before), size=LOCAL_PATIENTS)
                y = rng.multinomial(1, truth[rows]).argmax(axis=1)
                local = Dataset(dataset.schema, dataset.X[rows], y, np.arange(len(y)).astype(str))
                after = fit_adjustment(before[rows], local).apply(before)
                losses.append(entropy(truth, after, axis=1).mean())
            excess, least = entropy(truth, before, axis=1).mean(), entropy(truth, axis=1).mean()
            removed = f"{1 - np.mean(losses) / excess:.0%} of {excess:.3f}" if intercept else ""
            cells.append(removed or f"{np.mean(losses) / least:.2%}")
        row(f"`{name}`", *cells)


def null(data: Path) -> None:
    for method in ("auto", "logistic"):
        tables = (worlds.shuffled(worlds.clinic(300, seed, width=200), seed) for seed in range(5))
        reports = [train(table, Recipe(method=method, max_tests=5)).report for table in tables]
        areas = [report.metrics["auroc"].value for report in reports]
        row(f"`{method}`", f"{np.mean(areas):.2f} ({min(areas):.2f} to {max(areas):.2f})")


def baseline(data: Path) -> None:
    names, peers, ours = table_names(data), peer_losses(data), []
    for name in names:
        table = load_table(data, name)
        probabilities = np.empty((len(table.folds), len(table.dataset.schema.classes)))
        for training, cases, tested in table.splits():
            model = fit_model(training, Recipe(method="logistic"))
            probabilities[tested] = model.predict_proba(cases)
        ours.append(log_loss(probabilities, table.dataset.y))
    for peer in peers[names[0]]:
        row(peer, f"{score(ours, [peers[name][peer] for name in names]):.3f}")
    report = train(load_table(data, "plomteux_liver").dataset, Recipe()).report
    print(*(found.sentence for found in report.verdicts if found.topic == "logistic"))


def fairness(data: Path) -> None:
    recipe = Recipe(operating_point=FLAG | {"positive": ["liver_disease"]})
    for warning in train(load_table(data, "ilpd_liver").dataset, recipe).report.warnings:
        print(warning.code, warning.message)
    # Groups drawn by lot differ by chance alone.
    held_out, alarms = cross_validate(worlds.clinic(800), worlds.logistic(operating_point=FLAG)), 0
    for seed in range(TRIALS):
        by_lot = worlds.clinic(800, site=np.random.default_rng(seed).integers(3, size=800))
        by_lot = replace(by_lot, schema=by_lot.schema.model_copy(update={"site": None}))
        bare = replace(held_out, dataset=by_lot, ladder=None, baseline=None, withheld=[])
        alarms += bool(building.build_report(bare, seed, ["site"]).gaps)
    print(f"A gap between three groups drawn by lot: {alarms / TRIALS:.0%} of reports")


def cost(data: Path) -> None:
    """CPU seconds of a default job, and of its logistic models with their curve over tests."""
    spent = []

    def timed(function: Callable[..., object]) -> Callable[..., object]:
        def call(*arguments: object) -> object:
            start, result = time.process_time(), function(*arguments)
            spent.append(time.process_time() - start)
            return result

        return call

    train(load_table(data, "hepatitis").dataset, Recipe())  # Loads the kernels.
    for name in (
        "haberman",
        "pima_diabetes",
        "hcv",
        "wdbc",
        "dermatology",
        "thyroid_sick",
        "support2",
    ):
        dataset, start = load_table(data, name).dataset, time.process_time()
        spent.clear()
        with (
            patch.object(outer_loop, "rivals", timed(outer_loop.rivals)),
            patch.object(building, "fewer_tests", timed(building.fewer_tests)),
        ):
            train(dataset, Recipe())
        whole = time.process_time() - start
        row(f"`{name}`", f"{whole:.1f}", f"{sum(spent) / (whole - sum(spent)):.0%}")


PARTS = {
    part.__name__: part
    for part in (analysers, heart, covid, recalibration, null, baseline, fairness, cost)
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[2:] or PARTS:
        print(f"\n## {part}\n")
        PARTS[part](Path(sys.argv[1]))

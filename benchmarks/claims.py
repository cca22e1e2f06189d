"""Each publication's claim, tested on the benchmark tables and their folds: see docs/claims.md.

    python -m benchmarks.claims DATA

Outputs are the estimators' own, without the calibration that the service adds.
"""

import argparse
import time
from pathlib import Path

from scipy import stats

from benchmarks.claims_study import ROUNDS, Run, Study, fit_each, load_folds
from benchmarks.shared_tables import table_names
from concilium.arrays import Floats

NINE_NEIGHBOURS = {"member": "knn", "n_members": 9, "sample_size": "n/m", "voting": "majority"}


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
    names = table_names(data)
    study = Study({name: load_folds(data, name) for name in names})
    for member in ("tree", "knn", "logistic"):  # Loads the kernels, outside the timings.
        next(fit_each(study.tables[names[0]], "adaboost", {"n_members": 2, "member": member}))
    sections = resampling, subsamples, voting, convergence, clustering, second_levels, overview
    for section in sections:
        section(study)
    print(f"\n{len(names)} tables, {time.process_time() / 60:.1f} CPU-minutes.")


if __name__ == "__main__":
    main()

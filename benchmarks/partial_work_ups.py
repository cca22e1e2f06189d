"""Answers with results withheld, the choice of the next test, and slips.

python -m benchmarks.partial_work_ups DATA_FOLDER {gaps,next,slips,sites,speed} [--processes N]

`gaps` needs `catboost` for one of its peers.
"""

import argparse
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from sklearn.compose import make_column_transformer
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.shared_tables import load_table, log_loss, score, table_names
from concilium.diagnosis.fitting.importance import importance
from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.training import fit_model
from concilium.tables.cases import Case, usual_range, with_scales
from concilium.tables.registration import load_dataset

PATIENTS_A_FOLD = 40  # For whom tests are chosen one by one, where a table has over 12 features.


def flagging(dataset):
    """A 90% sensitivity for all but the commonest class."""
    commonest = max(dataset.class_counts, key=dataset.class_counts.get)
    positive = [name for name in dataset.schema.classes if name != commonest]
    return Recipe(operating_point={"sensitivity": 0.9, "positive": positive})


def hidden(X, columns):
    return np.where(np.isin(range(X.shape[1]), columns), np.nan, X)


def only(dataset, columns):
    features = [dataset.schema.features[j] for j in columns]
    schema = dataset.schema.model_copy(update={"features": features})
    return replace(dataset, schema=schema, X=dataset.X[:, columns])


def peers(training):
    """CatBoost with its own handling of gaps; iterative imputation with a logistic regression."""
    from catboost import CatBoostClassifier

    nominal = np.array([len(f.categories or ()) > 2 for f in training.schema.features])
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), np.flatnonzero(nominal)),
        (make_pipeline(StandardScaler(), IterativeImputer(max_iter=3)), np.flatnonzero(~nominal)),
    )
    regression = LogisticRegressionCV(Cs=5, cv=3, scoring="neg_log_loss", max_iter=300)
    booster = CatBoostClassifier(300, verbose=False, thread_count=1, allow_writing_files=False)
    return [
        each.fit(training.X, training.y) for each in (booster, make_pipeline(columns, regression))
    ]


def gaps(data, name):
    """For the best third and a random half withheld: a row of figures each."""
    warnings.simplefilter("ignore")
    table = load_table(data, name)
    y, width, recipe = table.dataset.y, table.dataset.X.shape[1], flagging(table.dataset)
    half, found = np.random.default_rng(0).permutation(width)[: width // 2], [[], []]
    for training, cases, tested in table.splits():
        model, others = fit_model(training, recipe), peers(training)
        best = np.argsort(-model.reliance)[: max(round(width / 3), 1)]
        for parts, columns in zip(found, (best, half), strict=True):
            kept, X = np.setdiff1d(range(width), columns), hidden(cases, columns)
            without = fit_model(only(training, kept), recipe).decide(cases[:, kept])
            theirs = [other.predict_proba(X) for other in others]
            parts.append(
                (y[tested], *model.decide(X), *without[:2], model.predictor.at_medians(X), *theirs)
            )
    return [gap_figures(*map(np.concatenate, zip(*parts, strict=True))) for parts in found]


def gap_figures(y, probabilities, sets, flags, reference, reference_sets, *rivals):
    counts = np.bincount(y)
    held = [sets[y == k, k] for k in np.flatnonzero(counts >= 50)]
    flagged = flags[y != counts.argmax()]
    errors = min((each.mean() - 0.9) / np.sqrt(0.09 / len(each)) for each in (*held, flagged))
    losses = [
        score([log_loss(each, y)], [log_loss(reference, y)]) for each in (probabilities, *rivals)
    ]
    return (
        *losses,
        sets.sum() / reference_sets.sum(),
        min(map(np.mean, held)),
        flagged.mean(),
        errors,
    )


def print_gaps(names, results):
    print("Loss ratios (ours, at medians, CatBoost, imputed), set size, coverage, sensitivity, SEs")
    for place, title in enumerate(("The best third", "A random half")):
        figures = np.array([result[place] for result in results])
        print(
            title,
            *(f"{n:24} {row.round(3)}" for n, row in zip(names, figures, strict=True)),
            sep="\n",
        )
        print("Geometric means", np.exp(np.log(figures[:, :5]).mean(axis=0)).round(3))
        print("Least", figures[:, 5:].min(axis=0).round(3))


def next_tests(data, name):
    """Log loss with no test, all, a third as suggested, and a third in order of importance."""
    table, parts = load_table(data, name), []
    width = table.dataset.X.shape[1]
    count, patients = max(round(width / 3), 1), PATIENTS_A_FOLD * (1 if width > 12 else 4)
    for training, cases, tested in table.splits():
        model = fit_model(training, Recipe())
        inner = training.groups % 3 == 0  # Importance is judged on rows held out of training's.
        judge = fit_model(training.take(~inner), Recipe()).predictor.at_medians
        order = np.argsort(-importance(judge, training.take(inner), 0))
        some = np.random.default_rng(0).permutation(len(cases))[:patients]
        X, memory = cases[some], {}
        chosen = np.array([work_up(model, row, count, memory) for row in X])
        rates = np.bincount(training.y, minlength=len(model.classes_)) / len(training.y)
        answers = map(model.predict_proba, (X, chosen, hidden(X, order[count:])))
        parts.append((table.dataset.y[tested][some], np.tile(rates, (len(X), 1)), *answers))
    y, *answers = map(np.concatenate, zip(*parts, strict=True))
    return [log_loss(each, y) for each in answers]


def work_up(model, results, count, memory):
    """A test whose result the table lacks is spent all the same."""
    names = [feature.name for feature in model.schema.features]
    row, done = np.full(len(names), np.nan), []
    for _ in range(count):
        if row.tobytes() not in memory:
            advice = model.suggest(Case(row.tolist(), ()))
            memory[row.tobytes()] = [names.index(test["test"]) for test in advice["next_tests"]]
        done.append(next(j for j in memory[row.tobytes()] if j not in done))
        row[done[-1]] = results[done[-1]]
    return row


def print_next_tests(names, results):
    none, full, *ways = np.array(results).T
    shares = ((none - np.array(ways)) / (none - full)).T
    print("Share of the full gain: as suggested, by importance")
    print(*(f"{n:24} {row.round(3)}" for n, row in zip(names, shares, strict=True)), sep="\n")
    print("Mean", shares.mean(axis=0).round(3), "median", np.median(shares, axis=0).round(3))
    print("Of the summed gain", np.average(shares, axis=0, weights=none - full).round(3))


def slips(data, name):
    """The share of slips outside the training range that is named, and that of real cases."""
    rng, caught, alarms = np.random.default_rng(0), [], []
    for training, cases, _ in load_table(data, name).splits():
        named = np.zeros(len(cases), bool)
        for j, feature in enumerate(with_scales(training.schema.features, training.X)):
            if feature.usual:
                (low, high), seen, own = usual_range(feature), training.X[:, j], cases[:, j]
                named |= (own < low) | (own > high)
                typed = np.array([s for v in own[~np.isnan(own)][:40] for s in mistyped(v, rng)])
                typed = typed[(typed < np.nanmin(seen)) | (typed > np.nanmax(seen))]
                caught += list((typed < low) | (typed > high))
        alarms += list(named)
    return np.mean(caught), np.mean(alarms)


def mistyped(value, rng):
    """With a digit added, and with one dropped."""
    text = np.format_float_positional(value, trim="-")
    digits = [at for at, letter in enumerate(text) if letter.isdigit()]
    add, drop = rng.choice(digits, 2)
    yield float(f"{text[: add + 1]}{rng.integers(10)}{text[add + 1 :]}")
    if len(digits) > 1:
        yield float(text[:drop] + text[drop + 1 :])


def print_slips(names, results):
    print(*(f"{n:24} {np.round(row, 3)}" for n, row in zip(names, results, strict=True)), sep="\n")
    print("Means (slips named, real cases named)", np.mean(results, axis=0).round(3))


def sites(data):
    """Trained in Cleveland, and asked about the other centres' patients with their real gaps."""
    file = data / "sites" / "heart_four_sites.csv"
    dataset = load_dataset(file, ignore=["site"])
    site = np.array([line.split(",")[0] for line in file.read_text().splitlines()[1:]])
    model = fit_model(
        dataset.take(site == "Cleveland"), flagging(dataset.take(site == "Cleveland"))
    )
    for name in sorted(set(site) - {"Cleveland"}):
        there = dataset.take(site == name)
        probabilities, sets, flags = model.decide(there.X)
        print(
            f"{name}: log loss {log_loss(probabilities, there.y):.3f}, sets hold",
            *(
                f"{sets[there.y == k, k].mean():.0%} of {c},"
                for k, c in enumerate(dataset.schema.classes)
            ),
            f"size {sets.sum(axis=1).mean():.2f}, flag catches {flags[there.y == 1].mean():.0%}",
        )
    for name in table_names(data):
        age_and_sex(data, name)


def age_and_sex(data, name):
    """With only those known: the mean gap from each group's own rate, beside chance's."""
    table = load_table(data, name)
    names = [feature.name.lower() for feature in table.dataset.schema.features]
    kept = [j for j, each in enumerate(names) if each in ("age", "sex", "gender")]
    if len(kept) == 2 and len(table.folds) < 2000:
        X, y = hidden(table.dataset.X, np.setdiff1d(range(len(names)), kept)), table.dataset.y
        commonest, said = np.bincount(y).argmax(), np.empty(len(y))
        for training, _, tested in table.splits():
            said[tested] = fit_model(training, Recipe()).predict_proba(X[tested])[:, commonest]
        halves = (X[:, kept] > np.nanmean(X[:, kept], axis=0)) @ [1, 2]
        groups = [
            (said[halves == g].mean(), y[halves == g] == commonest) for g in np.unique(halves)
        ]
        gap = sum(len(own) * abs(mean - own.mean()) for mean, own in groups) / len(y)
        chance = sum(np.sqrt(len(own) * own.var() * 2 / np.pi) for _, own in groups) / len(y)
        print(
            f"{name}: by age and sex alone, {gap:.3f} from the groups' rates (chance {chance:.3f})"
        )


def speed(data):
    dataset = load_table(data, "wdbc").dataset
    model, rng = fit_model(dataset, Recipe()), np.random.default_rng(0)
    partial = [
        Case(hidden(row[None], rng.permutation(30)[:10])[0].tolist(), ()) for row in dataset.X
    ]
    works = {
        "complete": ([Case(row, ()) for row in dataset.X.tolist()], lambda c: model.answer([c])),
        "a third null": (partial, lambda c: model.answer([c])),
        "with suggestions": (partial[:100], lambda c: (model.answer([c]), model.suggest(c))),
        "explained": (partial[:50], model.explain),
    }
    for title, (cases, work) in works.items():
        stamps = [time.perf_counter() for case in cases if work(case)]
        print(f"{title}: {np.median(np.diff(stamps)) * 1000:.2f} ms")


def main():
    by_table = {
        "gaps": (gaps, print_gaps),
        "next": (next_tests, print_next_tests),
        "slips": (slips, print_slips),
    }
    whole = {"sites": sites, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("study", choices=[*by_table, *whole])
    parser.add_argument("--processes", type=int, default=1)
    options = parser.parse_args()
    np.set_printoptions(suppress=True, linewidth=120)
    if options.study in whole:
        return whole[options.study](options.data)
    (measure, show), names = by_table[options.study], table_names(options.data)
    show(names, Parallel(options.processes)(delayed(measure)(options.data, name) for name in names))


if __name__ == "__main__":
    main()

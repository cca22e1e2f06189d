"""Made-up hospitals, whose truth is known."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from concilium.diagnosis.recipe import Recipe
from concilium.tables.dataset import Dataset
from concilium.tables.schema import Feature, Schema


def table(X, y, patients=None, site=None, day=None, tests=None):
    """Numbers x0, x1, ...; `tests` maps a column to the test that gives it."""
    features = [
        Feature(
            name=f"x{j}",
            type="number",
            min=np.nanmin(x),
            max=np.nanmax(x),
            test=(tests or {}).get(j),
        )
        for j, x in enumerate(X.T)
    ]
    context, roles = {}, {}
    if site is not None:
        names = [f"s{n}" for n in range(int(np.nanmax(site)) + 1)]
        context["site"], roles["site"] = (
            (Feature(name="site", type="category", categories=names), site),
            "site",
        )
    if day is not None:
        context["day"], roles["date"] = (Feature(name="day", type="number"), day), "day"
    columns = [feature for feature, _ in context.values()]
    schema = Schema(
        target="y",
        classes=["well", "ill"],
        normal=["well"],
        features=features,
        context=columns,
        **roles,
    )
    values = np.array([values for _, values in context.values()], float).T
    ids = None if patients is None else np.asarray(patients).astype(str)
    return Dataset(schema, X, np.asarray(y, np.int64), ids, context=values)


def clinic(rows, seed=0, intercept=0.0, slope=1.0, width=3, **more):
    """x0 and x1 set the log odds, which another site may shift and flatten."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, width))
    odds = intercept + slope * (2 * X[:, 0] + X[:, 1] - 1)
    return table(X, rng.random(rows) < expit(odds), **more)


def analysers(n_sites=6, rows=150, seed=0):
    """Sites that differ only in their prevalence, and in an offset on each of two tests.

    The tests say little of the disease, but they give the site away.
    """
    rng = np.random.default_rng(seed)
    site = np.arange(n_sites).repeat(rows)
    y = rng.random(len(site)) < rng.permutation(np.linspace(0.05, 0.85, n_sites))[site]
    offsets = 4 * rng.normal(size=(n_sites, 2))
    return table(rng.normal(0.3 * y[:, None], 1, (len(y), 2)) + offsets[site], y, site=site)


def shuffled(dataset, seed=0):
    return replace(dataset, y=np.random.default_rng(seed).permutation(dataset.y))


def logistic(**choices):
    return Recipe(method="logistic", **choices)


def log_loss(model, dataset):
    return -np.log(model.predict_proba(dataset.X)[np.arange(len(dataset.y)), dataset.y]).mean()


def answers(report):
    return {found.topic: found.answer for found in report.verdicts}

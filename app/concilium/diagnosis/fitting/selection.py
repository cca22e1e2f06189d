"""Which tests to learn from."""

from collections.abc import Collection
from itertools import compress

import numpy as np
from scipy.linalg import orth
from scipy.special import ndtri
from scipy.stats import rankdata

from concilium.arrays import Floats
from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.scoring.next_tests import tests_of
from concilium.evaluation.report.demographics import demographic
from concilium.tables.dataset import Dataset
from concilium.tables.schema import Feature, Schema

_STEPS = (1, 2, 3, 5, 8, 13, 21, 34)
_ROWS = 10_000
_LEVELS = 12  # Of a category; the commonest get a term each.


class Candidates:
    """The tests that a recipe may learn from."""

    def __init__(self, schema: Schema, recipe: Recipe) -> None:
        self._recipe = recipe
        wanted = set(recipe.features or (feature.name for feature in schema.features))
        self.features = [feature for feature in schema.features if feature.name in wanted]
        self._tests = {
            test.name: [self.features[column] for column in test.columns]
            for test in tests_of(self.features)
        }
        every = len(self._tests)
        self.used = min(recipe.max_tests or every, every)
        self.counts = sorted({*(n for n in _STEPS if n <= 0.75 * every), self.used, every})
        """Numbers of tests for the report's curve."""
        self.selects = self.used < every
        """Whether the labels have a say in which are used."""

    def order(self, training: Dataset) -> list[str]:
        """The best tests first, as far as `counts` needs them."""
        return _best_tests(training, self._tests, max(self.counts[:-1], default=0))

    def features_of(self, order: list[str], count: int) -> set[str]:
        """Those of the first so many tests."""
        tests = order[:count] if count < len(self._tests) else self._tests
        return {feature.name for test in tests for feature in self._tests[test]}

    def chosen(self, training: Dataset) -> set[str]:
        """The features that a model of these rows reads."""
        order = _best_tests(training, self._tests, self.used) if self.selects else []
        return self.features_of(order, self.used)

    def only(self, dataset: Dataset, names: Collection[str]) -> Dataset:
        """The same rows and patients with only these features. A case may still hold the others.

        Those that a report evaluates by become context, so that a later validation has them too.
        """
        schema, recipe = dataset.schema, self._recipe
        kept = np.array([feature.name in names for feature in schema.features])
        if kept.all():
            return dataset
        others = list(compress(schema.features, ~kept))
        wanted = {*demographic(schema.features), *recipe.subgroups, *recipe.scores}
        moved = [feature for feature in others if feature.name in wanted]
        changes = {
            "features": list(compress(schema.features, kept)),
            "context": [*schema.context, *moved],
            "unused": [*schema.unused, *(feature.name for feature in others)],
        }
        return Dataset(
            schema.model_copy(update=changes),
            np.ascontiguousarray(dataset.X[:, kept]),
            dataset.y,
            settled_groups=dataset.groups,
        )


def _best_tests(dataset: Dataset, tests: dict[str, list[Feature]], count: int) -> list[str]:
    """Forward selection: each next test adds most to those before it, by Akaike's criterion.

    The fit is by least squares, which ranks much as a logistic model's score test does and needs
    no iteration, so that it can be repeated in every fold.
    """
    sample = dataset.take(np.random.default_rng(0).permutation(len(dataset.y))[:_ROWS])
    values = {f.name: column for f, column in zip(sample.schema.features, sample.X.T, strict=True)}
    bases = {
        test: orth(np.vstack([_terms(feature, values[feature.name]) for feature in features]).T)
        for test, features in tests.items()
    }
    design = np.hstack(list(bases.values()))
    widths = np.array([basis.shape[1] for basis in bases.values()])
    places = dict(zip(bases, np.split(np.arange(design.shape[1]), widths.cumsum()), strict=False))

    residuals = np.eye(len(sample.schema.classes))[sample.y]
    residuals -= residuals.mean(axis=0)
    patients, chosen = len(np.unique(sample.groups)), list[str]()
    while places and len(chosen) < count:
        left, products = np.square(residuals).sum() + 1e-9, design.T @ residuals
        criteria = {
            test: patients * np.log(max(left - _explained(design[:, at], products[at]), 1e-9))
            + 2 * len(at)
            for test, at in places.items()
        }
        chosen.append(min(criteria, key=criteria.__getitem__))
        columns = design[:, places.pop(chosen[-1])]
        basis = orth(columns[:, np.square(columns).sum(axis=0) > 1e-9])
        residuals -= basis @ (basis.T @ residuals)
        design -= basis @ (basis.T @ design)
    return chosen


def _explained(columns: Floats, products: Floats) -> float:
    gram = columns.T @ columns + 1e-6 * np.eye(len(products))
    return float(np.vdot(products, np.linalg.solve(gram, products)))


def _terms(feature: Feature, values: Floats) -> Floats:
    """(terms, rows), centred. A gap is zero, so a test that is seldom done can explain little."""
    known = ~np.isnan(values)
    seen = values[known]
    if feature.categories:
        commonest = np.argsort(-np.bincount(seen.astype(np.int64)), kind="stable")[:_LEVELS]
        shapes = [seen == level for level in commonest]
    else:
        scores = ndtri(rankdata(seen) / (len(seen) + 1))
        shapes = [scores, np.abs(scores)]  # The second is for a test that is abnormal either way.
    columns = np.zeros((len(shapes) + 1, len(values)))
    for column, shape in zip(columns, shapes if len(seen) else [], strict=False):
        column[known] = shape - shape.mean()
    if feature.informative_missing:
        columns[-1] = known - known.mean()
    return columns

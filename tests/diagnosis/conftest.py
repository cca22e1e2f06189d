import numpy as np
import pytest

from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.training import train
from concilium.tables.dataset import Dataset
from concilium.tables.schema import Feature, Schema


def _table(X, y, classes=("well", "ill"), patients=None, categories=None, normal=()):
    """`categories` maps a column to its category names; other columns are numbers x0, x1, ..."""
    features = [
        Feature(name=f"x{j}", type="category", categories=categories[j])
        if j in (categories or {})
        else Feature(name=f"x{j}", type="number", min=np.nanmin(column), max=np.nanmax(column))
        for j, column in enumerate(X.T)
    ]
    schema = Schema(target="y", classes=list(classes), normal=list(normal), features=features)
    return Dataset(schema, X, np.asarray(y, dtype=np.int64), patients)


def _clinic(rows, seed=0):
    """x0 decides, x1 helps, x2 and x3 move together, x4 is a category, and x5 has gaps."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 6))
    X[:, 3] = X[:, 2] + 0.1 * X[:, 3]
    X[:, 4] = rng.integers(3, size=rows)
    X[rng.random(rows) < 0.1, 5] = np.nan
    y = rng.random(rows) < 1 / (1 + np.exp(2 - 3 * X[:, 0] - X[:, 1]))
    return _table(X, y, categories={4: ["a", "b", "c"]}, normal=["well"])


def _recipe(n_members=5, **choices):
    return Recipe(method="bagging", params={"n_members": n_members}, **choices)


@pytest.fixture(scope="session")
def table():
    return _table


@pytest.fixture(scope="session")
def clinic():
    return _clinic


@pytest.fixture(scope="session")
def recipe():
    return _recipe


@pytest.fixture(scope="session")
def trained():
    return train(_clinic(600), _recipe(15, operating_point={"sensitivity": 0.9}))


@pytest.fixture(scope="session")
def model(trained):
    return trained.model

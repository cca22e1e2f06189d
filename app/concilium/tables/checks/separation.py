"""How well one column alone tells the classes apart."""

import numpy as np

from concilium.arrays import Floats, Ints
from concilium.ranks import ranked_below
from concilium.tables.columns.features import CodedColumn

_FOLDS = 5
_MOST_CODES = 30
_FEWEST_EVENTS = 5


def deal_folds(y: Ints) -> Ints:
    """Each class's rows in turn, like cards."""
    folds = np.empty_like(y)
    folds[np.argsort(y, kind="stable")] = np.arange(len(y)) % _FOLDS
    return folds


def auroc_alone(column: CodedColumn, y: Ints, folds: Ints) -> float | None:
    """Each class against the rest, weighted by its size, over the rows that have a value."""
    places = column.places.astype(np.int64)
    if column.feature.missing:
        known = places >= 0
        places, y, folds = places[known], y[known], folds[known]
    sizes = np.bincount(y, minlength=1)
    if len(y) - sizes.max() < _FEWEST_EVENTS:
        return None
    if column.feature.type == "category":
        return max(0.5, _by_category(places, y, folds, sizes))
    ranked = _by_rank(places, y, sizes)
    if len(column.levels) > _MOST_CODES:
        return ranked
    # A few numbers may be codes, whose order hides what they say.
    coded = _by_category(places, y, folds, sizes)
    return coded if coded > ranked + 0.05 else ranked


def _by_rank(places: Ints, y: Ints, sizes: Ints) -> float:
    below = ranked_below(np.bincount(places))
    wins = np.bincount(y, weights=below[places]) - sizes**2 / 2  # Less the pairs within a class.
    areas = wins / np.maximum(sizes * (len(y) - sizes), 1)
    return float(np.average(np.maximum(areas, 1 - areas), weights=sizes))


def _by_category(places: Ints, y: Ints, folds: Ints, sizes: Ints) -> float:
    """Categories are ranked on the other folds, or a column of many would always look perfect."""
    shape = (_FOLDS, len(sizes), int(places.max()) + 1)
    cells = (folds * shape[1] + y) * shape[2] + places
    held = np.bincount(cells, minlength=np.prod(shape)).reshape(shape)
    seen = held.sum(axis=0) - held
    shares: Floats = (seen + (sizes / len(y))[:, None]) / (seen.sum(axis=1, keepdims=True) + 1)
    order = np.argsort(shares, axis=2, kind="stable")
    own = np.take_along_axis(held, order, axis=2)
    rest = np.take_along_axis(held.sum(axis=1, keepdims=True) - held, order, axis=2)
    wins = (own * ranked_below(rest)).sum(axis=(0, 2))
    pairs = (own.sum(axis=2) * rest.sum(axis=2)).sum(axis=0)
    areas = np.divide(wins, pairs, out=np.full(len(sizes), 0.5), where=pairs > 0)
    return float(np.average(areas, weights=sizes))

"""What a case's unknown values could be, given those that are known.

Each class is a component: a Gaussian copula with a few common factors. A feature has ordered
levels, and each level is an interval of the component's standard normal scores. A case's values
are taken in turn, known ones first, and each updates the belief about the factors (a Kalman
filter). A known value weighs the components, and an unknown one is drawn, within its bound if it
has one. The draws are the same for every case, so an answer never varies.

`fitting.mixing` finds the parameters. No row is kept.
"""

import math
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from concilium.arrays import Bools, Floats, Ints
from concilium.ensembles.packed.kernels import kernel

FAR = 7.0
"""A normal score that nothing reaches."""
DRAWS = 128
"""For a case of which little is known, shared among the components. Most get a quarter as many."""

_MOST_FACTORS = 100
_LITTLE, _NEARLY_ALL = 0.4, 0.98  # Known shares. With nearly all, two mirrored pairs will do.
_ODD = 0.02  # The share of values that go their own way, so that one cannot rule a class out.
_NO_BOUNDS = np.empty((0, 0, 2))
_GRID = np.linspace(-FAR, FAR, 281)
_SURPRISE = np.array([-math.log(math.erfc(z / math.sqrt(2)) / 2) for z in _GRID])

# The order in which a case's values are taken.
_KNOWN, _BOUNDED, _UNKNOWN, _LEFT = range(4)


class Draws(NamedTuple):
    """Case i became `rows[starts[i]:starts[i + 1]]`: itself, or as many for each component."""

    rows: Floats
    weights: Floats  # (rows,): a case's add up to 1
    starts: Ints
    known: Floats
    """(cases, components): the share of its separation that is known. NaN for a complete case."""


class Mixture(NamedTuple):
    values: Floats  # (features, levels): ascending unless nominal; the last may repeat
    nominal: Bools  # (features,)
    related: Bools  # (features,): the others are alike in every component, and tell nothing
    priors: Floats  # (components,)
    cuts: Floats  # (components, features, levels + 1): the scores between which each level lies
    loadings: Floats  # (components, features, factors)
    contrasts: Floats  # (components, features): its mean's distance from all, in standard scores
    widths: Floats  # (components, features): the logarithm of its spread
    temper: float  # The power of the likelihood, since no table truly follows the copula.

    def draw(
        self,
        X: Floats,
        drawn: Bools,
        bounds: Floats | None = None,
        most: int = DRAWS,
        seed: int = 0,
    ) -> Draws:
        """Fill the gaps of the `drawn` features, with up to about `most` rows for a case.

        `bounds` is (cases, features, 2): the least or the greatest that a value can be, or NaN.
        """
        pairs = most / len(self.priors) / 2
        few, some, many = (
            _standard_scores(math.ceil(n), X.shape[1], seed)
            for n in (min(2, pairs / 4), pairs / 4, pairs)
        )
        return Draws(
            *_draw(self, X, drawn, _NO_BOUNDS if bounds is None else bounds, few, some, many)
        )

    def posterior(self, X: Floats) -> Floats:
        """(cases, components), given the values that are not NaN."""
        return _posterior(self, X)

    def fits(self, n_features: int, n_classes: int) -> bool:
        """The kernels check no bounds, so a loaded instance is checked here."""
        both, levels = (len(self.priors), n_features), self.values.shape[-1]
        return bool(
            self.priors.shape in ((1,), (n_classes,))
            and self.values.shape == (n_features, levels)
            and self.nominal.shape == self.related.shape == (n_features,)
            and self.cuts.shape == (*both, levels + 1)
            and self.loadings.shape[:-1] == self.contrasts.shape == self.widths.shape == both
            and self.loadings.shape[-1] <= min(n_features, _MOST_FACTORS)
            and min(self.priors.min(), levels) > 0
            and (np.square(self.loadings).sum(axis=2) < 0.999).all()
        )


@lru_cache(256)
def _standard_scores(pairs: int, width: int, seed: int) -> Floats:
    """(2 * pairs, width): a Latin hypercube of normal scores, in mirrored pairs."""
    half = np.array([NormalDist().inv_cdf((step + 0.5) / (2 * pairs)) for step in range(pairs)])
    random = np.random.RandomState(seed)  # Its stream is frozen across numpy's releases.
    columns = half[random.random_sample((pairs, width)).argsort(axis=0)] / np.sqrt(np.mean(half**2))
    columns *= random.choice([-1, 1], columns.shape)
    return np.vstack([columns, -columns])


@kernel
def _draw(
    mixture: Mixture,
    X: Floats,
    drawn: Bools,
    bounds: Floats,
    few: Floats,
    some: Floats,
    many: Floats,
) -> tuple[Floats, Floats, Ints, Floats]:
    n_components, width, _ = mixture.loadings.shape
    gains, spreads = np.empty(mixture.loadings.shape), np.empty(mixture.contrasts.shape)
    rows = np.empty((len(X) * n_components * len(many), width))
    weights, starts = np.empty(len(rows)), np.zeros(len(X) + 1, np.int64)
    known, shares = np.full((len(X), n_components), np.nan), np.ones(n_components)
    levels, states, planned = (
        np.empty(width, np.int64),
        np.empty(width, np.int64),
        np.full(width, -1),
    )
    order, open_ends = np.arange(width), np.full((width, 2), np.nan)
    for i in range(len(X)):
        first, ends, row = starts[i], bounds[i] if len(bounds) else open_ends, X[i].copy()
        _read(mixture, row, drawn, ends, levels, states)
        n_known, n_taken = (states == _KNOWN).sum(), (states < _LEFT).sum()
        if n_known == n_taken:
            rows[first], weights[first], starts[i + 1] = row, 1.0, first + 1
            continue
        if (states != planned).any():  # Neighbours in a batch often lack the same values.
            planned[:], order = states, _in_order(states)
            for c in range(n_components):
                _plan(mixture.loadings[c], order[:n_taken], gains[c], spreads[c])
                shares[c] = _known_share(mixture, c, order[:n_taken], n_known, gains[c], spreads[c])
        known[i] = shares
        steps = few if shares.min() > _NEARLY_ALL else some if shares.max() > _LITTLE else many
        for c in range(n_components):
            at, end = first + c * len(steps), first + (c + 1) * len(steps)
            fit, factors = _weigh(mixture, c, order[:n_known], levels, gains[c], spreads[c])
            for s in range(at, end):
                for j in range(width):
                    rows[s, j] = row[j]
                gaps = order[n_known:n_taken]
                within = _fill(
                    mixture, c, gaps, ends, steps[s - at], factors, gains[c], spreads[c], rows[s]
                )
                weights[s] = math.log(mixture.priors[c]) + mixture.temper * (fit + within)
        starts[i + 1] = end
        _from_logarithms(weights[first:end])
    return rows[: starts[-1]], weights[: starts[-1]], starts, known


@kernel
def _posterior(mixture: Mixture, X: Floats) -> Floats:
    width, out = X.shape[1], np.empty((len(X), len(mixture.priors)))
    gains, spreads = np.empty(mixture.loadings.shape), np.empty(mixture.contrasts.shape)
    levels, states, planned = (
        np.empty(width, np.int64),
        np.empty(width, np.int64),
        np.full(width, -1),
    )
    known, none, open_ends = np.arange(0), np.zeros(width, np.bool_), np.full((width, 2), np.nan)
    for i in range(len(X)):
        _read(mixture, X[i], none, open_ends, levels, states)
        if (states != planned).any():
            planned[:], known = states, _in_order(states)[: (states == _KNOWN).sum()]
            for c in range(out.shape[1]):
                _plan(mixture.loadings[c], known, gains[c], spreads[c])
        for c in range(out.shape[1]):
            fit = _weigh(mixture, c, known, levels, gains[c], spreads[c])[0]
            out[i, c] = math.log(mixture.priors[c]) + mixture.temper * fit
        _from_logarithms(out[i])
    return out


@kernel
def _read(
    mixture: Mixture, row: Floats, drawn: Bools, ends: Floats, levels: Ints, states: Ints
) -> None:
    """Find each value's state and level."""
    for j in range(len(row)):
        values, low, high = mixture.values[j], ends[j, 0], ends[j, 1]
        if low >= values[-1] or high <= values[0]:  # Nothing was learned of what lies beyond.
            row[j] = low if low >= values[-1] else high
        elif not (np.isnan(low) and np.isnan(high)):
            states[j] = _BOUNDED
            continue
        if np.isnan(row[j]):
            states[j] = _UNKNOWN if drawn[j] else _LEFT
        elif not mixture.related[j]:
            states[j] = _LEFT
        else:
            levels[j] = level_of(row[j], values, mixture.nominal[j])
            states[j] = _LEFT if levels[j] < 0 else _KNOWN


@kernel
def level_of(value: float, values: Floats, nominal: bool) -> int:
    """The nearest level; -1 for a category that is too rare to have one."""
    if nominal:
        for level in range(len(values)):
            if values[level] == value:
                return level
        return -1
    above = _count_below(values, min(value, values[-1]))
    return above - (above > 0 and value - values[above - 1] < values[above] - value)


@kernel
def _in_order(states: Ints) -> Ints:
    order, at = np.empty(len(states), np.int64), 0
    for state in range(_LEFT + 1):
        for j in range(len(states)):
            if states[j] == state:
                order[at], at = j, at + 1
    return order


@kernel
def _plan(loadings: Floats, order: Ints, gains: Floats, spreads: Floats) -> None:
    """Each value's spread given those before it, and how far a step in it moves the factors."""
    rank = loadings.shape[1]
    covariance, gain = np.eye(rank), np.empty(rank)
    for j in order:
        gain[:] = 0.0
        if _dot(loadings[j], loadings[j]) == 0:
            gains[j], spreads[j] = 0.0, 1.0
            continue
        for a in range(rank):
            for b in range(rank):
                gain[b] += covariance[a, b] * loadings[j, a]
        noise = 1 - _dot(loadings[j], loadings[j])
        spreads[j] = math.sqrt(max(_dot(loadings[j], gain), 0.0) + noise)
        for a in range(rank):
            gain[a] = gains[j, a] = gain[a] / spreads[j]
        for a in range(rank):
            for b in range(rank):
                covariance[a, b] -= gains[j, a] * gain[b]


@kernel
def _known_share(
    mixture: Mixture, c: int, order: Ints, n_known: int, gains: Floats, spreads: Floats
) -> float:
    """A component's distance from its rivals on the known values, as a share of that on all.

    The distance is Bhattacharyya's, so the nearest rival counts most.
    """
    factors, overlap, whole_overlap, rivals = np.empty(gains.shape[1]), 1e-300, 1e-300, 1e-300
    for rival, prior in enumerate(mixture.priors):
        if rival == c:
            continue
        factors[:], known, whole = 0.0, 0.0, 0.0
        for place, j in enumerate(order):
            apart = mixture.contrasts[c, j] - mixture.contrasts[rival, j]
            step = (apart - _dot(mixture.loadings[c, j], factors)) / spreads[j]
            _advance(factors, gains[j], step)
            # A value may also tell by lying at either extreme.
            told = step * step + 2 * (mixture.widths[c, j] - mixture.widths[rival, j]) ** 2
            known += told * (place < n_known)
            whole += told
        rivals += prior
        overlap += prior * math.exp(-known / 8)
        whole_overlap += prior * math.exp(-whole / 8)
    return math.sqrt(abs(math.log(rivals / overlap)) / (math.log(rivals / whole_overlap) + 1e-9))


@kernel
def _weigh(
    mixture: Mixture, c: int, known: Ints, levels: Ints, gains: Floats, spreads: Floats
) -> tuple[float, Floats]:
    """The log likelihood of the known values in one component, and the factors that they imply."""
    fit, factors = 0.0, np.zeros(gains.shape[1])
    for j in known:
        low, high = mixture.cuts[c, j, levels[j]], mixture.cuts[c, j, levels[j] + 1]
        centre = _dot(mixture.loadings[c, j], factors)
        a, b = (low - centre) / spreads[j], (high - centre) / spreads[j]
        chance = (1 - _ODD) * (_tail(a) - _tail(b)) + _ODD * (_tail(low) - _tail(high)) + 1e-12
        fit += math.log(chance)
        _advance(factors, gains[j], (1 - _ODD) * (_density(a) - _density(b)) / chance)
    return fit, factors


@kernel
def _fill(
    mixture: Mixture,
    c: int,
    gaps: Ints,
    ends: Floats,
    steps: Floats,
    start: Floats,
    gains: Floats,
    spreads: Floats,
    row: Floats,
) -> float:
    """Draw a row's gaps from one component. Returns the log probability of its bounds."""
    fit, factors = 0.0, start.copy()
    for place, j in enumerate(gaps):
        values, cuts = mixture.values[j], mixture.cuts[c, j]
        centre, step = _dot(mixture.loadings[c, j], factors), steps[place]
        side, limit = (-1.0, ends[j, 1]) if np.isnan(ends[j, 0]) else (1.0, ends[j, 0])
        if not np.isnan(limit):
            edge = (cuts[_count_below(values, limit)] - centre) / spreads[j]
            surprise = np.interp(side * edge, _GRID, _SURPRISE)
            step = side * np.interp(surprise + np.interp(step, _GRID, _SURPRISE), _SURPRISE, _GRID)
            fit -= surprise
        _advance(factors, gains[j], step)
        row[j] = values[_count_below(cuts[1:-1], centre + step * spreads[j])]
        if side * row[j] < side * limit:
            row[j] = limit
    return fit


@kernel
def _from_logarithms(weights: Floats) -> None:
    top, total = weights.max(), 0.0
    for at in range(len(weights)):
        weights[at] = math.exp(weights[at] - top) + 1e-12
        total += weights[at]
    for at in range(len(weights)):
        weights[at] /= total


@kernel
def _tail(z: float) -> float:
    return math.erfc(z / math.sqrt(2)) / 2


@kernel
def _density(z: float) -> float:
    return math.exp(-z * z / 2) / math.sqrt(2 * math.pi)


@kernel
def _count_below(ascending: Floats, value: float) -> int:
    count = 0
    for at in range(len(ascending)):  # Counting has no branch to mispredict.
        count += ascending[at] < value
    return count


@kernel
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for at in range(len(a)):
        total += a[at] * b[at]
    return total


@kernel
def _advance(factors: Floats, gain: Floats, step: float) -> None:
    for at in range(len(factors)):
        factors[at] += gain[at] * step

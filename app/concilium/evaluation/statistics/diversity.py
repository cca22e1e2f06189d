"""Kuncheva and Whitaker's ten measures of how differently members err."""

import numpy as np

from concilium.arrays import Bools, Floats


def diversity(correct: Bools) -> dict[str, float | None]:
    """From whether each member got each row right, (rows, members).

    A measure is None where it is undefined: with one member, say, or when none ever errs.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        measures = _pairwise(correct) | _whole_ensemble(correct)
    defined = correct.shape[1] > 1
    return {k: float(v) if defined and np.isfinite(v) else None for k, v in measures.items()}


def _pairwise(correct: Bools) -> dict[str, np.float64]:
    right = correct.astype(np.float64)
    first, second = np.triu_indices(correct.shape[1], 1)
    # Counts, not shares, so that an empty cell is exactly zero.
    both, totals = (right.T @ right)[first, second], right.sum(axis=0)
    only_first, only_second = totals[first] - both, totals[second] - both
    neither = len(correct) - both - only_first - only_second
    alike, unlike = both * neither, only_first * only_second
    spreads = np.sqrt(totals * (len(correct) - totals))
    return {
        "q_statistic": _mean_where_defined((alike - unlike) / (alike + unlike)),
        "correlation": _mean_where_defined((alike - unlike) / (spreads[first] * spreads[second])),
        "disagreement": _mean_where_defined((only_first + only_second) / len(correct)),
        "double_fault": _mean_where_defined(neither / len(correct)),
    }


def _whole_ensemble(correct: Bools) -> dict[str, np.float64]:
    size = correct.shape[1]
    right = correct.sum(axis=1).astype(np.float64)
    wrong = size - right
    accuracy = _mean_where_defined(right / size)
    variance = _mean_where_defined(right * wrong / size**2)
    two_fail = _mean_where_defined(wrong * (wrong - 1) / (size * (size - 1)))
    return {
        "entropy": _mean_where_defined(np.minimum(right, wrong) / (size // 2)),
        "kohavi_wolpert": variance,
        "kappa": 1 - variance * size / ((size - 1) * accuracy * (1 - accuracy)),
        "difficulty": _mean_where_defined((right / size - accuracy) ** 2),
        "generalized_diversity": 1 - two_fail / (1 - accuracy),
        "coincident_failure": _mean_where_defined(right[wrong > 0] / (size - 1))
        if wrong.any()
        else np.float64(0),
    }


def _mean_where_defined(values: Floats) -> np.float64:
    defined = values[np.isfinite(values)]
    return np.float64(defined.sum() / np.float64(len(defined)))

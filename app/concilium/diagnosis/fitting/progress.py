"""A training job's progress, counted in fits."""

from collections.abc import Callable
from threading import Lock

Progress = Callable[[float, str], None]

_STAGE = "Fitting and cross-validating"
_FITTING = 0.8
_TESTING = 0.1
_A_SPLIT = 0.25  # Its work, against that of all the random folds.


class Meter:
    """Calls `report` with a share that never falls, from one thread at a time."""

    def __init__(self, report: Progress, n_splits: int) -> None:
        """`n_splits` are those of a design by site or time, which come on top of the folds."""
        self._whole = 1 + _A_SPLIT * n_splits
        self._report = report
        self._lock = Lock()
        self._share = 0.0
        report(0.0, _STAGE)

    def fitted(self, fits_in_all: int) -> None:
        self._advance(_FITTING / fits_in_all / self._whole, _STAGE)

    def tested(self, n_folds: int) -> None:
        self._advance(_TESTING / n_folds / self._whole, _STAGE)

    def split_tested(self) -> None:
        self._advance((_FITTING + _TESTING) * _A_SPLIT / self._whole, _STAGE)

    def reach(self, share: float, stage: str) -> None:
        self._advance(max(share - self._share, 0), stage)

    def _advance(self, step: float, stage: str) -> None:
        with self._lock:
            self._share = round(self._share + step, 6)
            self._report(self._share, stage)


def part_of(progress: Progress, index: int, count: int) -> Progress:
    """For one of several equal parts of a job, counted from 0."""
    return lambda share, stage: progress((index + share) / count, stage)


def ignore_progress(share: float, stage: str) -> None:
    """The default, for callers who do not watch."""

"""Process-wide settings that hold while any ensemble is being fitted.

Several threads may fit at once, so the first to start applies the settings and the last to finish
undoes them. Plain context managers would be undone under a fit still running.
"""

import threading
import warnings
from contextlib import ExitStack
from functools import cached_property
from typing import Any

from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController


class FittingState:
    def __init__(self) -> None:
        self._lock, self._fits, self._undo = threading.Lock(), 0, ExitStack()

    @cached_property
    def _thread_pools(self) -> Any:
        """Finding the loaded libraries takes milliseconds, so it is done once."""
        return ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            if not self._fits:
                # BLAS sums in an order that depends on its thread count.
                self._undo.enter_context(self._thread_pools.limit(limits=1, user_api="blas"))
                self._undo.enter_context(warnings.catch_warnings())
                # Members stop early, and may draw about one row a class, by design.
                warnings.simplefilter("ignore", ConvergenceWarning)
                warnings.filterwarnings("ignore", "The number of unique classes is greater")
            self._fits += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._fits -= 1
            if not self._fits:
                self._undo.close()


FITTING = FittingState()

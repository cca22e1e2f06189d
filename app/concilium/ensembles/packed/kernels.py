"""The compiler's settings, and the kernels that several parts share.

No kernel uses fast-math or BLAS: both may reorder a sum by the size of the batch, and a case must
get the same bits alone or among others.
"""

import hashlib
import math
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from concilium.arrays import Floats

Function = TypeVar("Function", bound=Callable[..., Any])


@cache
def _edition() -> str:
    """Changes with any kernel's source."""
    package = Path(__file__).parents[2]
    files = sorted([*package.glob("diagnosis/**/*.py"), *package.glob("ensembles/**/*.py")])
    sources = (source for source in map(Path.read_bytes, files) if b"@kernel" in source)
    return hashlib.sha256(b"".join(sources)).hexdigest()[:12]


def kernel(function: Function) -> Function:
    """Compile a function, and keep the code for the next process."""
    # numba names its cache after the function, and notices a change only in that function's own
    # file. After an upgrade it would go on calling the old code of kernels in other files.
    function.__qualname__ += f"_{_edition()}"
    try:
        compiled = numba.njit(cache=True, nogil=True, error_model="numpy")(function)
    except RuntimeError:  # No writable folder for the cache: compile in every process.
        compiled = numba.njit(nogil=True, error_model="numpy")(function)
    return cast(Function, compiled)


@kernel
def softmax(scores: Floats) -> None:
    """Turn each row of (rows, classes) into probabilities, in place."""
    for row in range(scores.shape[0]):
        top, total = -math.inf, 0.0
        for k in range(scores.shape[1]):
            # An absurd input can overflow a score; the answer must still sum to 1.
            score = scores[row, k]
            scores[row, k] = min(score, 1e300) if score > -1e300 else -1e300
            top = max(top, scores[row, k])
        for k in range(scores.shape[1]):
            scores[row, k] = 1.0 if scores[row, k] == top else math.exp(scores[row, k] - top)
            total += scores[row, k]
        for k in range(scores.shape[1]):
            scores[row, k] /= total


@kernel
def normalise(values: Floats) -> None:
    """Scale each row of non-negative values to sum to 1, in place. Zeros become equal shares."""
    for row in range(values.shape[0]):
        total = 0.0
        for k in range(values.shape[1]):
            total += values[row, k]
        for k in range(values.shape[1]):
            values[row, k] = values[row, k] / total if 0 < total < math.inf else 1 / values.shape[1]

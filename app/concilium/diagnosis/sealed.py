"""The container of stored results: safetensors, with JSON and a SHA-256 among its arrays."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from concilium.arrays import NamedArrays
from concilium.errors import DamagedArtifact

FORMAT = 2

# What decoding and checking a file's content can raise. Pydantic's errors are ValueErrors.
_FAULTS = (SafetensorError, ArithmeticError, LookupError, RecursionError, TypeError, ValueError)


def seal(about: dict[str, Any], arrays: NamedArrays) -> bytes:
    # safetensors writes an array's memory as it lies, whatever its strides.
    whole = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    whole["about"] = np.frombuffer(json.dumps({"format": FORMAT, **about}).encode(), np.uint8)
    return save({**whole, "sha256": np.frombuffer(_digest(whole), np.uint8)})


@contextmanager
def unsealed(content: bytes, what: str) -> Iterator[tuple[dict[str, Any], NamedArrays]]:
    """Whatever goes wrong while the block reads the content is reported as damage."""
    try:
        arrays = load(content)
        if arrays.pop("sha256").tobytes() != _digest(arrays):
            raise DamagedArtifact(f"The file of {what} is damaged: its digest does not match.")
        about = json.loads(arrays.pop("about").tobytes())
        if about["format"] > FORMAT:
            raise DamagedArtifact(f"The file of {what} is from a later release: upgrade Concilium.")
        yield about, arrays
    except _FAULTS:
        raise DamagedArtifact(f"The file of {what} is damaged, or is something else.") from None


def _digest(arrays: NamedArrays) -> bytes:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(json.dumps([name, array.dtype.str, array.shape]).encode())
        digest.update(array.data)
    return digest.digest()

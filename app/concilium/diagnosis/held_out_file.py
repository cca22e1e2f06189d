"""Held-out predictions as bytes. The rows themselves stay in their dataset."""

from dataclasses import fields
from typing import Any

import numpy as np

from concilium.arrays import NamedArrays
from concilium.diagnosis.sealed import seal, unsealed
from concilium.errors import DamagedArtifact
from concilium.evaluation.held_out import HeldOut, Ladder, Withheld
from concilium.evaluation.results import Effect
from concilium.tables.dataset import Dataset
from concilium.tables.schema import Schema

_KINDS: dict[str, Any] = {kind.__name__: kind for kind in (HeldOut, Ladder, Withheld)}


def dump_held_out(held_out: HeldOut) -> bytes:
    """Every field but the dataset, of which only the schema is kept."""
    arrays: NamedArrays = {}
    described = _describe(held_out, arrays)
    schema = held_out.dataset.schema.model_dump(mode="json", exclude_none=True)
    return seal({"schema": schema, "held_out": described}, arrays)


def load_held_out(content: bytes, dataset: Dataset) -> HeldOut:
    """`dataset` is the registered one that the version was trained or recalibrated on."""
    with unsealed(content, "the held-out predictions") as (about, arrays):
        schema = Schema.model_validate(about["schema"])
        if schema != dataset.schema:
            dataset = dataset.aligned_to(schema)[0]
        held_out: HeldOut = _restore(about["held_out"], arrays, dataset)
        if held_out.probabilities.shape != (len(held_out.dataset.y), len(schema.classes)):
            raise DamagedArtifact("The held-out predictions are for another dataset.")
    return held_out


def _describe(value: Any, arrays: NamedArrays) -> Any:
    if isinstance(value, np.ndarray):
        arrays[name := str(len(arrays))] = value
        return {"array": name}
    if isinstance(value, list):
        return {"list": [_describe(item, arrays) for item in value]}
    if isinstance(value, Effect):
        return {"effect": value.model_dump(mode="json")}
    if type(value) in _KINDS.values():
        names = [field.name for field in fields(value) if field.name != "dataset"]
        described = {name: _describe(getattr(value, name), arrays) for name in names}
        return {"kind": type(value).__name__, "fields": described}
    return {"plain": value}


def _restore(described: dict[str, Any], arrays: NamedArrays, dataset: Dataset) -> Any:
    if "array" in described:
        return arrays[described["array"]].copy()  # Kernels are compiled for writable arrays.
    if "list" in described:
        return [_restore(item, arrays, dataset) for item in described["list"]]
    if "effect" in described:
        return Effect.model_validate(described["effect"])
    if "plain" in described:
        return described["plain"]
    values = {name: _restore(part, arrays, dataset) for name, part in described["fields"].items()}
    if described["kind"] == HeldOut.__name__:
        values["dataset"] = dataset if values["rows"] is None else dataset.take(values["rows"])
    return _KINDS[described["kind"]](**values)

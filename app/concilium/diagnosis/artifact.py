"""A model as bytes: plain arrays and JSON, with a few synthetic cases to replay on loading."""

from typing import Any, TypeVar, get_type_hints

import numpy as np

from concilium.arrays import Bools, Floats, Ints, NamedArrays
from concilium.diagnosis.model import Model
from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.scoring.calibration import Calibration
from concilium.diagnosis.scoring.cutoffs import KNOWN_SHARES, Cutoffs
from concilium.diagnosis.scoring.mixture import Mixture
from concilium.diagnosis.scoring.novelty import Novelty
from concilium.diagnosis.scoring.predictor import Predictor
from concilium.diagnosis.scoring.preprocessing import Preprocessor
from concilium.diagnosis.scoring.voter import Voter
from concilium.diagnosis.sealed import seal, unsealed
from concilium.diagnosis.upgrading import from_format_1
from concilium.ensembles.packed.ensemble import PackedEnsemble
from concilium.errors import DamagedArtifact
from concilium.tables.cases import Case
from concilium.tables.schema import Schema

_PROBES = 8
_TOLERANCE = 1e-7  # Another machine's exp and log may differ in their last bits.

Part = TypeVar("Part", Calibration, Cutoffs, Mixture, Novelty)
_DTYPES: dict[object, type] = {Floats: np.float64, Ints: np.int64, Bools: np.bool_}


def dump_model(model: Model) -> bytes:
    """The same model gives the same bytes."""
    preprocessor, preprocessor_arrays = model.voter.preprocessor.to_arrays()
    ensemble, ensemble_arrays = model.voter.ensemble.to_arrays()
    about = {
        "schema": model.schema.model_dump(mode="json", exclude_none=True),
        "recipe": model.recipe.model_dump(mode="json", exclude_none=True),
        "libraries": model.libraries,
        "holds_rows": model.holds_rows,
        "preprocessor": preprocessor,
        "ensemble": ensemble,
    }
    predictor, probes = model.predictor, _synthetic_rows(model)
    sections = {
        "preprocessor": preprocessor_arrays,
        "ensemble": ensemble_arrays,
        "calibration": vars(predictor.calibration),
        "mixture": predictor.mixture._asdict(),
        "adjustment": vars(predictor.adjustment) if predictor.adjustment else {},
        "cutoffs": vars(model.cutoffs),
        "novelty": vars(model.novelty),
        "features": {"reliance": model.reliance, "typical": model.typical},
        "classes": {"learned": model.voter.learned},
        "probes": {"rows": probes, "probabilities": _replay(model, probes)},
    }
    arrays = {
        f"{section}/{name}": array
        for section, named in sections.items()
        for name, array in named.items()
    }
    return seal(about, arrays)


def load_model(content: bytes) -> Model:
    """Checks the digest, every shape and the stored answers, which also compiles the kernels."""
    with unsealed(content, "the model") as (about, arrays):
        schema = Schema.model_validate(about["schema"])
        recipe = Recipe.model_validate(about["recipe"])
        if about["format"] == 1:
            arrays |= from_format_1(schema, recipe, arrays)
        model = _assemble(schema, recipe, about, arrays)
        _check(model)
        replayed = _replay(model, arrays["probes/rows"])
        drift = np.abs(replayed - arrays["probes/probabilities"]).max()
        _require(drift < _TOLERANCE, "stored answers")
    return model


def _assemble(schema: Schema, recipe: Recipe, about: dict[str, Any], arrays: NamedArrays) -> Model:
    voter = Voter(
        Preprocessor.from_arrays(about["preprocessor"], _section(arrays, "preprocessor")),
        PackedEnsemble.from_arrays(about["ensemble"], _section(arrays, "ensemble")),
        _typed(arrays["classes/learned"], Bools),
    )
    adjustment = _section(arrays, "adjustment")
    predictor = Predictor(
        voter,
        _part(Calibration, _section(arrays, "calibration")),
        _part(Mixture, _section(arrays, "mixture")),
        _part(Calibration, adjustment) if adjustment else None,
    )
    return Model(
        schema,
        recipe,
        dict(about["libraries"]),
        predictor,
        _part(Cutoffs, _section(arrays, "cutoffs")),
        _part(Novelty, _section(arrays, "novelty")),
        _typed(arrays["features/reliance"]),
        arrays["features/typical"].astype(np.float64, casting="no"),
    )


def _section(arrays: NamedArrays, section: str) -> NamedArrays:
    start = f"{section}/"
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}


def _part(kind: type[Part], arrays: NamedArrays) -> Part:
    return kind(*(_typed(arrays[name], hint) for name, hint in get_type_hints(kind).items()))


def _typed(array: Any, annotation: object = Floats) -> Any:
    """Exactly the annotated type: a kernel given another would compile anew, or fail to."""
    _require(np.isfinite(array).all(), "numbers")
    if annotation is float:
        return float(array.reshape(()))
    return array.astype(_DTYPES[annotation], order="C", casting="no")


def _check(model: Model) -> None:
    """The kernels check no bounds, so all that they index by is checked here."""
    voter, predictor, cutoffs = model.voter, model.predictor, model.cutoffs
    features, n_classes = model.schema.features, len(model.schema.classes)
    by_class = [voter.learned, cutoffs.shares, cutoffs.floors]
    for calibration in filter(None, (predictor.calibration, predictor.adjustment)):
        by_class += [calibration.offset, calibration.bias]
    _require(all(array.shape == (n_classes,) for array in by_class), "classes")
    _require(voter.learned.sum() == voter.ensemble.n_classes and min(cutoffs.shares) > 0, "classes")
    _require(model.reliance.shape == model.typical.shape == (len(features),), "features")
    _require(voter.preprocessor.n_features == len(features), "features")
    _require(voter.preprocessor.width == voter.ensemble.n_features, "features")
    _require(predictor.mixture.fits(len(features), n_classes), "mixture")
    curves = cutoffs.gap_floors.shape, cutoffs.gap_thresholds.shape
    _require(curves == ((n_classes, len(KNOWN_SHARES)), KNOWN_SHARES.shape), "cutoffs")
    _require(model.novelty.fits(len(features)), "training range")
    _require(model.encoder and model.typical_case() and not np.isinf(model.typical).any(), "schema")


def _require(holds: object, part: str) -> None:
    if not holds:
        raise DamagedArtifact(f"The model's file is damaged: the check of its {part} failed.")


def _synthetic_rows(model: Model) -> Floats:
    """Uniform within each feature's range, with some gaps: no patient's values."""
    rng = np.random.default_rng(0)
    columns = [
        rng.integers(len(feature.categories), size=_PROBES)
        if feature.categories
        else rng.uniform(feature.min or 0, feature.max or 0, _PROBES)
        for feature in model.schema.features
    ]
    rows = np.column_stack(columns).astype(np.float64)
    rows[1::2][rng.random(rows[1::2].shape) < 0.2] = np.nan
    return rows


def _replay(model: Model, rows: Floats) -> Floats:
    """Through the very calls that serve a request."""
    _require(rows.shape[1:] == model.typical.shape and len(rows) > 0, "stored cases")
    answers = model.answer([Case(row, ()) for row in rows.tolist()])
    model.members.render(answers[0].votes)
    return np.array([list(answer.summary["probabilities"].values()) for answer in answers])

import contextlib
import copy

import numpy as np
import pytest

from concilium.diagnosis.artifact import dump_model, load_model
from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.sealed import seal, unsealed
from concilium.diagnosis.training import fit_model
from concilium.errors import DamagedArtifact
from concilium.tables.cases import Case


@pytest.fixture(scope="module")
def content(clinic, recipe):
    return dump_model(fit_model(clinic(60), recipe(3, operating_point={"sensitivity": 0.9})))


def _opened(content):
    with unsealed(content, "the model") as parts:
        return parts


def _load_and_use(about, arrays):
    """Either the file is refused, or the model works."""
    with contextlib.suppress(DamagedArtifact):
        model = load_model(seal(about, arrays))
        case = Case(model.typical.tolist(), ())
        assert sum(model.answer([case])[0].summary["probabilities"].values()) == pytest.approx(1)
        assert np.isfinite(model.explain(case)["probability"])


def test_a_loaded_model_dumps_to_the_same_bytes(content):
    assert dump_model(load_model(content)) == content


def test_damaged_bytes_are_refused(content):
    rng = np.random.default_rng(0)
    for at in [*range(0, 3000, 13), *rng.integers(len(content), size=200)]:
        flipped = bytearray(content)
        flipped[at] ^= 1 << rng.integers(8)
        for damaged in (bytes(flipped), content[:at]):
            with pytest.raises(DamagedArtifact):
                load_model(damaged)


def test_wrong_arrays_under_a_right_digest_do_no_harm(content):
    about, arrays = _opened(content)
    for name, array in arrays.items():
        wide = array.astype(np.float64)
        changes = [array.ravel()[1:], array[None], array.astype(np.float32), np.zeros_like(array)]
        changes += [(wide + step).astype(array.dtype) for step in (1, 100)]
        if array.dtype.kind in "if":
            changes += [
                -1 - array,
                np.full_like(array, np.nan if array.dtype.kind == "f" else 2**14),
            ]
        for changed in changes:
            _load_and_use(about, arrays | {name: changed})
        with pytest.raises(DamagedArtifact):
            load_model(seal(about, {other: a for other, a in arrays.items() if other != name}))


def test_a_wrong_description_under_a_right_digest_does_no_harm(content):
    about, arrays = _opened(content)

    def places(node):
        for key in list(node) if isinstance(node, dict) else range(min(len(node), 2)):
            yield node, key
            if isinstance(node[key], dict | list):
                yield from places(node[key])

    for node, key in places(about):
        kept = copy.deepcopy(node[key])
        for node[key] in (None, -1, 10**30, "x", [], {}):
            _load_and_use(about, arrays)
        node[key] = kept


def test_a_model_that_answers_differently_is_refused(content):
    about, arrays = _opened(content)
    with pytest.raises(DamagedArtifact, match="stored answers"):
        load_model(seal(about, arrays | {"calibration/slope": arrays["calibration/slope"] + 0.01}))


def test_a_later_format_says_so(content):
    about, arrays = _opened(content)
    with pytest.raises(DamagedArtifact, match="later release"):
        load_model(seal(about | {"format": 3}, arrays))


@pytest.mark.parametrize(("member", "holds_rows"), [("tree", False), ("knn", True)])
def test_only_a_marked_model_grows_by_its_rows(table, member, holds_rows):
    recipe = Recipe(method="bagging", params={"n_members": 2, "member": member})
    sizes = []
    for rows in (100, 1000):
        X = np.random.default_rng(0).normal(size=(rows, 3))
        X[:, 0] = np.sign(X[:, 0])
        model = fit_model(table(X, X[:, 0] > 0), recipe)
        sizes.append(len(dump_model(model)))
    assert model.holds_rows == holds_rows == (sizes[1] > sizes[0] + 900)

import numpy as np
import pytest

from concilium.tables import identity
from concilium.tables.dataset import Dataset
from concilium.tables.schema import Feature, Schema

SCHEMA = Schema(target="y", classes=["a", "b"], features=[Feature(name="x", type="number")])


def dataset(values, patients=None, y=None):
    X = np.array(values, dtype=float)[:, None]
    named = None if patients is None else np.array(patients, dtype=object)
    return Dataset(SCHEMA, X, np.zeros(len(X), int) if y is None else np.array(y), named)


@pytest.mark.parametrize(
    ("spellings", "expected"),
    [
        (["17", " 17\t", "17.0", "\uff11\uff17", "\ufeff17\xa0"], "17"),
        (["Jos\xe9 1", "Jose\u0301  1", "Jose\u200b\u0301\xa01"], "Jos\xe9 1"),
        (["", " ", "\u200b"], ""),
    ],
)
def test_an_id_has_one_spelling(spellings, expected):
    assert set(map(identity.normal_id, [*spellings, expected])) == {expected}


def test_ids_that_a_record_system_tells_apart_stay_apart():
    ids = ["7", "007", "7.00", "a7", "A7", "a 7", "a-7"]

    assert list(map(identity.normal_id, ids)) == ids


def test_rows_group_by_patient_and_otherwise_by_their_values():
    mixed = dataset([1, 2, 3, 3, 2, 4], ["p", " p", "", "\x0199", "", "q"])

    assert identity.groups(mixed).tolist() == [0, 0, 2, 2, 0, 1]
    assert identity.patients_of(mixed) == {"p", "q"}
    assert not identity.names_every_patient(mixed)
    assert identity.names_every_patient(dataset([1, 2], ["p", "q"]))


def test_a_model_has_seen_its_rows_and_its_patients():
    training = dataset([1, 2, 3], ["p", "q", ""])

    seen = identity.seen(dataset([1, 9, 3, 8], ["p", "q", "r", ""]), training)

    assert seen.row.tolist() == [True, False, True, False]
    assert seen.either.tolist() == [True, True, True, False]


def test_in_a_coarse_table_equal_values_prove_nothing():
    training = dataset([0, 1] * 10, y=[0, 1] * 10)
    cases = dataset([0, 1], y=[0, 1])

    assert identity.seen(training, training).row.all()
    assert not identity.seen(dataset([0, 1], y=[1, 1]), training).row.any()
    assert identity.seen(cases, training, np.array([False, True])).row.tolist() == [False, True]

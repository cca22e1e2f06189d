import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from concilium.errors import InvalidInput
from concilium.evaluation.report.building import build_report
from concilium.evaluation.report.demographics import demographic
from concilium.evaluation.report.subgroups import split
from concilium.tables.schema import Feature
from tests.evaluation.samples import held_out


def sizes(name, values, **described):
    feature = Feature(name=name, type="category" if described else "number", **described)
    return {label: rows.sum() for label, rows in split(feature, np.array(values, dtype=float))}


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["Age at first birth", "AGE", "stage", "Gender"], ["Gender", "AGE"]),
        (["PatientAge", "is_male", "race"], ["is_male", "PatientAge", "race"]),
        (["sexual partners", "percentage", "trace"], []),
    ],
)
def test_demographic_features_are_found_by_name(names, expected):
    features = [Feature(name=name, type="number") for name in names]
    assert demographic(features) == expected


def test_values_are_split_into_groups_that_hold_each_row_once():
    assert sizes("age", [17, 18, 39.9, 40, 64, 65, 79, np.nan]) == {
        "under 18": 1,
        "18 to under 40": 2,
        "40 to under 65": 2,
        "65 to under 80": 2,
        "(missing)": 1,
    }
    assert list(sizes("age in days", range(1000, 1100)).values()) == [25] * 4
    assert sizes("sex", [0, 1, 1]) == {"0": 1, "1": 2}
    assert sizes("packs", [0] * 90 + [*range(1, 11)]) == {"under 1": 90, "1 and over": 10}
    assert sizes("never measured", [np.nan]) == {"(missing)": 1}
    wards = sizes("ward", [*range(30), 29], categories=[f"w{at}" for at in range(30)])
    assert (wards["w29"], wards["(all others)"], sum(wards.values())) == (2, 10, 31)


def test_a_group_is_measured_on_its_own_rows():
    given = held_out()
    report = build_report(given, subgroups=["ALT", "Sex"])
    assert [found.column for found in report.subgroups] == ["Sex", "Age", "ALT"]
    men = given.dataset.X[:, 1] == 1
    expected = roc_auc_score(given.dataset.y[men], given.probabilities[men, 1])
    assert report.subgroups[0].groups[1].metrics["auroc"].value == pytest.approx(expected)


def test_a_tiny_group_gives_away_no_diagnosis():
    given = held_out()
    given.dataset.X[0, 0] = 5
    child = build_report(given).subgroups[1].groups[0]
    assert (child.name, child.rows, child.classes, child.metrics) == ("under 18", 1, {}, {})


def test_an_unknown_column_is_refused():
    with pytest.raises(InvalidInput, match="ward"):
        build_report(held_out(), subgroups=["ward"])

import math
import subprocess
import sys

import numpy as np
import pytest

from concilium.errors import InvalidInput
from concilium.tables.cases import CaseEncoder
from concilium.tables.files.case_files import read_cases
from concilium.tables.files.export import write_csv
from concilium.tables.schema import Feature

ENCODER = CaseEncoder(
    [
        Feature(name="albumin", type="number", min=20, max=60, limits=(0, 500), unit="g/l"),
        Feature(name="glucose", type="number", min=40, max=200, missing_values=["0", "99.90"]),
        Feature(name="stage", type="category", categories=["007", "1", "Late", "true"]),
    ],
    unused=["ward"],
)
CASE = {"albumin": 40.0, "glucose": 90.0, "stage": "1"}


@pytest.mark.parametrize(
    "change",
    [
        {"albumin": 40, "glucose": 90},
        {"albumin": np.float32(40), "stage": np.int64(1)},
        *({"stage": code} for code in (1, 1.0, "1.0", " 1 ")),
        {"ward": "anything"},
    ],
)
def test_spellings_of_one_case(change):
    assert ENCODER.encode(dict(reversed((CASE | change).items()))) == ([40, 90, 1], [], [])


def test_letter_case_and_booleans_in_categories():
    assert [ENCODER.encode(CASE | {"stage": v}).row[2] for v in (" LATE", True)] == [2, 3]


def test_a_case_sensitive_category():
    gene = Feature(name="g", type="category", categories=["AA", "Aa"], case_sensitive=True)
    assert CaseEncoder([gene]).encode({"g": " Aa "}).row == [1]
    with pytest.raises(InvalidInput):
        CaseEncoder([gene]).encode({"g": "aa"})


@pytest.mark.parametrize(("name", "value"), [("stage", None), ("glucose", 99.9), ("glucose", 0)])
def test_missing_is_answered_with_a_notice(name, value):
    row, [notice], _ = ENCODER.encode(CASE | {name: value})
    assert math.isnan(row[list(CASE).index(name)])
    assert (notice.feature, notice.code) == (name, "missing")


@pytest.mark.parametrize(("value", "far"), [(3.9, True), (400, True), (70.0, False), (15, False)])
def test_far_outside_the_training_range(value, far):
    row, notices, _ = ENCODER.encode(CASE | {"albumin": value})
    assert row[0] == value
    assert [notice.code for notice in notices] == ["out_of_range"] * far


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("albumin", value) for value in ("41.5", True, math.nan, math.inf, 501, -1.0, [41])),
        *(("glucose", value) for value in (1e39, False, "high")),
        *(("stage", value) for value in (7, "secret", "", math.nan, {}, ["1"])),
        pytest.param("glucose", 10**5000, id="huge"),
    ],
)
def test_a_refusal_names_the_feature_and_not_the_value(name, value):
    with pytest.raises(InvalidInput, match=f"'{name}' accepts") as raised:
        ENCODER.encode(CASE | {name: value})
    assert raised.value.where == {"field": name}
    assert not any(text in raised.value.message for text in ("secret", "41", "501"))


@pytest.mark.parametrize(
    ("case", "field", "told"),
    [
        ({"albumen": 40, "glucose": 90, "stage": 1}, "albumen", "nearest name is 'albumin'"),
        (CASE | {"Glucose": 90}, "Glucose", "nearest name is 'glucose'"),
        ({"albumin": 40, "glucose": 90}, "stage", "leaves out 'stage'"),
        ({"albumin": 40, "glucose": 90, "ward": 1}, "stage", "leaves out 'stage'"),
        (dict.fromkeys(CASE), "features", "null"),
    ],
)
def test_wrong_keys_never_become_missing_values(case, field, told):
    with pytest.raises(InvalidInput, match=told) as raised:
        ENCODER.encode(case)
    assert raised.value.where == {"field": field}


def test_answering_needs_no_heavy_library():
    code = (
        "import sys, concilium.tables.cases, concilium.tables.dataset;"
        "import concilium.tables.checks.review;"
        "sys.exit('polars' in sys.modules or 'chardet' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_file_of_cases(files):
    training = files.table(lab_value=["<1", 2, 3, 99], who=["a_1", "b_1"])
    columns = {"lab_value": {"censored": "limit", "missing_values": [99]}}
    dataset, _ = files.prepare(training, columns=columns, patient="who", patient_pattern="(.)_")
    content = b"Case ID,Lab value,noise,who,target\n007,<2,1.5,c_3,ill\n\n,99,oops,,\n"
    cases = read_cases(content, dataset.schema)
    assert list(cases) == [
        (2, {"noise": 1.5, "lab_value": 2.0}, "007", "c"),
        (4, {"noise": "oops", "lab_value": None}, None, None),
    ]
    assert (len(cases), cases.extra_columns) == (2, ["target"])
    with pytest.raises(InvalidInput, match=r"no column for 'noise'.*'noize'"):
        read_cases(b"lab_value,noize\n1,2\n", dataset.schema)


def test_exported_text_stays_text():
    rows = [{"=1+1": " @SUM(A1)", "n": -1.5}, {"=1+1": "a;=b", "n": None, "label": "-1"}]
    assert write_csv(rows) == b"'=1+1,n,label\r\n' @SUM(A1),-1.5,\r\na;'=b,,-1\r\n"
    assert write_csv([{"âge": 1}]).startswith(b"\xef\xbb\xbf")


@pytest.mark.parametrize(
    ("text", "low", "high"),
    [(">700", 700, None), (" >= 7.5 ", 7.5, None), ("≤.5", None, 0.5), ("<-1e-3", None, -0.001)],
)
def test_a_bound(text, low, high):
    case = CaseEncoder([Feature(name="x", type="number")]).encode({"x": text})
    [(column, bound)] = case.bounds
    assert (column, case.row) == (0, [high if low is None else low])
    assert [None if math.isnan(end) else end for end in bound] == [low, high]


@pytest.mark.parametrize("text", ["700", ">", "><3", ">1,5", ">nan", ">1e999", ">501", "<-1"])
def test_what_is_no_possible_bound_is_refused(text):
    with pytest.raises(InvalidInput, match="'x' accepts"):
        CaseEncoder([Feature(name="x", type="number", limits=(0, 500))]).encode({"x": text})


def test_a_declared_reading_of_bounds_rules():
    features = [Feature(name=how, type="number", censored=how) for how in ("limit", "missing")]
    case = CaseEncoder(features).encode({"limit": "<3", "missing": "<3"})
    assert (case.row[0], math.isnan(case.row[1]), case.bounds) == (3, True, [])

"""Each column's type and role."""

import datetime

import numpy as np
import pytest
from pydantic import ValidationError

from concilium.tables.schema import DatasetOptions

SHUFFLED = np.random.default_rng(0).permutation(60).tolist()


@pytest.mark.parametrize(
    ("cells", "categories"),
    [
        (["<=20", "20-50", ">50"], ["20-50", "<=20", ">50"]),
        (["<5", ">=5"], ["<5", ">=5"]),
        (["0", "1-5", ">5"], ["0", "1-5", ">5"]),
        (["007", "7", "7.0", "12"], ["007", "7", "12"]),
        (["1", "2", "3a", "3b"], ["1", "2", "3a", "3b"]),
        (["250.83", "428", "V57", "E909"], ["250.83", "428", "E909", "V57"]),
        (["None", "mild", "-", "+"], ["+", "-", "mild", "None"]),
        (["male", "male", " MALE", "male.", "female"], ["female", "male"]),
        (["Crohn's", "Crohn's", "Crohn\u2019s", "none"], ["Crohn's", "none"]),
        (["<script>", "=1+1", "'; DROP"], ["'; DROP", "<script>", "=1+1"]),
    ],
)
def test_categories(files, cells, categories):
    assert files.prepare(files.table(x=cells)).dataset.schema.features[1].categories == categories


def test_numbers_read_as_categories_are_never_so_silently(files):
    assert ("read_as_categories", "x") in files.warnings(files.table(x=["007", "012"]))


def test_declarations_mean_the_same_among_categories(files):
    rows = files.table(x=["5 mg", "none", "007", "7.0", "Not done."])
    columns = {"x": {"unit": "mg", "missing_values": [7, "not done"]}}
    feature = files.prepare(rows, columns=columns).dataset.schema.features[1]
    assert feature.categories == ["5 mg", "007", "none"]


def test_genotypes_can_be_kept_apart(files):
    rows = files.table(gene=["AA", "Aa", "aa"])
    assert ("merged_case", "gene") in files.warnings(rows)
    assert "case_sensitive" in files.warnings(rows)["constant", "gene"]
    dataset, _ = files.prepare(rows, columns={"gene": {"case_sensitive": True}})
    assert dataset.schema.features[1].categories == ["AA", "Aa", "aa"]


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("PatientID", [at * 3 + 500 for at in range(60)], "identifier"),
        ("Sample code number", [at * 977 for at in SHUFFLED], "identifier"),
        ("x", [at + 1 for at in SHUFFLED], "identifier"),
        ("x", [f"{at + 80:03}" for at in range(60)], "identifier"),
        ("x", [40_000_000 + at * 977 for at in SHUFFLED], "identifier"),
        ("x", [f"K-{at}" for at in SHUFFLED], "identifier"),
        ("x", [datetime.date(2020, 1, 1), datetime.datetime(2020, 3, 1, 8)], "date"),  # noqa: DTZ001
        ("x", ["31.12.2020", "1/2/21", "5 Mar 2020", "Mar 5, 2020"], "date"),
        ("x", [20200131, 20211201], "date"),
        ("visit_date", [44197, 44230], "date"),
        ("x", [f"seen again in room {at} today" for at in range(60)], "free_text"),
        ("comment", ["called back", "no show", *[""] * 30], "free_text"),
        ("x", [3], "constant"),
        ("x", ["yes", ""], "constant"),
        ("x", ["", "NA", "\x85", "\x01"], "empty"),
    ],
)
def test_left_out(files, name, cells, reason):
    dataset, review = files.prepare(files.table(**{name: cells}))
    assert dataset.schema.unused == [name]
    assert (review.columns[2].role, review.columns[2].reason) == ("left_out", reason)
    assert (reason, name) in {(notice.code, notice.feature) for notice in review.warnings}


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("platelet_number", [150_000 + at * 977 for at in SHUFFLED]),
        ("age", list(range(20, 80))),
        ("uric_acid", [at * 7 + 100 for at in SHUFFLED]),
        ("shock_index", [at / 61 for at in range(60)]),
        ("admission_type_id", [1, 2, 3]),
        ("admission_number", list(range(1, 13))),
        ("titre", ["1:40", "1:80", "1:160"]),
        ("finding", ["no change since last visit", "worse than at last visit"]),
    ],
)
def test_real_features_are_kept(files, name, cells):
    assert files.prepare(files.table(**{name: cells})).dataset.schema.features[1].name == name


def test_declarations_keep_and_describe_a_column(files):
    rows = files.table(id=SHUFFLED, ticked=["x", ""], code=[1, 2.0, "1.0"], later=[1, 2])
    columns = {
        "ID": {"type": "number", "unit": "mm"},
        "ticked": {"informative_missing": True},
        "code": {"type": "category"},
    }
    schema = files.prepare(rows, columns=columns, ignore=["later"]).dataset.schema
    assert [feature.model_dump(exclude_none=True) for feature in schema.features[1:]] == [
        dict(name="id", type="number", missing=0, min=0, max=59, unit="mm"),  # noqa: C408
        {"name": "ticked", "type": "category", "missing": 30, "categories": ["x"]}
        | {"informative_missing": True},
        {"name": "code", "type": "category", "missing": 0, "categories": ["1", "2"]},
    ]
    assert schema.unused == ["later"]


@pytest.mark.parametrize(
    "options",
    [{"target": "noyse"}, {"patient": "noyse"}, {"ignore": ["noyse"]}, {"columns": {"noyse": {}}}],
)
def test_a_misspelt_column_gets_the_nearest_name(files, options):
    error = files.refusal(files.table(), **options)
    assert error.where == {"column": "noyse", "option": next(iter(options))}
    assert "'noise'" in error.message


@pytest.mark.parametrize(
    "options",
    [
        {"columns": {"x": {"missing": [0]}}},
        {"columns": {"x": {"limits": [5, 1]}}},
        {"columns": {"x": {"type": "category", "limits": [1, 5]}}},
        {"read": {"encoding": "unicode_escape"}},
        {"read": {"delimiter": '"'}},
    ],
)
def test_senseless_options_are_refused(options):
    with pytest.raises(ValidationError):
        DatasetOptions(target="target", **options)


def test_the_hinted_pattern_finds_the_patients(files):
    rows = files.table(name=[f"rec_P{at // 4}_{at % 4}" for at in range(60)])
    pattern = files.warnings(rows)["identifier", "name"].split("`patient_pattern` ")[1].split()[0]
    for found in (pattern, r"P\d+"):
        dataset, _ = files.prepare(rows, patient="name", patient_pattern=found)
        assert len(set(dataset.groups)) == 15
    assert dataset.patients[4] == "P1"
    assert files.refusal(rows, patient="name", patient_pattern="P0").where["row"] == 6
    for bad in ("(", "rec"):
        error = files.refusal(rows, patient="name", patient_pattern=bad)
        assert error.where["option"] == "patient_pattern"


def test_a_row_needs_its_patient(files):
    assert files.refusal(files.table(who=[1, 2, ""]), patient="who").where["row"] == 4

"""SPSS, Stata, SAS, ARFF and R's own tables."""

import csv
import datetime

import numpy as np
import polars as pl
import pyreadstat
import pytest

from concilium.errors import TooLarge
from concilium.tables.files import limits
from concilium.tables.files.case_files import read_cases

STUDY = pl.DataFrame(
    {
        "crp": [9.2, 13.25, None, 4.0] * 5,
        "age": [30.0, 41.0, 52.0, 63.0, 999.0] * 4,
        "smoker": [1.0, 2.0, 2.0, 2.0, 1.0] * 4,
        "seen": [datetime.date(2024, 2, day) for day in range(1, 21)],
        "target": [0.0, 1.0] * 10,
    }
)
LABELS = {
    "age": {999: "not asked"},
    "smoker": {1: "yes", 2: "no"},
    "target": {0: "well", 1: "ill"},
}
ARFF = """% A study
@RELATION 'small study'
@attribute 'C-reactive protein' REAL
@attribute\tstage\t{1,2,3}
@attribute age integer
@attribute seen date "yyyy-MM-dd"
@attribute note string
@attribute target {'très malade',well}
@data
9.2,1,30.5,2024-02-01,'a, b','très malade'
?,3,41,2024-02-02,c,well
% a comment
{0 4, 2 52, 3 2024-02-03, 4 c}
5,2,63,"2024-02-04",c,well
"""


@pytest.fixture
def saved(tmp_path):
    def save(kind, frame=STUDY, **options):
        getattr(pyreadstat, f"write_{kind}")(frame, tmp_path / "file", **options)
        return (tmp_path / "file").read_bytes()

    return save


def test_spss_has_labels_and_declared_missing_values(files, saved):
    content = saved("sav", variable_value_labels=LABELS, missing_ranges={"age": [999]})
    dataset, review = files.prepare(content, date="seen")
    assert (review.read.format, dataset.schema.classes) == ("spss", ["ill", "well"])
    assert dataset.schema.features[2].categories == ["no", "yes"]
    np.testing.assert_equal(dataset.X[2:5], [[np.nan, 52, 0], [4, 63, 0], [9.2, np.nan, 1]])
    assert dataset.context[0, 0] == 19754


def test_cases_take_labels_or_codes_as_the_model_did(files, saved):
    content = saved("dta", variable_value_labels=LABELS)
    assert files.refusal(content).where["row"] == 5
    for kind, smoker in [(None, "yes"), ("number", 1)]:
        columns = {"age": {"missing_values": [999]}, "smoker": {"type": kind}}
        schema = files.prepare(content, columns=columns).dataset.schema
        [case] = read_cases(saved("dta", STUDY[4], variable_value_labels=LABELS), schema)
        assert case.features == {"crp": 9.2, "age": None, "smoker": smoker}


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("sav", {"compress": True}),
        ("por", {}),
        ("dta", {"version": 10}),
        ("xport", {"file_format_version": 5}),
    ],
)
def test_a_packages_file_reads_as_the_clean_one(files, saved, kind, options):
    frame = STUDY.drop("age")
    clean = files.prepare(frame.write_csv().encode(), date="seen").dataset
    assert files.prepare(saved(kind, frame, **options), date="seen").dataset.digest == clean.digest


def test_arff(files):
    dataset, _ = files.prepare(ARFF.encode(), date="seen", ignore=["note"])
    assert dataset.schema.classes == ["très malade", "well"]
    assert dataset.schema.features[1].categories == ["1", "2", "3"]
    np.testing.assert_equal(dataset.X, [[9.2, 0, 30.5], [np.nan, 2, 41], [4, 0, 52], [5, 1, 63]])
    error = files.refusal(ARFF.replace("?,3", "?,4711").encode())
    assert error.message == "Line 11 of the ARFF file has a value that its attribute does not list."


@pytest.mark.parametrize(
    ("delimiter", "quoting"),
    [*((each, csv.QUOTE_NONNUMERIC) for each in " \t,"), ("\t", csv.QUOTE_NONE)],
)
def test_rs_row_names_have_no_heading(files, clinic, delimiter, quoting):
    clinic = [["NA" if cell is None else cell for cell in row] for row in clinic]
    rows = [clinic[0], *([str(at), *row] for at, row in enumerate(clinic[1:], 1))]
    content = files.csv(rows, delimiter=delimiter, quoting=quoting)
    assert files.prepare(content).dataset.digest == files.prepare(clinic).dataset.digest


@pytest.mark.parametrize(
    ("header", "row"),
    [("crp,target", "{},5,{}"), ("crp\ttarget", "{}.5\t{}\tx"), ("id\ttarget", "{}\t{}\tx")],
)
def test_one_more_cell_in_every_row_is_not_always_a_row_name(files, header, row):
    content = "\n".join([header, *(row.format(at, "ab"[at % 2]) for at in range(1, 21))])
    assert files.refusal(content.encode()).where["option"] == "delimiter"


def test_what_cannot_be_read_says_why(files, saved):
    transport = saved("xport", file_format_version=5)
    for content, cause in [
        (saved("sav")[:-300], "damaged SPSS file"),
        (transport[:-100], "damaged SAS transport file"),
        (transport + transport[240:], "several data sets"),
        (b"**COMPRESSED** **COMPRESSED**", "XPORT"),
        (b"X\n\0\0\0\x03\0\x04", "write.csv"),
    ]:
        assert cause in files.refusal(content).message


@pytest.mark.parametrize(("limit", "size"), [("MAX_CELLS", 10), ("CONVERTER_SECONDS", 0)])
def test_the_limits_of_workbooks_hold(files, saved, monkeypatch, limit, size):
    monkeypatch.setattr(limits, limit, size)
    for content in (saved("sav"), ARFF.encode()):
        assert "which is the limit" in files.refusal(content, TooLarge).message

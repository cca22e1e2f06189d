"""What is ambiguous is refused with its row, its column and the option that settles it."""

import numpy as np
import pytest

from concilium.errors import InvalidInput
from concilium.tables.files.case_files import read_cases
from concilium.tables.files.reading import rows_to_skip
from concilium.tables.schema import ReadOptions

SETTLED = [
    ("<0.37", "columns.x.censored", {"columns": {"x": {"censored": "limit"}}}, 0.37),
    ("≥ 917", "columns.x.censored", {"columns": {"x": {"censored": "missing"}}}, np.nan),
    ("1,234", "decimal", {"read": {"decimal": "."}}, 1234),
    ("1,234", "decimal", {"read": {"decimal": ","}}, 1.234),
    ("77,5", "decimal", {"read": {"decimal": ","}}, 77.5),
    ("4.25 mg/l", "columns.x.unit", {"columns": {"x": {"unit": "mg/l"}}}, 4.25),
    ("None", "columns.x.missing_values", {"columns": {"x": {"missing_values": ["none"]}}}, np.nan),
    (
        "1e999",
        "columns.x.missing_values",
        {"columns": {"x": {"missing_values": ["1e999"]}}},
        np.nan,
    ),
    ("038.9", "columns.x.type", {"columns": {"x": {"type": "number"}}}, 38.9),
]


@pytest.mark.parametrize(("cell", "option", "settling", "value"), SETTLED)
def test_an_odd_cell_among_numbers(files, cell, option, settling, value):
    rows = files.table(x=[at / 8 + 0.5 for at in range(0, 60, 2)])
    rows[5][2] = cell
    error = files.refusal(rows)
    assert error.where == {"row": 6, "column": "x", "option": option}
    assert option in error.message
    assert cell not in error.message
    np.testing.assert_equal(files.prepare(rows, **settling).dataset.X[4, 1], value)


def test_a_lab_value_mostly_below_its_limit_is_still_a_number(files):
    error = files.refusal(files.table(crp=["<0.3", "<0.3", "<0.3", "0.4", "1.7"]))
    assert error.where["option"] == "columns.crp.censored"


def test_a_unit_in_every_cell_does_not_make_categories(files):
    rows = files.table(ef=[f"{share}%" for share in range(15, 75)])
    assert files.refusal(rows).where["option"] == "columns.ef.unit"
    assert files.prepare(rows, columns={"ef": {"unit": "%"}}).dataset.X[0, 1] == 15


@pytest.mark.parametrize("other", [["1,5", "2"], ["1", "2"]])
def test_a_point_in_a_semicolon_file_may_separate_thousands(files, other):
    content = files.csv(files.table(noise=other, cells=["7.800", "950"]), delimiter=";")
    assert files.refusal(content).where == {"row": 2, "column": "cells", "option": "decimal"}
    assert files.prepare(content, read={"decimal": ","}).dataset.X[0, 1] == 7800


def test_no_header(files):
    rows = files.table(x=[4711, 4712])[1:]
    for options in ({}, {"target": "ill"}, {"read": {"header_row": 2}}):
        error = files.refusal(rows, **options)
        assert "no header" in error.message
        assert "471" not in error.message
    assert len(files.prepare(rows, target="column 2", read={"header_row": 0}).dataset.y) == 60


def test_numbers_are_fair_names_beside_the_target(files):
    rows = files.table(**{"450": [1, 2], "550": [3, 4], "650": [5, 6]})
    schema = files.prepare(rows, ignore=["noise"]).dataset.schema
    [case] = read_cases(b"450,550,650\n1,3,5\n", schema)
    assert case.features == {"450": 1, "550": 3, "650": 5}


def test_duplicate_headers(files):
    rows = [[*row, row[0]] for row in files.table(x=[1, 2, 4])]
    dataset, review = files.prepare(rows, ignore=["noise (2)"])
    assert [feature.name for feature in dataset.schema.features] == ["noise (1)", "x"]
    assert "repeated_heading" in {notice.code for notice in review.warnings}
    assert len(read_cases(files.csv(rows), dataset.schema)) == 60
    assert files.prepare(rows, ignore=["Noise"]).dataset.schema.unused == ["noise (1)", "noise (2)"]


def test_a_repeated_heading_is_never_taken_for_one_of_its_columns(files):
    rows = files.table()
    twice = files.csv([row * 2 for row in rows])
    assert "'target (1)', 'target (2)'" in files.refusal(twice).message
    with pytest.raises(InvalidInput, match="Several columns have the heading 'noise'"):
        read_cases(twice, files.prepare(rows).dataset.schema)


def test_a_row_of_another_width(files):
    rows = files.table(x=[1, 2])
    assert files.refusal([*rows, [1, "ill", 2, ""]]).where == {"row": 62, "option": "delimiter"}
    assert files.refusal([*rows, [1, "ill"]]).where == {"row": 62, "option": "pad_rows"}
    padded, _ = files.prepare([*rows, [1, "ill"]], read={"pad_rows": True})
    assert np.isnan(padded.X[60, 1])


@pytest.mark.parametrize("stray", [["kg", ""], ["noise", "target"], ["(60 rows)"]])
def test_a_row_that_is_no_patient_can_be_skipped(files, stray):
    header, *body = files.table()
    error = files.refusal([header, stray, *body])
    assert error.where["row"] == 2
    assert "skip_rows" in error.message
    assert len(files.prepare([header, stray, *body], read={"skip_rows": [2]}).dataset.y) == 60
    content = files.csv([header, stray, *body])
    assert rows_to_skip(content, ["target"], ReadOptions(skip_rows=[2])) == {2: stray}


def test_an_open_quotation_mark_swallows_no_rows(files):
    content = files.csv(files.table()).replace(b",ill", b',"ill', 1)
    assert files.refusal(content).where == {"row": 2}


def test_declared_limits_hold_for_the_training_rows(files):
    rows, column = files.table(age=[30, 40, 999]), {"limits": [0, 120]}
    assert files.refusal(rows, columns={"age": column}).where["row"] == 4
    dataset, _ = files.prepare(rows, columns={"age": column | {"missing_values": [999.0]}})
    assert (dataset.schema.features[1].max, dataset.schema.features[1].missing) == (40, 20)

"""Values as hospitals write them: read rightly, or refused with the true cause."""

import numpy as np
import pytest

from concilium.tables.files.case_files import read_cases

GLUCOSE = np.random.default_rng(1).normal(100, 15, 60).round().tolist()
CRP = np.random.default_rng(2).lognormal(2, 1, 60).round(1).tolist()
PRESSURES = [f"{100 + at}/{60 + at % 30}" for at in range(60)]


def column(files, cells, **options):
    return files.prepare(files.table(x=cells), columns={"x": options}).dataset.X[:, 1].tolist()


def cases(files, training, cells, **options):
    schema = files.prepare(files.table(x=training), columns={"x": options}).dataset.schema
    return read_cases(files.csv([["noise", "x"], *([50, cell] for cell in cells)]), schema)


def values(files, training, cells, **options):
    return [case.features["x"] for case in cases(files, training, cells, **options)]


@pytest.mark.parametrize("error", ["#REF!", "#NAME?", "#DIV/0!", "#WERT!", "#####", "Err:502"])
@pytest.mark.parametrize("cells", [["yes", "no"], [1.5, 2.5], [7.5]])
def test_a_spreadsheet_error_is_named_in_any_column(files, error, cells):
    rows = files.table(x=[*cells, error, error])
    assert f"a spreadsheet error, '{error}'" in files.refusal(rows).message
    review = files.prepare(rows, columns={"x": {"missing_values": [error]}}).review
    assert review.columns[2].distinct == len(cells)


@pytest.mark.parametrize(
    "options", [{}, {"target": "y", "patient": "target"}, {"target": "y", "site": "target"}]
)
def test_a_spreadsheet_error_is_no_class_patient_or_site(files, options):
    rows = files.table(target=["a", "b", "#REF!"], y=["ill", "well"])
    assert "spreadsheet error" in files.refusal(rows, **options).message


def test_a_case_with_a_spreadsheet_error_is_told_so(files):
    assert cases(files, GLUCOSE, [90, "#REF!"]).problems == {3: "'x' holds a spreadsheet error."}


def test_every_fault_is_in_one_refusal(files):
    rows = files.table(crp=CRP, glucose=[999, 999, *GLUCOSE], smoker=["yes", "no"])
    rows[3][2], rows[4][2], rows[5][4] = "<0.3", "n.d.", "#REF!"
    rows[6].pop()
    rows[8].pop()
    rows[9].append(1)
    error = files.refusal([*rows, ["Total", "", "", "", ""]])
    assert {(fault.where["row"], fault.where["option"]) for fault in error.faults} == {
        (2, "columns.glucose.missing_values"),
        (4, "columns.crp.censored"),
        (5, "columns.crp.missing_values"),
        (6, "columns.smoker.missing_values"),
        (7, "pad_rows"),
        (10, "delimiter"),
        (62, "labels.exclude"),
    }
    assert "(also row 9)" in error.message
    assert all(fault.message in error.message for fault in error.faults)


def test_every_misspelt_name_is_in_one_refusal(files):
    error = files.refusal(files.table(), ignore=["a", "b"], site="c", columns={"d": {}})
    assert sorted(fault.where["column"] for fault in error.faults) == [*"abcd"]


def test_a_pressure_is_two_features_of_one_test(files):
    rows = files.table(BP=["128/82", "140 / 090 mmHg", "", "0/0", *PRESSURES])
    options = {"columns": {"bp": {"missing_values": ["0/0"]}, "BP_systolic": {"unit": "mmHg"}}}
    dataset, _ = files.prepare(rows, **options)
    described = [(f.name, f.test, f.unit) for f in dataset.schema.features[1:]]
    assert described == [("BP_systolic", "BP", "mmHg"), ("BP_diastolic", "BP", None)]
    np.testing.assert_equal(dataset.X[:4, 1:], [[128, 82], [140, 90], *[[np.nan] * 2] * 2])
    scored = read_cases(b"noise,bp\n50,120/80\n50,0/0\n50,120\n", dataset.schema)
    halves = [list(case.features.values())[1:] for case in scored]
    assert halves[:2] == [[120, 80], [None, None]]
    assert all(isinstance(half, str) for half in halves[2])
    assert scored.extra_columns == []


def test_other_pairs_are_not_split(files):
    assert len(files.prepare(files.table(x=["20/20", "20/40"])).dataset.schema.features) == 2
    rows = files.table(x=[f"{at % 7}/{at}" for at in range(7, 67)])
    assert "two numbers in one cell" in files.refusal(rows).message


@pytest.mark.parametrize("form", ["({})", "{}-"])
def test_negatives_as_accountants_write_them(files, form):
    excess = [round(value - 10, 1) for value in CRP]
    written = [form.format(-value) if value < 0 else value for value in excess]
    assert column(files, written) == excess
    assert values(files, written, [form.format(4.8)]) == [-4.8]
    assert "never negative" in cases(files, CRP, [form.format(4.8)]).problems[2]


def test_a_bracket_that_may_mean_something_else_is_asked_about(files):
    for cells in (["(4.8)", *CRP], ["(4.8)", "(3.1)", -2, *CRP]):
        assert "in brackets" in files.refusal(files.table(x=cells)).message
        assert column(files, cells, type="number")[0] == -4.8
    grades = files.prepare(files.table(x=["3", "4-", "4", "5-", "5"])).dataset.schema.features[1]
    assert grades.categories == ["3", "4", "4-", "5", "5-"]


def test_the_files_decimal_points_settle_its_thousands(files):
    assert column(files, ["7,800", "12,100", "950"])[:3] == [7800, 12100, 950]
    assert column(files, ["\uff11\uff0e\uff10\uff12\uff10", "1.005"])[:2] == [1.02, 1.005]
    whole = files.table(noise=[1, 2, 3], x=["7,800", "950"])
    assert files.refusal(whole).where["option"] == "decimal"


def test_na_can_be_a_category_and_a_class(files):
    rows = files.table(x=["EU", "NA", "AS"])
    assert ("read_as_missing", "x") in files.warnings(rows)
    assert column(files, ["EU", "NA", "AS"], not_missing=["NA"])[:3] == [1, 2, 0]
    assert values(files, ["EU", "NA"], ["NA", "null"], not_missing=["NA"]) == ["NA", None]
    rows = files.table(target=["NA", "AA"])
    assert "columns.target.not_missing" in files.refusal(rows).message
    dataset, _ = files.prepare(rows, columns={"target": {"not_missing": ["NA"]}})
    assert dataset.schema.classes == ["AA", "NA"]


@pytest.mark.parametrize(
    ("codes", "real"),
    [
        *(([code] * 2, GLUCOSE) for code in (999, 9999, 999.9, 777, -1, -9, -99)),
        ([998, 999], GLUCOSE),
        ([-1, -1, 888, 888], CRP),
        ([-1, -2], CRP),
        ([-999, -999], [value - 10 for value in CRP]),
        ([9], [0, 1]),
        ([77, 99], [1, 2, 3, 4, 5]),
    ],
)
def test_a_code_for_missing_is_asked_about(files, codes, real):
    cells = [*codes, *real]
    assert files.refusal(files.table(x=cells)).where["option"] == "columns.x.missing_values"
    assert np.isnan(column(files, cells, missing_values=codes)[0])
    assert column(files, cells, not_missing=codes)[0] == codes[0]


@pytest.mark.parametrize(
    "cells",
    [[-1, 0, 1], [-2, -1, 0, 1, 2], list(range(80, 100, 1)), [*range(8), 9], [-1, 1], [-2, -1, 0]],
)
def test_the_end_of_a_scale_is_no_code(files, cells):
    assert ("missing_code", "x") not in files.warnings(files.table(x=cells))


@pytest.mark.parametrize("cells", [[0, 0, *GLUCOSE], [999, *GLUCOSE], list(range(-1, 14))])
def test_a_doubtful_code_gets_a_warning(files, cells):
    assert f"is {cells[0]} in" in files.warnings(files.table(x=cells))["missing_code", "x"]


def test_a_declared_code_that_no_cell_holds(files):
    columns = {"x": {"missing_values": ["n.d.", "nd", "NA"]}}
    warnings = files.warnings(files.table(x=["n.d.", "NA", *CRP]), columns=columns)
    assert "is 'nd'," in warnings["code_not_found", "x"]


def test_a_leak_is_found_in_a_column_that_is_mostly_empty(files):
    assert ("leak", "x") in files.warnings(files.table(x=[9.5, 1.5, "", "", "", ""]))


def test_bounds_reach_the_case_as_text(files):
    written = ["> 700", "<3", "≥1 200", "≤0.5", ">=1,200.5", "\uff1c3"]
    assert values(files, GLUCOSE, written) == [">700", "<3", ">=1200", "<=0.5", ">=1200.5", "<3"]
    assert values(files, GLUCOSE, ["<0,3", ">1.200,5"]) == ["<0.3", ">1200.5"]
    assert values(files, GLUCOSE, [">700 mg"], unit="mg") == [">700"]
    assert values(files, GLUCOSE, [">700"], censored="limit") == [700]
    assert values(files, GLUCOSE, [">700"], censored="missing") == [None]
    assert values(files, ["<5", ">=5"], ["<5"]) == ["<5"]


def test_true_and_false_reach_a_column_of_0_and_1(files):
    assert [repr(value) for value in values(files, [0, 1, 1], ["TRUE", "false", 1])] == [
        *("True", "False", "1.0")
    ]

from datetime import datetime

import numpy as np
import pytest

from concilium.tables.cases import CaseEncoder
from concilium.tables.columns.dates import show_day
from concilium.tables.context import code_context
from concilium.tables.dataset import Dataset
from concilium.tables.files.case_files import read_cases

ROLES = {"site": "centre", "date": "seen", "context": ["group", "score"]}


@pytest.fixture
def visits(files):
    return files.table(
        centre=[1, 2, 3],
        seen=["2024-01-31", "2024-02-01T12:00"],
        group=["a", "b", ""],
        score=[0.5, 7, 3, 4],
    )


def test_context_is_kept_and_never_a_feature(files, visits):
    dataset, review = files.prepare(visits, **ROLES)
    schema = dataset.schema
    assert [feature.name for feature in schema.features] == ["noise"]
    assert (schema.site, schema.date) == ("centre", "seen")
    assert [feature.categories for feature in schema.context] == [
        list("123"),
        None,
        ["a", "b"],
        None,
    ]
    np.testing.assert_equal(dataset.context[1:3], [[1, 19754.5, 1, 7], [2, 19753, np.nan, 3]])
    assert show_day(schema.context[1], 19754.5) == "2024-02-01"
    assert [column.role for column in review.columns[2:]] == ["site", "date", "context", "context"]
    encoder = CaseEncoder(schema.features, schema.unused)
    assert encoder.encode({"noise": 50.0, "centre": "new", "score": "?"}).row == [50]


def test_context_follows_its_rows_and_is_stored(files, visits):
    dataset = files.prepare(visits, **ROLES).dataset
    stored = Dataset.from_bytes(dataset.take(np.array([2, 1])).to_bytes())
    np.testing.assert_equal(stored.context, dataset.context[[2, 1]])
    assert Dataset.from_bytes(dataset.to_bytes()).digest == dataset.digest
    visits[1][2] = 3
    assert files.prepare(visits, **ROLES).dataset.digest != dataset.digest


def test_another_table_keeps_its_own_sites(files, visits):
    schema = files.prepare(visits, **ROLES).dataset.schema
    other = files.prepare(files.table(ward=["x", "y"], Group=["c", "a"]), site="ward").dataset
    aligned, _ = other.aligned_to(schema)
    assert (aligned.schema.site, aligned.schema.date) == ("ward", None)
    assert aligned.column("ward")[0].categories == ["x", "y"]
    group, values = aligned.column("group")
    assert [group.categories[int(code)] for code in values[:2]] == ["c", "a"]
    assert np.isnan(aligned.column("score")[1]).all()


def test_a_case_may_come_from_a_new_site(files, visits):
    schema = files.prepare(visits, **ROLES).dataset.schema
    cases = [
        {"centre": 2, "seen": "2024-01-31", "group": " B", "score": 3},
        {"centre": "North", "seen": "soon", "group": None, "score": [1]},
        {"centre": "north"},
    ]
    grown, context = code_context(schema, cases)
    assert grown.context[0].categories == ["1", "2", "3", "North"]
    np.testing.assert_equal(context, [[1, 19753, 1, 3], *[[3, np.nan, np.nan, np.nan]] * 2])


def test_a_column_has_one_role(files, visits):
    assert "names the site" in files.refusal(visits, site="centre", ignore=["centre"]).message


def test_the_features_of_a_test_share_its_cost(files):
    rows = files.table(alt=[1, 2, 3], ast=[4, 5, 7])
    columns = {"alt": {"test": "Liver", "cost": 5}, "ast": {"test": "liver "}}
    features = files.prepare(rows, columns=columns).dataset.schema.features
    assert [(f.test, f.cost) for f in features] == [(None, None), ("Liver", 5), ("Liver", 5)]
    columns["ast"]["cost"] = 6
    assert files.refusal(rows, columns=columns).where["option"] == "columns.ast.cost"
    with pytest.raises(ValueError, match="greater than 0"):
        files.prepare(rows, columns={"alt": {"cost": 0}})


def days(files, cells, **read):
    dataset, _ = files.prepare(files.table(seen=cells), date="seen", read=read)
    return [show_day(dataset.schema.context[0], day) for day in dataset.context[: len(cells), 0]]


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d %H:%M", "%Y-%m-%dT%H:%M:%S.%f+02:00", "%Y%m%d", "%Y年%m月%d日"),
        *("%d/%m/%Y", "%m/%d/%Y %I:%M:%S %p", "%d.%m.%Y", "%d-%b-%Y", "%d%b%Y:%H:%M:%S"),
        *("%B %d, %Y", "%a, %d %b %Y %H:%M:%S GMT", "%d/%m/%y", "%m/%d/%y", "%d-%b-%y"),
    ],
)
def test_dates_as_systems_write_them(files, form):
    moments = [datetime(1998, 2, 1, 23, 30), datetime(1999, 12, 31), datetime(2000, 3, 4, 12)]  # noqa: DTZ001
    cells = [moment.strftime(form) for moment in moments]
    assert days(files, cells) == ["1998-02-01", "1999-12-31", "2000-03-04"]
    assert files.prepare(files.table(seen=cells)).review.columns[2].likely == "date"


def test_day_and_month_are_never_guessed(files):
    cells = ["01/02/2024", "03/04/2024"]
    assert files.refusal(files.table(seen=cells), date="seen").where["option"] == "date_order"
    assert days(files, cells, date_order="dmy") == ["2024-02-01", "2024-04-03"]
    assert days(files, cells, date_order="mdy") == ["2024-01-02", "2024-03-04"]
    for cells in (["13/01/2024", "01/13/2024"], ["2024-01-01", "2024-02-30"], ["2024-01-01", "?!"]):
        assert files.refusal(files.table(seen=cells), date="seen").where["row"] == 3


def test_a_date_that_lost_its_format_in_a_spreadsheet(files):
    assert days(files, [45323, 45324.5]) == days(files, ["2024-02-01", 45324])


def test_a_count_of_days_is_a_date(files):
    assert days(files, [-1, -1, 35, 36, 999, 999]) == [
        f"seen {n}" for n in (-1, -1, 35, 36, 999, 999)
    ]


def test_a_file_of_cases_carries_its_context(files, visits):
    schema = files.prepare(visits, **ROLES).dataset.schema
    [case] = read_cases(b"noise,Centre,seen\n50,East,31/01/2024\n", schema)
    assert case.features == {"noise": 50, "centre": "East", "seen": "2024-01-31"}
    cases = read_cases(b"noise,seen\n50,01/02/2024\n", schema)
    assert [case.features["seen"] for case in cases] == [None]
    assert "`date_order`" in cases.warnings[0].message


@pytest.mark.parametrize(
    ("name", "cells", "use"),
    [
        *((name, [1, 2, 3], "site") for name in ("site", "SITEID", "hospital_id", "Study centre")),
        ("origin", ["Royal Infirmary", "North Clinic"], "site"),
        ("study_day", list(range(5, 100, 7)), "date"),
        ("year_of_diagnosis", [2019, 2020, 2021], "date"),
        ("tumour_site", ["colon", "rectum"], None),
        ("time_in_hospital", [1, 2, 3], None),
        ("cigarettes_per_day", list(range(20)), None),
        ("birth_year", [1950, 1961, 1972], None),
    ],
)
def test_likely_sites_and_dates_are_pointed_out(files, name, cells, use):
    review = files.prepare(files.table(**{name: cells})).review
    assert review.columns[2].likely == use
    assert (f"likely_{use}" in {notice.code for notice in review.warnings}) == bool(use)


def test_names_are_not_kept_as_context(files):
    rows = files.table(surname=[f"N{'a' * at}" for at in range(12)])
    assert files.refusal(rows, context=["surname"]).where["option"] == "context"

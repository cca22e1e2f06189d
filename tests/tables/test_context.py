import numpy as np
import pytest

from concilium.tables.cases import CaseEncoder
from concilium.tables.columns.dates import show_day
from concilium.tables.context import code_context
from concilium.tables.dataset import Dataset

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

import numpy as np
import pytest

from concilium.errors import DamagedArtifact, InvalidInput
from concilium.tables import dataset as stored
from concilium.tables.cases import with_scales
from concilium.tables.columns.alignment import why_unusable
from concilium.tables.dataset import Dataset
from concilium.tables.registration import review_again


def test_round_trip(files):
    rows = files.table(who=["Zoë", "b", "c"], site=["north"], x=["a", "", "b"])
    dataset = files.prepare(rows, patient="who").dataset
    loaded = Dataset.from_bytes(dataset.to_bytes())
    assert (loaded.schema, loaded.digest) == (dataset.schema, dataset.digest)
    np.testing.assert_equal([loaded.X, loaded.y], [dataset.X, dataset.y])
    assert loaded.take(np.array([3, 1])).patients.tolist() == ["Zoë", "b"]


@pytest.mark.parametrize(("column", "cell"), [(0, 1.5), (1, "well"), (2, "z")])
def test_the_digest_follows_every_cell(files, column, cell):
    rows = files.table(who=["a", "b"])
    before = files.prepare(rows, patient="who").dataset.digest
    rows[1][column] = cell
    assert files.prepare(rows, patient="who").dataset.digest != before


def test_damage_and_later_formats_are_refused(files, monkeypatch):
    content = files.prepare(files.table()).dataset.to_bytes()
    with pytest.raises(DamagedArtifact, match="damaged"):
        Dataset.from_bytes(content[:-5])
    monkeypatch.setattr(stored, "FORMAT", 0)
    with pytest.raises(DamagedArtifact, match="later release"):
        Dataset.from_bytes(content)


def test_groups(files):
    rows = files.table(6, noise=[1, 2, 0, "-0", "", ""], x=[2, 1, 5, 5, 5, 5], who=[*"abaccc"])
    groups = files.prepare(rows, ignore=["who"]).dataset.groups
    assert (groups[2], groups[4], len(set(groups))) == (groups[3], groups[5], 4)
    assert files.prepare(rows, patient="who").dataset.groups.tolist() == [0, 1, 0, 2, 2, 2]


def test_rows_identical_by_chance_are_different_patients(files):
    rows = files.table(200, noise=[0, 1, 1], x=[0, 0, 1, 1, 1])
    assert len(set(files.prepare(rows).dataset.groups)) == 200
    assert list(files.warnings(rows)) == [("coarse_features", None), ("few_events", None)]
    header, *body = files.table(20, x=[at / 3 for at in range(20)])
    assert len(set(files.prepare([header, *body * 10]).dataset.groups)) == 20


def test_another_site_is_recoded_for_the_model(files):
    home = files.table(target=[*"abc"], sex=["f", "m"], stage=[1, 2, 3], dose=[0, 5], lab=[1, 2])
    columns = {"stage": {"type": "category"}, "dose": {"missing_values": [9]}}
    trained = files.prepare(home, columns=columns).dataset
    away = files.table(target=["C", "B"], Lab=[""], dose=[9, 500], stage=[3, 4], SEX=["M"])
    external = Dataset.from_bytes(files.prepare(away).dataset.to_bytes())
    aligned, notices = external.aligned_to(trained.schema)
    nan = np.nan
    np.testing.assert_equal(aligned.X[:2, 1:], [[1, 2, nan, nan], [1, nan, 500, nan]])
    assert aligned.class_counts == {"a": 0, "b": 30, "c": 30}
    assert [(notice.feature, notice.code) for notice in notices] == [
        ("stage", "unseen_category"),
        ("dose", "out_of_range"),
        ("lab", "empty"),
    ]


def test_overlap_shows_in_row_keys(files):
    header, *rows = files.table(x=[*"abc"])
    trained = files.prepare([header, *rows[:40]]).dataset
    external = files.prepare([header, *(row for row in rows[30:] if row[2] != "a")]).dataset
    assert np.isin(external.aligned_to(trained.schema)[0].row_keys, trained.row_keys).sum() == 6


@pytest.mark.parametrize(
    ("columns", "unit", "told"),
    [
        ({}, None, "lacks"),
        ({"x": ["low", "high"]}, None, "categories"),
        ({"x": [1, 2]}, "mg", "mg in the dataset"),
        ({"x": [1, 2], "target": ["ill", "dead"]}, None, "'dead'"),
    ],
)
def test_a_dataset_that_does_not_fit_the_model(files, columns, unit, told):
    schema = files.prepare(files.table(x=[1, 2]), columns={"x": {"unit": "g"}}).dataset.schema
    external, _ = files.prepare(
        files.table(**columns), columns={"x": {"unit": unit}} if unit else {}
    )
    with pytest.raises(InvalidInput, match=told):
        external.aligned_to(schema)


def test_true_and_false_at_another_site_are_1_and_0(files):
    home = files.prepare(files.table(x=[0, 1, 1])).dataset
    schema = home.schema.model_copy(update={"features": with_scales(home.schema.features, home.X)})
    away = files.prepare(files.table(x=["TRUE", "", "FALSE"])).dataset
    np.testing.assert_equal(away.aligned_to(schema)[0].X[:3, 1], [1, np.nan, 0])


def test_schemas_alone_say_why_a_dataset_cannot_serve_a_model(files):
    def schema(**columns):
        return files.prepare(files.table(**columns)).dataset.schema

    model = schema(x=[1, 2, 3])
    assert why_unusable(schema(X=[7]), model) is None
    assert "lacks the model's features 'x'" in why_unusable(schema(), model)
    assert "categories in the dataset" in why_unusable(schema(x=["a", "b"]), model)
    assert "classes 'new'" in why_unusable(schema(x=[1, 2], target=["ill", "new"]), model)


def test_a_review_follows_the_rows(files):
    dataset, review = files.prepare(files.table(x=[0, 1] * 10 + ["", 0, 1, 0], blank=[""]))
    fresh = review_again(dataset.take(np.arange(20)), review)
    assert (review.columns[2].missing, fresh.columns[2].missing) == (2, 0)
    assert {"leak", "empty"} == {w.code for w in fresh.warnings if w.feature}
    assert "leak" not in {notice.code for notice in review.warnings}

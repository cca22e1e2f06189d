import pytest


def test_labels_are_text(files):
    dataset, _ = files.prepare(files.table(target=[10, 2, "2.0"]))
    assert dataset.class_counts == {"2": 40, "10": 20}


def test_rename_merge_exclude_and_normal(files):
    rows = files.table(target=["donor", "fibrosis", "cirrhosis", "suspect"], x=[1, 2, 3, "odd"])
    labels = {
        "rename": {"Fibrosis": "ill", "cirrhosis": "ill", "donor": "well"},
        "exclude": ["suspect"],
        "normal": ["well"],
    }
    dataset, review = files.prepare(rows, labels=labels)
    assert dataset.class_counts == {"ill": 30, "well": 15}
    assert dataset.schema.normal == ["well"]
    assert dataset.X[:4, 1].tolist() == [1, 2, 3, 1]
    assert "15 rows" in review.warnings[0].message


@pytest.mark.parametrize(
    "labels",
    [{"rename": {"il": "x"}}, {"exclude": ["il"]}, {"normal": ["il"]}, {"normal": ["ill", "well"]}],
)
def test_a_mistake_in_labels_is_refused(files, labels):
    assert files.refusal(files.table(), labels=labels).where["option"] == f"labels.{min(labels)}"


def test_unlabelled_rows_go_only_when_asked(files):
    rows = files.table(target=["ill", "well", "", "NA"])
    assert files.refusal(rows).where == {"row": 4, "column": "target", "option": "labels.exclude"}
    assert len(files.prepare(rows, labels={"exclude": [""]}).dataset.y) == 30
    assert files.prepare(rows, labels={"rename": {"": "well"}}).dataset.class_counts["well"] == 45


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"target": ["ill", "ILL"]}, "one class"),
        ({"target": [""]}, "empty in every row"),
        ({"target": list(range(60))}, "a measurement"),
        ({"rows": 0}, "no rows"),
        ({"noise": [1]}, "no usable feature"),
    ],
)
def test_a_table_that_cannot_be_learned(files, columns, cause):
    assert cause in files.refusal(files.table(**columns)).message


@pytest.mark.parametrize("content", [b"", b"\n\n", b"\xef\xbb\xbf"])
def test_an_empty_file(files, content):
    assert "empty" in files.refusal(content).message


def test_a_class_of_one_row_registers_with_a_warning(files):
    warnings = files.warnings([*files.table(), [1.5, "rare"]])
    assert "'rare' (1 row)" in warnings["rare_class", None]

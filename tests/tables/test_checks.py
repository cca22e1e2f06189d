import numpy as np
import pytest
from sklearn.metrics import roc_auc_score


def draws(seed, rows=200):
    return np.random.default_rng(seed).normal(100, 15, rows).round().tolist()


def test_a_sound_table_gets_no_warning(files):
    counts = np.random.default_rng(0).poisson(6, 400).tolist()
    sparse = [value if at % 5 else "" for at, value in enumerate(draws(2))]
    rows = files.table(400, glucose=draws(1), nodes=counts, sparse=sparse, sex=["f", "f", "m"])
    assert files.warnings(rows) == {}


def test_duplicates_and_conflicts_are_counted(files):
    rows = files.table()
    warnings = files.warnings([*rows, rows[1], rows[1], [rows[2][0], "ill"]])
    assert warnings["duplicate_rows", None].startswith("2 duplicate rows")
    assert warnings["conflicting_labels", None].startswith("2 rows")


def test_missingness_that_goes_with_the_label(files):
    rows = files.table(200, alp=["" if at % 4 == 0 else v for at, v in enumerate(draws(1))])
    assert "50% of the 'ill' rows and 0%" in files.warnings(rows)["missing_with_label", "alp"]


def test_few_events(files):
    rows = files.table(**{f"x{seed}": draws(seed) for seed in range(4)})
    assert ("few_events", None) in files.warnings(rows)


def test_auroc_alone_agrees_with_scikit_learn(files):
    values = np.array(draws(1)) - 10 * (np.arange(200) % 2)
    dataset, review = files.prepare(files.table(200, x=values.tolist()))
    assert review.columns[2].auroc == pytest.approx(roc_auc_score(dataset.y, -values), abs=1e-4)


@pytest.mark.parametrize("leak", [["a", "b"], [1, 2, 3, 4], [0.5, 9.5]])
def test_a_leak_is_found_whatever_its_coding(files, leak):
    assert ("leak", "x") in files.warnings(files.table(200, x=leak))


def test_a_column_far_ahead_of_the_rest_stands_out(files):
    test = [at % 2 if at % 9 else 1 - at % 2 for at in range(200)]
    assert ("possible_leak", "x") in files.warnings(files.table(200, x=test, other=draws(1)))


def test_many_categories_do_not_pass_for_a_leak(files):
    wards = [f"ward {at}" for at in np.random.default_rng(0).integers(120, size=200)]
    _, review = files.prepare(files.table(200, ward=wards))
    assert review.columns[2].auroc < 0.6
    assert {"many_categories", "leak"} & {w.code for w in review.warnings} == {"many_categories"}


def test_numbers_named_like_codes(files):
    assert ("numeric_codes", "source_id") in files.warnings(files.table(source_id=[1, 4, 7]))


def test_many_warnings_of_one_kind_are_shortened_and_lose_no_name(files):
    warnings = files.warnings(files.table(**{f"x{at}": [0] for at in range(30)}))
    assert [code for code, _ in warnings].count("constant") == 6
    assert all(f"'x{at}'" in " ".join(warnings.values()) for at in range(30))

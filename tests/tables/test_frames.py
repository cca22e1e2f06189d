"""A data frame gives the same dataset, and the same cases, as its file."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

from concilium.errors import InvalidInput
from concilium.tables.checks.review import DataWarning
from concilium.tables.files.case_files import code_frame
from concilium.tables.registration import load_dataset


def read(content):
    return pd.read_csv(io.BytesIO(content), keep_default_na=False, na_values=[""])


FRAMES = {
    "pandas": read,
    "nullable": lambda content: read(content).convert_dtypes(),
    "objects": lambda content: read(content).astype(object),
    "narrow": lambda content: read(content).astype({"gravity": "float32", "symptom": "category"}),
    "shuffled index": lambda content: read(content).set_axis(range(400, 0, -10)),
    "polars": pl.read_csv,
    "polars with NaN": lambda content: pl.read_csv(content).with_columns(
        pl.col("excess").fill_null(np.nan)
    ),
    "polars text": lambda content: pl.read_csv(content, infer_schema=False),
}


def rows_of(frame, schema):
    return code_frame(frame, schema).X


@pytest.mark.parametrize("kind", FRAMES)
def test_a_frame_reads_as_its_file(files, clinic, kind):
    clean, frame = files.prepare(clinic).dataset, FRAMES[kind](files.csv(clinic))
    assert load_dataset(frame).digest == clean.digest
    np.testing.assert_equal(rows_of(frame[list(frame.columns)[::-1]], clean.schema), clean.X)
    assert rows_of(frame[:0], clean.schema).shape == (0, 5)


def test_the_reviews_warnings_are_raised_at_the_callers_line(files):
    with pytest.warns(DataWarning) as raised:
        load_dataset(read(files.csv(files.table(x=[1, 2]))))
    assert "'x' all but gives the label away" in str(raised[0].message)
    assert raised[0].filename == __file__


def test_a_frame_says_more_than_a_file(files):
    frame = read(files.csv(files.table(mrn=list(range(20)), stage=[1, 2, 3])))
    frame = frame.astype({"stage": "category"}).set_index("mrn")
    frame[7] = frame["noise"] > 50
    frame["seen"] = pd.date_range("2024-02-01", periods=60, tz="Europe/Paris")
    dataset = load_dataset(frame, date="seen")
    assert [feature.categories for feature in dataset.schema.features[1:]] == [
        ["1", "2", "3"],
        ["False", "True"],
    ]
    assert (dataset.schema.patient, dataset.context[0, 0]) == ("mrn", 19754)
    np.testing.assert_equal(rows_of(frame, dataset.schema), dataset.X)


def test_a_frame_of_cases_is_checked_as_a_file_is(files, clinic):
    schema, frame = files.prepare(clinic).dataset.schema, read(files.csv(clinic))
    with pytest.raises(InvalidInput, match="no column for 'gravity'"):
        rows_of(frame.drop(columns="gravity"), schema)
    frame.loc[[1, 4], "symptom"], frame.loc[2, "excess"], frame.loc[5] = "itch", np.inf, np.nan
    with pytest.raises(InvalidInput) as raised:
        rows_of(frame, schema)
    assert [fault.where["row"] for fault in raised.value.faults] == [3, 2, 6]
    assert "Row 2 (also row 5): 'symptom' accepts" in raised.value.message


def test_a_frame_holds_bounds_codes_and_slips_as_a_case_does(files):
    rows = files.table(alt=list(range(20, 50)), glucose=[5, 6, 7.5])
    schema = files.prepare(rows, columns={"glucose": {"missing_values": [6]}}).dataset.schema
    frame = pd.DataFrame({"noise": [50, 5000], "alt": [">700", 30], "glucose": [6, 5]})
    X, bounds, notices = code_frame(frame, schema)
    np.testing.assert_equal(X, [[50, 700, np.nan], [5000, 30, 5]])
    np.testing.assert_equal(bounds[:, 1], [[700, np.nan], [np.nan, np.nan]])
    assert ("noise", "out_of_range") in {(notice.feature, notice.code) for notice in notices}

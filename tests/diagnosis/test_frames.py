"""The library as a user of scikit-learn calls it."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import concilium


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    marker = rng.normal(5, 1, 200).round(2)
    return pd.DataFrame(
        {
            "marker": marker,
            "pulse": rng.normal(140, 20, 200).round(),
            "smoker": rng.integers(2, size=200),
            "sex": rng.choice(["female", "male"], 200),
            "dx": np.where(marker + rng.normal(0, 0.5, 200) > 5, "ill", "well"),
        }
    )


@pytest.fixture(scope="module")
def fitted(frame):
    recipe = concilium.Recipe(method="bagging", params={"n_members": 5})
    return concilium.fit_model(concilium.load_dataset(frame, target="dx"), recipe)


def test_columns_are_matched_by_name_in_either_library(fitted, frame):
    expected = fitted.predict_proba(concilium.load_dataset(frame, target="dx").X)
    for given in (frame, frame[frame.columns[::-1]], pl.DataFrame(frame.to_dict("list"))):
        assert np.array_equal(fitted.predict_proba(given), expected)
    assert list(fitted.classes_) == ["ill", "well"]
    assert (fitted.predict(frame) == frame["dx"]).mean() > 0.8
    assert fitted.predict_proba(frame[:0]).shape == (0, 2)
    assert repr(fitted) == "<Model bagging of 5 members: 'dx' in 'ill', 'well', from 4 features>"


def test_nan_and_bounds_mean_what_they_do_in_a_case(fitted, frame):
    rows = frame[:2].astype({"marker": object}).assign(marker=[np.nan, ">6"])
    cases = [
        row | {"marker": value}
        for row, value in zip(rows.drop(columns="dx").to_dict("records"), [None, ">6"], strict=True)
    ]
    expected = fitted.predict_proba(list(map(fitted.encoder.encode, cases)))
    assert np.array_equal(fitted.predict_proba(rows), expected)


def test_a_frame_is_checked_as_a_file_is(fitted, frame):
    with pytest.raises(concilium.InvalidInput, match="'marker'"):
        fitted.predict(frame.drop(columns="marker"))
    with pytest.raises(concilium.InvalidInput, match="'sex' accepts"):
        fitted.predict(frame.assign(sex="unknown person"))
    with pytest.warns(concilium.DataWarning, match="'pulse' is far outside"):
        fitted.predict(frame.assign(pulse=15))


def test_a_slip_is_named_on_the_features_own_scale(fitted):
    def named(**values):
        case = {"marker": 5, "pulse": 150, "smoker": 0, "sex": "male"} | values
        return [notice.feature for notice in fitted.encoder.encode(case).notices]

    assert named() == named(pulse=199) == []
    assert named(pulse=15) == named(pulse=50) == named(pulse=1500) == ["pulse"]
    assert named(marker=0.5) == named(marker=15) == ["marker"]


def test_a_column_of_0_and_1_takes_nothing_else(fitted):
    def coded(smoker):
        case = {"marker": 5, "pulse": 150, "smoker": smoker, "sex": "male"}
        return fitted.encoder.encode(case).row[2]

    assert [coded(value) for value in (True, False, 1, 0.0, np.True_)] == [1, 0, 1, 0, 1]
    for wrong in (0.5, 2, "1", ">0"):
        with pytest.raises(concilium.InvalidInput, match="'smoker' accepts 0 or 1"):
            coded(wrong)

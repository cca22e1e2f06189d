import numpy as np
import pytest

from concilium.diagnosis.fitting.calibrating import fit_calibration


def _calibrate(table, shares, y, **more):
    votes = np.c_[1 - shares, shares]
    dataset = table(np.arange(len(y), dtype=float)[:, None], y, **more)
    return fit_calibration(votes, dataset).apply(votes)[:, 1]


@pytest.mark.parametrize(
    "distort",
    [lambda p: p, lambda p: 0.45 + 0.1 * p, lambda p: p**3 / (p**3 + (1 - p) ** 3)],
    ids=["sound", "timid", "overconfident"],
)
def test_distorted_votes_are_mapped_back(table, distort):
    rng = np.random.default_rng(0)
    truth = rng.beta(2, 4, 5000)
    found = _calibrate(table, distort(truth), rng.random(5000) < truth)
    assert np.abs(found - truth).mean() < 0.02


def test_hard_votes_become_the_rate_at_which_they_are_right(table):
    votes = np.repeat([0.0, 1.0], 500)
    y = np.r_[np.arange(500) < 50, np.arange(500) < 350]
    assert _calibrate(table, votes, y)[[0, -1]] == pytest.approx([0.1, 0.7], abs=0.02)


def test_useless_votes_give_the_class_shares(table):
    rng = np.random.default_rng(0)
    found = _calibrate(table, rng.random(1000), rng.random(1000) < 0.2)
    assert np.abs(found - 0.2).max() < 0.08


def test_a_perfect_record_on_few_patients_is_not_certainty(table):
    y = np.arange(12) % 2
    few = _calibrate(table, y.astype(float), y)
    assert 0.75 < few.max() < 0.95
    patients = np.repeat(np.arange(12), 50).astype(str)
    repeated = _calibrate(
        table, np.repeat(y, 50).astype(float), np.repeat(y, 50), patients=patients
    )
    assert repeated.max() == pytest.approx(few.max(), abs=1e-3)

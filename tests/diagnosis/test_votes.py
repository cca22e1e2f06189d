import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from concilium.diagnosis.scoring.votes import MemberWriter, pack_votes
from concilium.errors import DamagedArtifact

names = st.lists(st.text(max_size=40), min_size=1, max_size=6, unique=True)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(ids=names, classes=names, weighted=st.booleans(), seed=st.integers(0, 99))
def test_rendered_votes_are_the_members_outputs(ids, classes, weighted, seed):
    rng = np.random.default_rng(seed)
    members = rng.dirichlet(np.full(len(classes), 0.1), size=(2, len(ids)))
    weights = rng.dirichlet(np.ones(len(ids)), size=2) if weighted else None
    stored, tallies = pack_votes(members, weights)
    shown = json.loads(MemberWriter(ids, classes).render(stored[1]))

    assert [member["id"] for member in shown] == ids
    votes = [member["vote"] for member in shown]
    assert votes == [classes[k] for k in members[1].argmax(axis=1)]
    assert tallies[1] == [votes.count(label) for label in classes]
    for at, member in enumerate(shown):
        expected = dict(zip(classes, members[1, at], strict=True))
        assert member["probabilities"] == pytest.approx(expected, abs=1e-9)
        assert member["weight"] == (pytest.approx(weights[1, at], abs=1e-9) if weighted else None)


def test_the_stored_form_is_fixed():
    stored = bytes.fromhex("01000000 80b2e60e 8017b42c 00ca9a3b")
    assert pack_votes(np.array([[[0.25, 0.75]]]), np.ones((1, 1))).stored == [stored]
    assert MemberWriter(["m"], ["a", "b"]).render(stored) == (
        b'[{"id":"m","vote":"b","weight":1.0,"probabilities":{"a":0.25,"b":0.75}}]'
    )


def test_a_hundred_two_class_members_take_under_2_kb():
    assert len(pack_votes(np.full((1, 100, 2), 0.5), np.full((1, 100), 0.01)).stored[0]) < 2000


@pytest.mark.parametrize("stored", [b"", b"\x01" * 15, b"\x02" + bytes(15)])
def test_votes_of_another_shape_or_format_are_refused(stored):
    with pytest.raises(DamagedArtifact):
        MemberWriter(["m"], ["a", "b"]).render(stored)


def test_the_longest_numbers_fit_the_buffer():
    writer = MemberWriter(["m", "n"], ["a" * 99, "b"])
    rendered = writer.render(b"\x01\0\0\0" + b"\xff" * 24)
    assert json.loads(rendered)[1]["weight"] == 4.294967295

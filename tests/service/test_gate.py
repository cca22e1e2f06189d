import numpy as np
import pytest

from tests.support.clinic import ok, table

pytestmark = pytest.mark.parametrize("backend", ["sqlite"])


def more(rows):
    return table() + b"\n" + table(rows, seed=1).partition(b"\n")[2]


def mislabelled(content):
    """Two classes swapped: as learnable as the truth, and wrong."""
    swapped = content.replace(b"healthy", b"?").replace(b"cirrhosis", b"healthy")
    return swapped.replace(b"?", b"cirrhosis")


def retrain(clinic, content, **form):
    ok(clinic.register(content, **form))
    job = clinic.finish(
        ok(clinic.http.post("/v1/admin/models/liver/retrain", json={"promote": True}))
    )
    assert job["status"] == "succeeded", job["error"]
    return job, ok(clinic.http.get(f"/v1/models/liver/versions/{job['version']}"))


def test_more_good_data_is_promoted(served):
    job, version = retrain(served, more(180))

    assert version["served"], job["note"]
    assert [panel["rows"] for panel in version["gate"]["panels"]] == [90, 180]


def test_the_served_version_is_judged_out_of_fold_on_its_own_rows(served):
    _, version = retrain(served, table())

    [panel] = version["gate"]["panels"]
    reported = ok(served.http.get("/v1/models/liver/versions/1"))["metrics"]["log_loss"]["value"]
    assert panel["served"]["value"] == pytest.approx(reported)
    assert panel["difference"]["value"] == 0


@pytest.mark.parametrize("content", [table(), table(200, seed=1)], ids=["same rows", "new rows"])
def test_corrupted_labels_are_not_promoted(served, content):
    job, version = retrain(served, mislabelled(content))

    assert not version["served"]
    assert job["note"].startswith("Not promoted. Worse on the 90 earlier rows")
    assert ok(served.http.get("/v1/admin/actions"))[0]["action"] == "model.hold_back"


def test_a_version_that_would_break_callers_is_not_promoted(served):
    job, version = retrain(served, more(90).replace(b"female", b"f").replace(b"marker", b"alt"))

    assert not version["served"]
    for change in ("add 'alt'", "hold 'marker'", "no longer accept 'female'"):
        assert change in job["note"]


def test_noise_does_not_replace_a_version_that_was_itself_no_better(clinic):
    header, *lines = table().splitlines()
    labels = np.random.default_rng(0).permutation([line.rpartition(b",")[2] for line in lines])
    rows = [
        line.rpartition(b",")[0] + b"," + label for line, label in zip(lines, labels, strict=True)
    ]
    noise = b"\n".join([header, *rows])
    ok(clinic.register(noise))
    clinic.train()
    ok(clinic.promote(1))

    job, version = retrain(clinic, noise)

    assert not version["served"]
    assert "better than chance" in job["note"]

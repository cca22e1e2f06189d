import pytest

from concilium.evaluation.monitoring.gate import Gate, PairedLoss
from concilium.evaluation.results import Estimate
from concilium.services.jobs import stored_version
from tests.support.clinic import noise, ok, table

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


def test_the_served_version_is_judged_out_of_fold_on_its_own_rows(served, monkeypatch):
    monkeypatch.delattr(stored_version, "cross_validate")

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
    ok(clinic.register(noise()))
    clinic.train()
    ok(clinic.promote(1))

    job, version = retrain(clinic, noise())

    assert not version["served"]
    assert "better than chance" in job["note"]


def with_patients(content, first):
    header, *lines = content.splitlines()
    named = (b"p%d,%s" % (first + row, line) for row, line in enumerate(lines))
    return b"\n".join([b"person," + header, *named])


def test_later_visits_of_the_served_versions_patients_do_not_judge_it(clinic):
    earlier = with_patients(table(), 0)
    ok(clinic.register(earlier, patient="person"))
    clinic.train(promote=True)
    later = with_patients(table(60, seed=1), 70).partition(b"\n")[2]

    _, version = retrain(clinic, earlier + b"\n" + later, patient="person")

    assert [panel["rows"] for panel in version["gate"]["panels"]] == [90, 40]


def test_a_small_certain_rise_is_not_called_no_worse(backend):
    loss = Estimate(value=0.5, low=0.4, high=0.6)
    rise = Estimate(value=0.004, low=0.001, high=0.007)
    panel = PairedLoss(name="new rows", rows=900, served=loss, candidate=loss, difference=rise)

    gate = Gate.judge(1, [panel], {}, [])

    assert gate.passed
    assert gate.reasons[0].startswith("Worse, but perhaps by less than the tolerance of 0.005")


def test_a_model_of_few_features_is_judged_on_all_new_rows(clinic):
    """Its one feature has equal values in many rows, which are no less new for that."""
    clinic.register()
    clinic.train(features=["marker"], promote=True)

    job, version = retrain(clinic, more(180))

    assert [panel["rows"] for panel in version["gate"]["panels"]] == [90, 180], job["note"]

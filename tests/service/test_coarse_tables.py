"""With a few yes-or-no features, equal rows are different patients."""

import numpy as np
import pytest

from tests.support.clinic import ok

pytestmark = pytest.mark.parametrize("backend", ["sqlite"])
MODEL = "/v1/admin/models/liver"


def score_sheet(rows, seed):
    random = np.random.default_rng(seed)
    signs = random.random((rows, 3)) < 0.4
    ill = random.random(rows) < 0.1 + 0.25 * signs.sum(axis=1)
    cells = np.where(np.column_stack([signs, ill]), "yes", "no")
    return "\n".join(["fever,cough,pain,diagnosis", *map(",".join, cells)]).encode()


@pytest.fixture
def served(clinic):
    ok(clinic.register(score_sheet(300, seed=0)))
    clinic.train(promote=True)
    return clinic


def validate(clinic, content):
    ok(clinic.register(content, name="other"))
    job = ok(clinic.http.post(f"{MODEL}/versions/1/validate", json={"dataset": "other"}))
    return clinic.finish(job), clinic.http.get(f"/v1/admin/validations/{job['id']}").json()


def test_another_sites_rows_are_kept_and_the_training_table_is_not(served):
    fresh = score_sheet(200, seed=1)
    grown = score_sheet(300, seed=0) + b"\n" + fresh.partition(b"\n")[2]

    designs = [validate(served, content)[1]["design"] for content in (fresh, grown)]

    assert [(each["rows"], each["overlap"]) for each in designs] == [(200, 0), (200, 300)]
    assert "training set" in validate(served, score_sheet(300, seed=0))[0]["error"]


def test_confirmed_cases_count_until_a_version_has_trained_on_them(served):
    for case in range(20):
        answer = "yes" if case % 2 else "no"
        named = {"case_id": case, "patient_id": f"p{case}" if case < 10 else None}
        ok(served.predict(dict.fromkeys(["fever", "cough", "pain"], answer), **named))
        outcome = {"case_id": str(case), "diagnosis": answer}
        ok(served.http.post("/v1/models/liver/outcomes", json=outcome))
    assert ok(served.http.get(f"{MODEL}/monitoring"))["confirmed_in_training"] == 0

    assert ok(served.http.post(f"{MODEL}/outcomes/dataset"))["rows"] == 320

    job = served.finish(ok(served.http.post(f"{MODEL}/retrain", json={"promote": True})))
    gate = ok(served.http.get(f"/v1/models/liver/versions/{job['version']}"))["gate"]
    assert [panel["rows"] for panel in gate["panels"]] == [300, 20]
    served.promote(1)
    ok(served.http.post(f"{MODEL}/versions/2/shadow"))
    assert ok(served.http.get(f"{MODEL}/monitoring"))["shadow"]["comparison"] is None

import json
import re

import pytest

from concilium.console.answers import picture
from concilium.diagnosis.methods import METHODS
from concilium.services.jobs.submission import JobSearch
from concilium.services.records.audit import PredictionSearch
from tests.support.clinic import CASE, bearer, ok

DATASET = "/datasets/liver/versions/1"
TYPED = {"value.0": "61", "value.1": "female", "value.2": "2,5", "value.3": ""}


def copy_version(clinic, model):
    """Quicker than training another."""
    file = clinic.http.get("/v1/admin/models/liver/versions/1/export").content
    ok(clinic.http.post(f"/v1/admin/models/{model}/import/file", files={"file": file}))


def test_the_training_form_gives_the_recipe(clinic, admin, finish, services):
    clinic.register()
    form = admin.open(f"{DATASET}/train")
    assert set(form.choices["method"]) == set(METHODS)
    typed = {"method": "bagging", "bagging.n_members": "5", "bagging.sample_size": "0,5"}
    typed |= {"adaboost.n_members": "7", "aim": "sensitivity", "positive": "cirrhosis"}

    as_share = admin.submit(form, typed | {"rate": "0.95"})
    too_many = admin.submit(as_share, {"rate": "95", "bagging.n_members": "5000"})
    done = finish(admin.submit(too_many, {"bagging.n_members": "5", "subgroups": "marker"}))

    assert (as_share.invalid, too_many.invalid) == (["rate"], ["bagging.n_members"])
    assert "/console/models/liver/versions/1" in done.links
    version = services.versions.get("liver", 1)
    point = version.recipe["operating_point"]
    assert version.recipe["params"] == {"n_members": 5, "sample_size": 0.5}
    assert (point["sensitivity"], point["positive"]) == (0.95, ["cirrhosis"])
    assert (version.recipe["subgroups"], version.served) == (["marker"], False)


def test_a_comparison_needs_a_second_method(clinic, admin, services):
    clinic.register()

    alone = admin.submit(admin.open(f"{DATASET}/compare"), {"methods": "auto"})
    asked = admin.submit(alone, {"methods": ["auto", "bagging"]})

    [job] = services.jobs.search(JobSearch())
    assert (alone.status, job.kind, asked.path) == (422, "compare", f"/jobs/{job.id}")


def test_a_job_shows_its_progress_and_can_be_cancelled(clinic, admin, services):
    clinic.register()
    page = admin.submit(admin.open(f"{DATASET}/train"))
    [job] = services.jobs.search(JobSearch())
    services.attempts.start(job.id)
    services.attempts.advance(job.id, 0.4, "fitting")

    progress = ok(admin.http.get(f"/console{page.path}/progress"))
    admin.submit(page, action=f"{page.path}/cancel")

    assert progress == {"status": "running", "progress": 0.4, "stage": "fitting"}
    assert services.jobs.get(job.id).status == "cancelled"


def test_promotion_rollback_and_the_card(served, admin, services):
    copy_version(served, "liver")
    promoted = admin.submit(admin.open("/models/liver"), action="/models/liver/promote")
    assert services.versions.describe("liver").version == 2
    back = admin.submit(promoted, action="/models/liver/rollback")
    assert services.versions.describe("liver").version == 1
    assert admin.submit(back, action="/models/liver/rollback").status == 409

    typed = {"intended_use": "Triage\r\nonly", "limits": "x" * 5001}
    refused = admin.submit(admin.open("/models/liver/card"), typed)
    admin.submit(refused, {"limits": ""})
    document = admin.open("/models/liver/versions/1/download").response

    assert refused.invalid == ["limits"]
    assert "Triage\nonly" in document.text
    assert document.headers["content-disposition"] == 'attachment; filename="liver-v1-report.html"'


def test_a_typed_case_is_answered_and_audited_like_a_sent_one(served, new_browser, services):
    copy_version(served, "kidney")
    key = served.new_key(models=["liver"])
    ward = new_browser(key["key"])
    assert "kidney" not in ward.open("/").text
    form = ward.open("/models/liver/case")

    doubtful = ward.submit(form, TYPED | {"value.2": "2,500", "patient_id": "P-1"})
    assert (doubtful.invalid, ward.submit(form).status) == (["value.2"], 422)
    page = ward.submit(doubtful, {"value.2": "2,5"})

    [summary] = services.audit.search(PredictionSearch())
    record = services.audit.get(summary.id)
    sent = ok(served.predict(CASE | {"albumin": None}))
    assert (record.features, record.patient_id) == (CASE | {"albumin": None}, "P-1")
    assert record.caller == f"ward ({key['id']})"
    assert record.answer["probabilities"] == sent["probabilities"]
    assert f"{sent['probabilities'][sent['prediction']]:.1%}" in page.text
    for each in (page, ward.open("/models/liver"), ward.open("/models/liver/versions/1")):
        links = {link for link in each.links if link.startswith("/")}
        assert all(ward.http.get(link).is_success for link in links)
        assert set(each.forms) <= {"/sign-out", page.path}


def test_the_pictures_agree_with_the_answer(served):
    features = CASE | {"marker": 500.0}
    answer = ok(served.predict(features, explain=True))

    shown = picture(answer, features, [])

    assert shown.steps[0].start == answer["explanation"]["baseline"]["probability"]
    assert shown.steps[-1].end == pytest.approx(shown.ranked[0][1])
    assert (shown.checks["Value ranges"], shown.checks["Important values"]) == (True, False)
    assert shown.values["marker"].warnings == ["out_of_range"]


def test_the_audit_trail_is_searched_and_paged_without_ids_in_addresses(served, admin):
    cases = [{"features": CASE, "patient_id": "P-7" if at else "P-8"} for at in range(53)]
    ok(served.http.post("/v1/models/liver/predict/batch", json={"cases": cases}))
    served.http.delete("/v1/admin/models/liver")

    def records(page):
        return [link.removeprefix("/console") for link in page.links if "/audit/" in link]

    first = admin.submit(admin.open("/audit"), {"patient_id": "P-7", "since": "2020-01-01"})
    older = admin.press_last(first, "/audit")

    assert (len(records(first)), len(records(older))) == (50, 2)
    assert not any("P-7" in address for address in [*first.links, *first.forms])
    assert records(admin.submit(admin.open("/audit"), {"until": "2020-01-01"})) == []
    assert "female" in admin.open(records(older)[0]).text
    exported = admin.submit(older, {"format": "jsonl"}, "/audit/export").response
    assert [json.loads(line)["patient_id"] for line in exported.iter_lines()] == ["P-7"] * 52
    assert ok(served.http.get("/v1/admin/actions"))[0]["action"] == "audit.export"
    [job] = ok(served.http.get("/v1/admin/jobs"))
    assert "was deleted" in admin.open(f"/jobs/{job['id']}").text


def test_a_key_is_shown_once_and_can_be_revoked(clinic, admin, services):
    made = admin.submit(admin.open("/keys"), {"name": "ward 3", "models": "liver"})
    [secret] = re.findall(r"cnc_\w+", made.text)
    key = services.keys.authenticate(secret)
    assert (key.name, key.role, key.models) == ("ward 3", "predict", ["liver"])

    after = admin.submit(made, action=f"/keys/{key.id}/revoke")

    assert secret not in after.text
    assert clinic.http.get("/v1/models", headers=bearer(secret)).status_code == 401
    assert "key.revoke" in admin.open("/actions").text

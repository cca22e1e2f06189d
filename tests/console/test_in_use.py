"""After the answer: outcomes, files, monitoring, retraining, approval and moving versions."""

import base64
import csv
import io

from tests.support.clinic import CASE, ok, table

MODEL = "/models/liver"


def _record(clinic, record_id):
    return ok(clinic.http.get(f"/v1/admin/predictions/{record_id}"))


def test_an_outcome_is_confirmed_corrected_and_withdrawn(served, admin):
    answer = ok(served.predict())
    record = admin.open(f"/audit/{answer['id']}")
    action = f"{record.path}/outcome"

    unknown = admin.submit(record, {"diagnosis": "gout"}, action)
    confirmed = admin.submit(record, {"diagnosis": answer["prediction"]}, action)
    watched = admin.open(f"{MODEL}/monitoring")
    corrected = admin.submit(confirmed, {"diagnosis": "healthy"}, action)
    stale = admin.submit(confirmed, {"diagnosis": "cirrhosis"}, action)
    withdrawn = admin.press_last(corrected, action)

    assert (unknown.status, unknown.invalid) == (422, ["diagnosis"])
    assert stale.status == 409
    assert "Confirmed as predicted" in confirmed.text
    assert "On 1 confirmed case," in watched.text
    assert "Differs from the prediction" in corrected.text
    assert "Not confirmed" in withdrawn.text
    history = [outcome["diagnosis"] for outcome in _record(served, answer["id"])["outcomes"]]
    assert history == [answer["prediction"], "healthy", None]


def test_monitoring_shows_what_the_api_gives_and_confirmed_cases_retrain(served, admin, finish):
    assert "No answers in this period" in admin.open(f"{MODEL}/monitoring").text
    assert admin.open(f"{MODEL}/monitoring?days=0").status == 422
    cases = [
        {"features": CASE | {"marker": 1 + 1.5 * (at % 3), "age": 20 + at}, "case_id": str(at)}
        for at in range(60)
    ]
    ok(served.http.post(f"/v1{MODEL}/predict/batch", json={"cases": cases}))
    truths = [f"{at},{('healthy', 'hepatitis', 'cirrhosis')[at % 3]}" for at in range(45)]
    file = "\n".join(["case_id,diagnosis", *truths])
    ok(served.http.post(f"/v1{MODEL}/outcomes/file", files={"file": file}))

    before, add = admin.open(f"{MODEL}/retrain"), f"{MODEL}/confirmed-cases"
    [caller] = [found["value"] for _, found in before.elements if found.get("name") == "without"]
    assert "New confirmations45" in before.text
    assert "New confirmations0" in admin.submit(before, {"without": caller}, add).text
    form = admin.submit(before, action=add)
    again = admin.submit(before, action=add)
    assert admin.submit(before).status == 409
    job = finish(admin.submit(form))
    ok(served.predict(case_id="late"))
    ok(served.http.post(f"/v1{MODEL}/outcomes", json={"case_id": "late", "diagnosis": "healthy"}))
    page = admin.submit(admin.open(f"{MODEL}/monitoring"), {"shadow": "2"}, f"{MODEL}/shadow")

    assert ("(135 rows)" in form.text, again.status) == (True, 409)
    assert ("Against version 1" in job.text, "Not served" in job.text) == (True, True)
    state = ok(served.http.get(f"/v1/admin{MODEL}/monitoring"))
    area, shares = state["performance"]["metrics"]["auroc"], state["classes"]
    expected = [
        state["alarms"][0],
        f"Needing review{state['review_rate']:.1%}",
        f"{area['value']:.3f} {area['low']:.3f}\N{EN DASH}{area['high']:.3f}",
        *(f"{each['confirmed_share']:.1%}" for each in shares if each["predicted"]),
        *(f"{each['values']['shift']:.2f}" for each in state["inputs"]),
        f"Same prediction{state['shadow']['agreement']:.1%}",
        *(f"{each['expected']:.1%}" for each in state["harm"]["tallies"]),
        "Calibration: cirrhosis",
        "Difference in log loss",
    ]
    assert [words for words in expected if words not in page.text] == []
    assert state["alarms"][0] in admin.open(f"{MODEL}/retrain").text
    assert f"{len(state['alarms'])} alarm" in admin.open(f"{MODEL}/alarms").text
    assert "Same prediction" not in admin.submit(page, {"shadow": ""}, f"{MODEL}/shadow").text


def test_a_version_that_the_gate_held_back_says_why(served, admin, finish, services):
    swapped = table().replace(b"healthy", b"?").replace(b"cirrhosis", b"healthy")
    ok(served.register(swapped.replace(b"?", b"cirrhosis")))

    job = finish(admin.submit(admin.open(f"{MODEL}/retrain"), {"promote": "true"}))

    version = services.versions.get("liver", 2)
    assert (version.served, "Not promoted." in job.text) == (False, True)
    for page in (job, admin.open(f"{MODEL}/versions/2")):
        assert (page.text.count(version.gate.reasons[0]), "Failed the gate" in page.text) == (
            1,
            True,
        )
    assert "It failed the retraining gate." in admin.open(MODEL).response.text


def test_a_version_with_rows_exports_only_when_forced(clinic, admin):
    clinic.register()
    clinic.train(params={"n_members": 3, "member": "knn"})

    refused = admin.submit(admin.open(f"{MODEL}/versions/1/export"))
    file = admin.submit(refused, {"force": "true"}).response

    assert refused.status == 409
    assert file.headers["content-disposition"] == 'attachment; filename="liver-1.json"'
    imported = admin.upload(admin.open("/import/file"), {"name": "moved"}, file.content)
    assert "Version 1 of moved is stored" in imported.text
    ok(clinic.promote(1, "moved"))
    assert "was imported" in admin.open("/models/moved/retrain").text
    for path in ("/models/moved", "/models/moved/versions/1"):
        assert not any("/datasets/" in link for link in admin.open(path).links)


def test_a_file_is_scored_and_comes_back_with_its_diagnoses(served, new_browser, copy_version):
    ward = new_browser(served.new_key(models=["liver"])["key"])
    cases = b"case_id,age,sex,marker,albumin,ward\na,61,female,2.5,,7\nb,40,other,1,40,7"
    form = ward.open(f"{MODEL}/score/file")

    scored = ward.upload(form, content=cases)

    sheet = base64.b64decode(scored.element("answers")["href"].partition(",")[2]).decode()
    first, second = csv.DictReader(io.StringIO(sheet))
    assert first["prediction"] == ok(served.predict(CASE | {"albumin": None}))["prediction"]
    assert (second["prediction"], "Row 3:" in scored.text) == ("", True)
    assert "played no part: 'ward'" in scored.text
    assert first["prediction"] in ward.follow(scored, "/answers/").text
    wrong = ward.upload(ward.open(f"{MODEL}/outcomes/file"), content=b"case_id,diagnosis\na,gout")
    saved = ward.upload(wrong, content=b"case_id,diagnosis\na,healthy")
    assert (wrong.status, "New or corrected1" in saved.text) == (422, True)
    ward.submit(ward.open(f"{MODEL}/outcomes"), {"case_id": "a", "diagnosis": "cirrhosis"})
    ward.submit(ward.open(f"{MODEL}/outcomes"), {"case_id": "a", "withdraw": "true"})
    outcomes = _record(served, first["id"])["outcomes"]
    assert [outcome["diagnosis"] for outcome in outcomes] == ["healthy", "cirrhosis", None]
    ok(served.promote(copy_version()))
    assert ward.upload(form, content=cases).status == 409


def test_a_validation_is_offered_on_fitting_rows_and_stays_with_its_version(
    served, admin, new_browser, finish
):
    ok(served.register(table(seed=1), "elsewhere"))
    ok(served.register(table(seed=2).replace(b"marker", b"crp"), "other-columns"))
    form = admin.open(f"{MODEL}/versions/1/validate")
    assert form.choices["dataset"] == ["", "elsewhere/1"]

    finish(admin.submit(form, {"dataset": "elsewhere/1"}))

    ward = new_browser(served.new_key()["key"])
    assert "On elsewhere, version 1" in ward.follow(ward.open(MODEL), "/validations/").words


def test_a_second_person_approves_before_anyone_can_promote(
    served, services, copy_version, new_browser, monkeypatch
):
    monkeypatch.setattr(services.approvals, "_required", True)
    report = f"{MODEL}/versions/{copy_version()}"
    maker = new_browser(served.http.headers["authorization"].split()[1])
    approver = new_browser(served.new_key("approver")["key"])
    assert set(maker.open(report).forms) == {"/sign-out", f"{report}/delete"}

    approved = approver.submit(approver.open(report), {"reason": "Read"}, f"{report}/approve")
    approver.submit(approved, action=f"{MODEL}/promote")

    version = services.versions.get("liver", 2)
    assert (version.served, version.approval.reason) == (True, "Read")


def test_a_version_is_deleted_and_a_model_retired(served, admin, copy_version, services):
    report = admin.open(f"{MODEL}/versions/{copy_version()}")

    admin.submit(report, action=f"{report.path}/delete")
    mistyped = admin.submit(admin.open(f"{MODEL}/retire"), {"name": "live"})

    assert (mistyped.invalid, len(services.versions.all("liver"))) == (["name"], 1)
    assert "No models yet" in admin.submit(mistyped, {"name": "liver"}).text


def test_a_patient_is_counted_erased_and_taken_out_of_the_dataset(served, admin, services):
    lines = table().decode().splitlines()
    named = "\n".join(f"{f'P {at}' if at else 'mrn'},{line}" for at, line in enumerate(lines))
    ok(served.register(named.encode(), "named", patient="mrn"))
    for patient in ("P 1", "P 1", "P 2"):
        ok(served.predict(patient_id=patient))

    counted = admin.submit(admin.open("/erasures"), {"patient_ids": " P 1\r\n\r\nnobody"})
    assert "Erase 2 records" in counted.text
    assert len(ok(served.http.get("/v1/admin/predictions"))) == 3
    erasure = admin.submit(counted)
    admin.submit(erasure, action=f"{erasure.path}/datasets")

    [left] = ok(served.http.get("/v1/admin/predictions"))
    assert (left["patient_id"], "Wiped" in erasure.text) == ("P 2", True)
    assert services.datasets.describe("named").rows == 89
    assert (
        "Found 0 records" in admin.submit(admin.open("/erasures"), {"days": "1"}, "/retention").text
    )


def test_a_version_is_recalibrated_and_restated_and_then_says_so(served, admin, finish, services):
    assert "No local patients yet" in admin.open(f"{MODEL}/versions/1/recalibrate").text
    ok(served.register(table(seed=1), "local"))
    form = admin.open(f"{MODEL}/versions/1/recalibrate")
    assert form.choices["dataset"] == ["", "local/1"]
    finish(admin.submit(form, {"dataset": "local/1"}))
    form = admin.open(f"{MODEL}/versions/2/prevalence")

    too_many = admin.submit(form, {"share.0": "60", "share.1": "70"})
    job = finish(admin.submit(too_many, {"share.0": "0,5%", "promote": "true"}))

    assert ("Prevalence: " in too_many.text, "130%" in too_many.text) == (True, True)
    assert "cirrhosis 0.5%, healthy 70%" in job.words
    assert services.versions.get("liver", 3).recipe["prevalence"]["cirrhosis"] == 0.005
    answer = admin.submit(admin.open(f"{MODEL}/case"), {"value.0": "50"})
    for page in (admin.open("/"), admin.open(MODEL), job, answer):
        assert all(word in page.text.lower() for word in ("recalibrated", "restated"))


def test_a_version_that_the_bindings_do_not_cover_is_not_offered_for_promotion(served, admin):
    served.bind()
    ok(served.register(table().replace(b"marker", b"crp")))
    served.train()

    for page in (admin.open(MODEL), admin.open(f"{MODEL}/versions/2")):
        assert (f"{MODEL}/promote" in page.forms, "Bind it first" in page.text) == (False, True)

"""After the answer: outcomes, monitoring, retraining and export."""

from tests.support.clinic import CASE, ok, table

MODEL = "/models/liver"


def test_an_outcome_is_confirmed_corrected_and_withdrawn(served, admin, services):
    answer = ok(served.predict())
    record = admin.open(f"/audit/{answer['id']}")
    action = f"{record.path}/outcome"

    unknown = admin.submit(record, {"diagnosis": "gout"}, action)
    confirmed = admin.submit(record, {"diagnosis": answer["prediction"]}, action)
    watched = admin.open(f"{MODEL}/monitoring")
    corrected = admin.submit(confirmed, {"diagnosis": "healthy"}, action)
    withdrawn = admin.press_last(corrected, action)

    assert (unknown.status, unknown.invalid) == (422, ["diagnosis"])
    assert "Confirmed as predicted" in confirmed.text
    assert "On 1 confirmed case," in watched.text
    assert "Differs from the prediction" in corrected.text
    assert "Not confirmed" in withdrawn.text
    history = [outcome.diagnosis for outcome in services.audit.get(answer["id"]).outcomes]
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

    form = admin.submit(admin.open(f"{MODEL}/retrain"), action=f"{MODEL}/confirmed-cases")
    again = admin.submit(form, action=f"{MODEL}/confirmed-cases")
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
        "Calibration: cirrhosis",
        "Difference in log loss",
    ]
    assert [words for words in expected if words not in page.text] == []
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
    ok(clinic.http.post("/v1/admin/models/moved/import/file", files={"file": file.content}))
    ok(clinic.promote(1, "moved"))
    assert "was imported" in admin.open("/models/moved/retrain").text
    for path in ("/models/moved", "/models/moved/versions/1"):
        assert not any("/datasets/" in link for link in admin.open(path).links)

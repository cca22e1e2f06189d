"""The case form, and the work-up that follows it."""

import pytest

from concilium.console.answers import picture
from concilium.evaluation.report.wording import percent
from tests.support.clinic import CASE, ok, table

FORM = "/models/liver/case"
TYPED = {"value.0": "61", "value.1": "female", "value.2": "2,5", "value.3": ""}


@pytest.fixture
def ward(served, new_browser):
    return new_browser(served.new_key(models=["liver"])["key"])


@pytest.fixture
def records(served):
    """Oldest first."""

    def read():
        found = ok(served.http.get("/v1/admin/predictions"))[::-1]
        return [ok(served.http.get(f"/v1/admin/predictions/{each['id']}")) for each in found]

    return read


def test_a_typed_case_is_answered_like_a_sent_one_and_can_be_read_again(
    served, ward, new_browser, records
):
    form = ward.open(FORM)
    wrong = {"value.0": "old", "value.2": "2,500", "patient_id": "P" * 300}
    doubtful = ward.submit(form, TYPED | wrong)
    assert (set(doubtful.invalid), ward.submit(form).status) == (set(wrong), 422)

    page = ward.submit(doubtful, TYPED | {"patient_id": "P-1", "case_id": "C-1"})
    again = ward.open(page.address)

    [record] = records()
    sent = ok(served.predict(CASE | {"albumin": None}))
    assert (record["features"], record["patient_id"]) == (CASE | {"albumin": None}, "P-1")
    assert record["answer"]["probabilities"] == sent["probabilities"]
    assert f"{sent['probabilities'][sent['prediction']]:.1%}" in again.text
    assert f"PatientP-1 CaseC-1 Answered{record['at'][:10]}" in again.words
    assert "P-1" not in page.address
    assert new_browser(served.new_key()["key"]).open(page.address).status == 404


def test_results_are_added_one_after_another_to_one_case(ward, records):
    first = ward.submit(ward.open(FORM), {"value.0": "61"})
    second = ward.submit(first, {"value.2": "> 3,5"})
    third = ward.submit(second, {"value.3": "33", "patient_id": "P-1"})
    another = ward.submit(third, {"patient_id": "P-2"})

    stages = records()[:3]
    assert len({record["case_id"] for record in stages}) == 1
    assert stages[2]["features"] == {"age": 61, "sex": None, "marker": ">3.5", "albumin": 33}
    for record, news in zip(stages, ("age 61", "marker >3.5", "albumin 33"), strict=True):
        share = record["answer"]["probabilities"][stages[2]["prediction"]]
        assert f"{news} {percent(share, 1)}" in third.words
    best = stages[0]["answer"]["next_tests"][0]
    assert (best["test"], f"of the doubt. {best['message']}" in first.words) == ("marker", True)
    assert (first.element("work-up"), another.element("work-up")) == (None, None)


def test_only_the_served_version_answers_a_clinician(served, ward, admin, copy_version, records):
    ok(served.promote(copy_version()))
    form = ward.open("/models/liver/versions/2/case")
    answer = ward.submit(form, TYPED)
    ok(served.http.post("/v1/admin/models/liver/rollback"))

    stale = ward.submit(form, TYPED)
    assert (stale.status, ward.submit(answer).status, len(records())) == (409, 409, 1)
    ward.submit(stale)
    ward.submit(ward.follow(answer, "/case"), TYPED)
    ward.submit(ward.open("/models/liver/versions/2/case"), TYPED)
    trial = admin.submit(admin.open("/models/liver/versions/2/case"), TYPED)
    admin.submit(trial)

    assert [record["version"] for record in records()] == [2, 1, 1, 1, 2, 2]
    assert records()[1]["features"] == records()[0]["features"]
    assert "is not served now" in ward.open(answer.address).text
    assert "do not act on its answers" in trial.text


def test_a_model_that_was_never_promoted_has_no_case_form(served, copy_version, new_browser):
    copy_version("kidney")
    ward = new_browser(served.new_key()["key"])

    for path in ("/", "/models/kidney", "/models/kidney/versions/1"):
        assert not any("kidney" in link and "/case" in link for link in ward.open(path).links)
    assert ward.open("/models/kidney/versions/1/case").status == 404


def test_filler_spares_what_was_typed_and_is_never_a_patients(ward, records):
    filled = ward.submit(ward.open(FORM), {"value.0": "33", "patient_id": "P-1", "fill": "true"})
    refused = ward.submit(filled, {"value.2": "9"})
    assert (refused.invalid, records()) == (["value.1", "value.3"], [])

    answer = ward.submit(refused, {"patient_id": ""})

    [record] = records()
    assert (record["features"]["age"], record["case_id"]) == (33, None)
    assert "typical values for “albumin” and “sex”" in answer.words
    assert set(ward.submit(answer, {"case_id": "C-1"}).invalid) == {"value.1", "value.3"}
    assert ward.submit(answer, {"case_id": "C-1", "filler": []}).status == 200


def test_the_pictures_agree_with_the_answer(served):
    features = CASE | {"marker": 500.0}
    answer = ok(served.predict(features, explain=True))

    shown = picture(answer, features, [])

    assert shown.steps[0].start == answer["explanation"]["baseline"]["probability"]
    assert shown.steps[-1].end == pytest.approx(shown.ranked[0][1])
    assert (shown.checks["Value ranges"], shown.checks["Important values"]) == (True, False)
    assert shown.values["marker"].warnings == ["out_of_range"]


def test_yes_or_no_context_and_the_flag(clinic, admin):
    header, *lines = table().decode().replace("female", "1").replace("male", "0").splitlines()
    rows = [f"{line},{'AB'[at % 2]}" for at, line in enumerate(lines)]
    ok(clinic.register("\n".join([f"{header},ward", *rows]).encode(), context="ward"))
    clinic.train(promote=True, operating_point={"sensitivity": 0.9, "positive": ["cirrhosis"]})
    form = admin.open(FORM)

    first = admin.submit(form, {"from_nothing": "true", "value.4": "C"})
    page = admin.submit(first, {"value.1": "1"})

    record = ok(clinic.http.get(f"/v1/admin/predictions/{page.path.rpartition('/')[2]}"))
    assert form.choices["value.1"] == ["", "1", "0"]
    assert (record["features"]["sex"], record["features"]["ward"]) == (1, "C")
    assert f"raised above {percent(record['answer']['flag_threshold'], 1)}" in page.words
    assert "set to catch 90% of such patients" in page.words

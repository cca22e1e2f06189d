import json
import socket
import uuid
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa

from concilium.server import synthetic
from concilium.tables.files.export import write_csv
from tests.ehr.records import (
    DISCLAIMER,
    FEATURES,
    NO_RESULTS,
    PROTEIN,
    WITHHELD,
    assess,
    bind,
    bundle,
    call,
    card_for,
    hook_call,
    ill,
    observation,
    outcome,
    page,
    patient,
    pressure,
    quantity,
    set_up,
    shares,
    smoking,
    table,
    valid,
    well,
)
from tests.support.clinic import bearer, ok

EPIC = "com.epic.cdshooks.feedback.overrideReason"


def record_of(ward, shown):
    prediction = shown["extension"]["concilium.prediction"]["id"]
    return ok(ward.http.get(f"/v1/admin/predictions/{prediction}"))


def with_outcomes(request, *issues):
    """As Epic replies to each search that found nothing."""
    for found in request["prefetch"].values():
        if found.get("total") == 0:
            found["entry"].append(outcome(*issues))
    return request


def test_discovery_lists_bound_models_that_the_key_may_use(ward):
    [service] = [s for s in ok(ward.http.get("/cds-services"))["services"] if s["id"] == "heart"]
    elsewhere = bearer(ward.new_key(models=["kidney"])["key"])

    assert service["hook"] == "patient-view"
    assert all(service.values())
    assert (
        "Observation?patient={{context.patientId}}&code=http://loinc.org|8480-6,"
        "http://loinc.org|85354-9,http://loinc.org|55284-4&_sort=-date&_count=20"
    ) in service["prefetch"].values()
    assert ok(ward.http.get("/cds-services", headers=elsewhere)) == {"services": []}


def test_a_card_shows_the_answer_its_inputs_and_its_audit_record(ward):
    shown = card_for(ward, ill())

    exact = shown["extension"]["concilium.prediction"]
    record = record_of(ward, shown)
    assert exact["probabilities"] == pytest.approx(shares(ok(assess(ward, bundle(*ill())))))
    assert (record["patient_id"], record["user_id"]) == ("p1", "Practitioner/u1")
    assert shown["summary"].startswith("heart: ill (")
    assert shown["indicator"] == "warning"
    assert uuid.UUID(shown["uuid"]).version == 8
    for words in (
        *("- ill: ", "- well: ", "100% of the members", "version 1", exact["id"]),
        *("- cholesterol: 7.9 mmol/L (1 May 2020)", "- protein: missing", "- age: 59 years"),
        *("- systolic: 165 mmHg (1 May 2020)", "- obese: present", "As of 1 Jun 2020."),
    ):
        assert words in shown["detail"]


def test_a_normal_result_does_not_interrupt(ward):
    shown = card_for(ward, well())
    assert (shown["indicator"], shown["summary"][:13]) == ("info", "heart: well (")
    assert shown["source"]["topic"] == card_for(ward, ill())["source"]["topic"]


@pytest.mark.parametrize(
    ("newer", "feature"),
    [
        (observation(9, "2020-05-30", status="cancelled"), "cholesterol"),
        (observation(900, "2020-05-30", unit="g/L"), "cholesterol"),
        (observation(9, unit="mg/L", test=PROTEIN), "protein"),
    ],
)
def test_a_card_does_not_reassure_when_a_newer_result_was_passed_over(ward, newer, feature):
    shown = card_for(ward, [*well(), newer])

    answer = record_of(ward, shown)["answer"]
    assert "newer_result_passed_over" in answer["review"]["codes"]
    assert (answer["prediction"], shown["indicator"]) == ("well", "warning")
    assert shown["summary"] == f"heart: could not use a newer {feature}, needs review, check inputs"
    assert shown["detail"].startswith("**Cautions**")


def test_yesterdays_bound_outranks_an_older_normal_result(ward):
    beyond = observation(when="2020-05-31", valueQuantity=quantity(400, "mg/dL", comparator=">"))
    resources = [patient(), observation(3.9), beyond, pressure(135), smoking()]

    shown = card_for(ward, resources)

    record = record_of(ward, shown)
    plain = ok(ward.predict(record["features"], "heart"))
    assert record["features"]["cholesterol"] == ">10.344"
    assert (plain["prediction"], shown["indicator"]) == ("ill", "warning")
    assert shares(ok(assess(ward, bundle(*resources)))) == pytest.approx(plain["probabilities"])
    assert ">10.34 mmol/L, reported as >400 mg/dL (31 May 2020)" in shown["detail"]


def test_a_columns_censoring_rules_over_a_bound_and_a_gap_gets_a_next_test(ward):
    columns = json.dumps({"cholesterol": {"censored": "missing"}, "systolic": {"test": "Pressure"}})
    ok(ward.register(table(), "partial", labels='{"normal": ["well"]}', columns=columns))
    ward.train("partial", dataset="partial", params={"member": "logistic"}, promote=True)
    optional = {name: binding | {"optional": True} for name, binding in FEATURES.items()}
    ok(bind(ward, {"features": optional}, "partial"))
    resources = [patient(), observation(valueQuantity=quantity(9, "mmol/L", comparator=">"))]

    shown = card_for(ward, resources, model="partial")
    notes = valid(ok(assess(ward, bundle(*resources), "partial")))["note"]

    answer = record_of(ward, shown)["answer"]
    as_null = record_of(ward, shown)["features"] | {"cholesterol": None}
    assert answer["probabilities"] == ok(ward.predict(as_null, "partial"))["probabilities"]
    assert "cholesterol: The model takes this result as not known." in shown["detail"]
    assert f"**Next test**\n\n- {answer['next_step']}" in shown["detail"]
    assert "Pressure. A chance of" in shown["detail"]
    assert {"text": answer["next_step"]} in notes
    complete = [*well(), observation(7, unit="g/dL", test=PROTEIN)]
    assert "Next test" not in card_for(ward, complete, model="partial")["detail"]


@pytest.mark.parametrize("issues", [[NO_RESULTS], [NO_RESULTS, DISCLAIMER]])
def test_epics_word_for_an_empty_search_is_no_caution(ward, issues):
    shown = ok(call(ward, with_outcomes(hook_call(ward, well()), *issues)))["cards"][0]
    assert shown["summary"] == card_for(ward, well())["summary"]
    assert "check inputs" not in shown["summary"]


def test_a_condition_that_may_have_been_withheld_is_not_taken_as_absent(ward):
    response = call(ward, with_outcomes(hook_call(ward, well()), WITHHELD, NO_RESULTS))
    assert (response.status_code, response.json()["field"]) == (412, "obese")
    assert "withheld" in response.json()["detail"]


@pytest.mark.parametrize(
    ("results", "indicator", "words"),
    [
        ([], "info", "No result is on record"),
        ([observation(when="2018-01-01")], "info", "is stale"),
        ([observation(unit="g/L")], "warning", "unit code other than"),
    ],
)
def test_a_patient_without_a_required_result_gets_a_card_that_asks_for_it(
    ward, results, indicator, words
):
    shown = card_for(ward, [patient(), pressure(), smoking(), *results])

    assert shown["summary"] == "heart: not assessed, needs cholesterol"
    assert (shown["indicator"], words in shown["detail"]) == (indicator, True)
    assert shown.keys().isdisjoint({"uuid", "extension"})
    assert shown["source"]["topic"] != card_for(ward, ill())["source"]["topic"]


def test_a_merged_patient_gets_no_answer_but_the_survivor_does(ward):
    def linked(kind):
        return [patient(link=[{"other": {"reference": "Patient/p2"}, "type": kind}]), *ill()[1:]]

    assert ok(call(ward, hook_call(ward, linked("replaced-by")))) == {"cards": []}
    assert "merged" in assess(ward, bundle(*linked("replaced-by"))).text
    assert card_for(ward, linked("replaces"))["indicator"] == "warning"


def test_each_missing_or_failed_prefetch_gives_412(ward):
    request = hook_call(ward, ill())
    failed = {"resourceType": "OperationOutcome", "issue": [{"severity": "error"}]}
    for key in request["prefetch"]:
        rest = {other: value for other, value in request["prefetch"].items() if other != key}
        for prefetch in (rest, rest | {key: failed}):
            response = call(ward, request | {"prefetch": prefetch})
            assert (response.status_code, response.json()["field"]) == (412, f"prefetch.{key}")


def test_null_means_no_data_and_is_no_error(ward):
    request = hook_call(ward, well())
    nulls = {key: v if v.get("total", 1) else None for key, v in request["prefetch"].items()}

    assert list(nulls.values()).count(None) == 2
    assert ok(call(ward, request | {"prefetch": nulls}))["cards"][0]["indicator"] == "info"
    [needs] = ok(call(ward, request | {"prefetch": dict.fromkeys(nulls)}))["cards"]
    assert needs["summary"] == "heart: not assessed, needs age"


def test_a_long_history_is_answered_from_a_first_page_that_is_shown_to_be_in_order(ward):
    history = [observation(4 + day / 10, f"2020-05-{day:02}") for day in range(30, 10, -1)]

    def answer(results, own="Observation?_sort=-date"):
        request = hook_call(ward, [*well()[:1], *results, *well()[2:]])
        for value in request["prefetch"].values():
            if value.get("total") == len(results):
                value |= {"total": 35, "link": [{"relation": "self", "url": own}]}
        return call(ward, request)

    assert "cholesterol: 7 mmol/L (30 May 2020)" in ok(answer(history))["cards"][0]["detail"]
    for refusal in (answer(history[::-1]), answer(history, "Observation?_count=20")):
        assert refusal.status_code == 412
        assert "not shown to be in order" in refusal.json()["detail"]


def test_an_ineligible_patient_gets_no_card_whatever_else_is_missing(ward):
    request = hook_call(ward, ill()) | {"prefetch": {"patient": patient(birthDate="2010-01-01")}}
    assert ok(call(ward, request)) == {"cards": []}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"hook": "order-sign"}, "patient-view"),
        ({"context": {"userId": "Practitioner/u1"}}, "patientId"),
        ({"context": {"patientId": "p1", "userId": "a\n"}}, "userId"),
        ({"context": {"patientId": "p2"}}, "not the context's"),
    ],
)
def test_a_faulty_call_is_refused(ward, change, words):
    response = call(ward, hook_call(ward, ill()) | change)
    assert response.status_code == 422
    assert words in response.json()["detail"]


def test_no_address_in_a_request_is_called(ward, monkeypatch):
    attempts = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: attempts.append(address) or [])
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: attempts.append(address))
    request = hook_call(ward, ill())
    request |= {"fhirServer": "https://ehr.invalid", "fhirAuthorization": {"access_token": "t"}}
    key = next(key for key in request["prefetch"] if key.startswith("observation"))

    paged = request | {"prefetch": request["prefetch"] | {key: page(observation())}}
    assert "next page" in call(ward, paged).json()["detail"]
    assert call(ward, request | {"prefetch": None}).status_code == 412
    assert attempts == []


def test_only_the_cds_routes_answer_browsers_and_only_from_configured_origins(ward):
    def allowed(path, origin="https://sandbox.invalid", method="OPTIONS"):
        headers = {"Origin": origin, "Access-Control-Request-Method": "POST", **bearer("")}
        headers["Access-Control-Request-Headers"] = "authorization, content-type"
        response = ward.http.request(method, path, headers=headers)
        return response.status_code, response.headers.get("access-control-allow-origin")

    assert allowed("/cds-services/heart") == (200, "https://sandbox.invalid")
    assert allowed("/cds-services", method="GET") == (401, "https://sandbox.invalid")
    assert allowed("/cds-services/heart", "https://other.invalid") == (400, None)
    assert allowed("/v1/models/heart/predict/fhir") == (401, None)


def test_feedback_is_kept_once_and_goes_with_its_prediction(clinic, services):
    shown = card_for(set_up(clinic), ill())
    clinic.train("other", dataset="heart", params={"n_members": 2})
    reason = {"reason": shown["overrideReasons"][0], "userComment": "Seen by cardiology."}
    item = {"card": shown["uuid"].upper(), "outcome": "overridden", "overrideReason": reason}
    item["outcomeTimestamp"] = "2020-06-01T12:00:00+02:00"
    body = {"feedback": [item, item, item | {"card": str(uuid.UUID(int=1))}]}

    receipts = [
        ok(clinic.http.post(f"/cds-services/{model}/feedback", json=body))
        for model in ("heart", "heart", "other")
    ]

    [kept] = ok(clinic.http.get("/v1/admin/models/heart/feedback"))
    assert [(each["recorded"], each["unknown"]) for each in receipts] == [(2, 1), (2, 1), (0, 3)]
    assert kept["prediction_id"] == shown["extension"]["concilium.prediction"]["id"]
    assert datetime.fromisoformat(kept["at"]) == datetime(2020, 6, 1, 10, tzinfo=UTC)
    assert kept["comment"] == "Seen by cardiology."
    ok(clinic.http.post("/v1/admin/erasures", json={"patient_ids": ["p1"]}))
    with services.database.reading() as session:
        assert session.scalar(sa.text("SELECT count(*) FROM card_feedback")) == 0


def test_the_demos_call_returns_a_card_that_says_it_is_synthetic(ward):
    name, labels = synthetic.NAME, json.dumps({"normal": ["no diabetes"]})
    ok(ward.register(write_csv(synthetic.rows(100)), name, labels=labels))
    ward.train(name, dataset=name, params={"n_members": 2}, promote=True)
    ok(ward.http.put(f"/v1/admin/models/{name}/bindings", json=synthetic.BINDINGS.model_dump()))

    [shown] = ok(ward.http.post(f"/cds-services/{name}", json=synthetic.hook_call()))["cards"]

    assert shown["summary"].startswith("Synthetic demo: diabetes")
    assert "synthetic data" in shown["detail"]


@pytest.mark.parametrize(
    ("reason", "kept"),
    [
        ({"reason": {"system": "urn:s", "code": "disagree", "display": "No"}}, "urn:s|disagree"),
        (
            {"extension": {f"{EPIC}.reasonCategory": "12", f"{EPIC}.reasonDisplay": "Palliative"}},
            f"{EPIC}|12 Palliative",
        ),
        ({}, None),
    ],
)
def test_epics_feedback_keeps_its_reason_and_comment(ward, reason, kept):
    item = {"card": card_for(ward, ill())["uuid"], "outcome": "overridden"}
    item["outcomeTimestamp"] = "2020-06-01T12:00:00Z"
    item["overrideReasons"] = reason | {"userComment": "Discussed."}

    ok(ward.http.post("/cds-services/heart/feedback", json={"feedback": [item]}))

    newest = ok(ward.http.get("/v1/admin/models/heart/feedback"))[0]
    assert (newest["reason"], newest["comment"]) == (kept, "Discussed.")

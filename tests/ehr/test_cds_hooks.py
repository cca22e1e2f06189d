import json
import socket
import uuid
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from concilium.ehr.assessment import Assessment, as_text
from concilium.ehr.bindings import Bindings
from concilium.ehr.cards import card
from concilium.ehr.chart import Inputs
from concilium.ehr.reading import Reading
from concilium.ehr.times import read_as_of
from concilium.server import synthetic
from concilium.storage.rows.records import PredictionRow
from concilium.tables.files.export import write_csv
from concilium.tables.schema import Feature, Notice, Schema
from tests.ehr.records import (
    assess,
    bundle,
    call,
    card_for,
    hook_call,
    ill,
    observation,
    page,
    patient,
    set_up,
    shares,
    well,
)
from tests.support.clinic import bearer, ok

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def card_of(label="ill", normal=("well",), title=None, **answer):
    usual = {"id": "0" * 28, "model": "m", "version": 1, "prediction": label, "agreement": 1}
    usual |= {"probabilities": {label: 0.9999}, "prediction_set": [label], "warnings": []}
    usual |= {"review": {"needed": True, "reasons": []}}
    notices = [Notice(code="record", message="")]
    inputs = Inputs("p1", read_as_of(None, UTC), {label: Reading(label)}, notices)
    features = [Feature(name=label, type="category")]
    schema = Schema(target="y", classes=[label], normal=normal, features=features)
    return card(Assessment(usual | answer, inputs, Bindings(features={}, title=title), schema))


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
    record = ok(ward.http.get(f"/v1/admin/predictions/{exact['id']}"))
    assert exact["probabilities"] == pytest.approx(shares(ok(assess(ward, bundle(*ill())))))
    assert record["patient_id"] == "p1"
    assert shown["summary"].startswith("heart: ill (")
    assert shown["indicator"] == "warning"
    assert uuid.UUID(shown["uuid"]).version == 8
    for words in (
        *("- ill: ", "- well: ", "100% of the members", "version 1", exact["id"]),
        *("- cholesterol: 7.9 (2020-05-01T08:00:00Z)", "- protein: missing", "- age: 59"),
    ):
        assert words in shown["detail"]


def test_a_normal_result_does_not_interrupt_and_a_fallback_shows_in_the_summary(ward):
    shown = card_for(ward, [*well(), observation(9, "2020-05-30", status="cancelled")])
    assert (shown["indicator"], shown["summary"][:11]) == ("info", "heart: well")
    assert shown["summary"].endswith("check inputs")


@pytest.mark.parametrize(
    ("fields", "indicator"),
    [
        ({"label": "well", "flag": True}, "warning"),
        ({"flag": False}, "info"),
        ({"normal": ()}, "info"),
    ],
)
def test_an_operating_point_decides_the_indicator(fields, indicator):
    assert card_of(**fields)["indicator"] == indicator


def test_the_longest_summary_keeps_its_figure_and_cautions():
    summary = card_of("x" * 300, title="t" * 60, flag=True)["summary"]
    assert len(summary) == 139
    assert summary.endswith("x… (over 99%), needs review, check inputs")


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.text("ab1 \n*_[]()<>!#&;:/.\\|~@=+-'\"", max_size=30))
@example("![x](https://a.invalid/x) <img src=x> &amp; a_b_ _c_d")
def test_text_stays_text_in_markdown(text):
    [_, inline, _] = MARKDOWN.parse(as_text(f"a {text}"))
    assert {token.type for token in inline.children} <= {"text", "code_inline"}
    assert "".join(token.content for token in inline.children) == " ".join(f"a {text}".split())


def test_a_name_cannot_put_markup_or_an_address_in_a_card():
    html = MARKDOWN.render(card_of("`<b>x</b>\n# www.a.invalid me@a.invalid")["detail"])
    assert "<b>" not in html
    assert "<h1>" not in html
    assert html.count("www.") == html.count("<code>www.a.invalid</code> <code>me@a.") == 4


def test_each_missing_or_failed_prefetch_gives_412(ward):
    request = hook_call(ward, ill())
    failed = {"resourceType": "OperationOutcome", "issue": [{"severity": "error"}]}
    for key in request["prefetch"]:
        rest = {other: value for other, value in request["prefetch"].items() if other != key}
        for prefetch in (rest, rest | {key: failed}):
            response = call(ward, request | {"prefetch": prefetch})
            assert (response.status_code, response.json()["field"]) == (412, f"prefetch.{key}")


def test_null_means_no_data_which_only_a_required_feature_minds(ward):
    request = hook_call(ward, well())
    nulls = {key: v if v.get("total", 1) else None for key, v in request["prefetch"].items()}

    assert list(nulls.values()).count(None) == 2
    assert ok(call(ward, request | {"prefetch": nulls}))["cards"][0]["indicator"] == "info"
    refusal = call(ward, hook_call(ward, well()[:-1]))
    assert (refusal.status_code, refusal.json()["field"]) == (412, "smoker")


def test_a_long_history_is_answered_from_a_first_page_that_is_in_order(ward):
    history = [observation(4 + day / 10, f"2020-05-{day:02}") for day in range(30, 10, -1)]

    def answer(results):
        request = hook_call(ward, [*well()[:1], *results, *well()[2:]])
        for value in request["prefetch"].values():
            if value.get("total") == len(results):
                value["total"] = 35
        return call(ward, request)

    assert "cholesterol: 7 (2020-05-30)" in ok(answer(history))["cards"][0]["detail"]
    assert answer(history[::-1]).status_code == answer(history[:2]).status_code == 412


def test_an_ineligible_patient_gets_no_card_whatever_else_is_missing(ward):
    request = hook_call(ward, ill()) | {"prefetch": {"patient": patient(birthDate="2010-01-01")}}
    assert ok(call(ward, request)) == {"cards": []}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"hook": "order-sign"}, "patient-view"),
        ({"context": {"userId": "Practitioner/u1"}}, "patientId"),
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
    with services.database.writing() as session:
        session.execute(sa.delete(PredictionRow))
        assert session.scalar(sa.text("SELECT count(*) FROM card_feedback")) == 0


def test_the_demos_call_returns_a_card_that_says_it_is_synthetic(ward):
    name, labels = synthetic.NAME, json.dumps({"normal": ["no diabetes"]})
    ok(ward.register(write_csv(synthetic.rows(100)), name, labels=labels))
    ward.train(name, dataset=name, params={"n_members": 2}, promote=True)
    ok(ward.http.put(f"/v1/admin/models/{name}/bindings", json=synthetic.BINDINGS.model_dump()))

    [shown] = ok(ward.http.post(f"/cds-services/{name}", json=synthetic.hook_call()))["cards"]

    assert shown["summary"].startswith("Synthetic demo: diabetes")
    assert "synthetic data" in shown["detail"]

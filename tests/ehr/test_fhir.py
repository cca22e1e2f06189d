import copy
import json
import random

import pytest

from tests.ehr.records import (
    AS_OF,
    PROTEIN,
    assess,
    bundle,
    call,
    hook_call,
    ill,
    observation,
    page,
    patient,
    pressure,
    shares,
    smoking,
    valid,
)
from tests.support.clinic import bearer, ok

PATH = "/v1/models/heart/predict/fhir"
MARK = 7.654321


def issue_of(response):
    assert response.headers["content-type"] == "application/fhir+json"
    return valid(response.json())["issue"][0]


def test_a_bundle_gets_the_plain_routes_answer_and_is_audited(ward):
    used = [observation(200, unit="mg/dL"), pressure(135), smoking()]
    protein = observation(7, unit="g/dL", test=PROTEIN)
    values = {"age": 59, "sex": "F", "cholesterol": 5.172, "systolic": 135}
    values |= {"smoker": "no", "obese": "no", "protein": 70}

    response = assess(ward, bundle(patient(), observation(9, "2020-01-01"), *used, protein))

    assessment = valid(ok(response))
    record = ok(ward.http.get(f"/v1/admin/predictions/{assessment['id']}"))
    assert response.headers["content-type"] == "application/fhir+json"
    assert shares(assessment) == pytest.approx(ok(ward.predict(values, "heart"))["probabilities"])
    assert [each["reference"] for each in assessment["basis"]] == [
        f"Observation/{each['id']}" for each in [*used, protein]
    ]
    assert assessment["subject"] == {"reference": "Patient/p1"}
    assert (record["patient_id"], record["features"]) == ("p1", pytest.approx(values))


def test_a_fallback_is_in_the_note_and_the_audit_record(ward):
    void = observation(2.0, "2020-05-30", status="entered-in-error")

    assessment = valid(ok(assess(ward, bundle(*ill(), void))))

    record = ok(ward.http.get(f"/v1/admin/predictions/{assessment['id']}"))
    assert shares(assessment) == shares(ok(assess(ward, bundle(*ill()))))
    assert "'cholesterol': A result that may be newer was entered in error" in str(
        assessment["note"]
    )
    assert "'protein' has no value" in str(assessment["note"])
    assert "entered in error" in record["answer"]["warnings"][-1]["message"]


@pytest.mark.parametrize(
    ("content", "query", "status", "code", "words"),
    [
        (
            bundle(*ill()),
            {"as_of": "2021-05-20"},
            422,
            "required",
            "'cholesterol'. A result is stale",
        ),
        (bundle(*ill(), patient(id="p2")), {}, 422, "multiple-matches", "several"),
        (page(*ill()), {}, 422, "required", "next page"),
        (bundle(patient(birthDate="2010-01-01")), {}, 422, "business-rule", "ages from 18"),
        (bundle(), {}, 422, "required", "no Patient"),
        (patient(), {}, 422, "invalid", "Bundle"),
        (
            bundle(observation(str(MARK))),
            {},
            422,
            "invalid",
            "entry[0].resource.valueQuantity.value",
        ),
        (bundle(observation(True)), {}, 422, "invalid", "got `bool`"),
        (bundle(*ill(), observation(-1e245, "2020-05-30")), {}, 422, "invalid", "finite number"),
        (bundle(*ill()), {"as_of": "yesterday"}, 422, "invalid", "as_of"),
        (bundle(*ill()), {"version": 0}, 422, "invalid", "version"),
        (bundle(*ill()), {"version": 9}, 404, "not-found", "no version 9"),
    ],
)
def test_refusals_are_operation_outcomes(ward, content, query, status, code, words):
    response = assess(ward, content, **query)

    issue = issue_of(response)
    assert (response.status_code, issue["code"]) == (status, code)
    assert words in issue["diagnostics"]
    assert str(MARK) not in response.text


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"", 422),
        (b"<Bundle/>", 422),
        (b'{"id": "\xff"}', 422),
        (b'{"a":' * 10**5, 422),
        (b" " * 17 * 2**20, 413),
    ],
    ids=["empty", "xml", "latin-1", "deep", "large"],
)
def test_unreadable_bodies_are_operation_outcomes(ward, body, status):
    response = ward.http.post(PATH, content=body)
    assert (response.status_code, issue_of(response)["severity"]) == (status, "error")


def test_a_missing_key_is_an_operation_outcome(ward):
    response = ward.http.post(PATH, json={}, headers=bearer(""))
    assert (response.status_code, issue_of(response)["code"]) == (401, "login")


def test_a_file_and_a_date_as_people_save_and_type_them(ward):
    content = json.dumps(bundle(*ill())).encode("utf-8-sig")
    assessment = ok(ward.http.post(f"{PATH}?as_of={AS_OF}T10:00:00+02:00", content=content))
    assert valid(assessment)["occurrenceDateTime"] == f"{AS_OF}T10:00:00+02:00"


def test_no_misshapen_field_causes_a_server_error(ward):
    chance = random.Random(0)
    junk = [None, True, -1, 10**30, "", "x\0", "9999", "urn:uuid:", [], [[]], [{}], {}]
    sources = {assess: bundle(*ill()), call: hook_call(ward, ill())}
    statuses = set()
    for send, source in list(sources.items()) * 60:
        node = content = copy.deepcopy(source)
        while True:
            key = chance.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not (node[key] and isinstance(node[key], dict | list)) or chance.random() < 0.15:
                break
            node = node[key]
        node[key] = chance.choice(junk)
        statuses.add(send(ward, content).status_code)

    assert statuses == {200, 412, 422}

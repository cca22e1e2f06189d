import json

import pytest

from concilium.ehr.bindings import Bindings
from concilium.tables.schema import Feature, Schema
from tests.ehr.records import (
    AS_OF,
    BINDINGS,
    FEATURES,
    assess,
    bind,
    bundle,
    ill,
    observation,
    patient,
    pressure,
    smoking,
    table,
)
from tests.support.clinic import ok

LAB = FEATURES["cholesterol"]
QUICK = {"n_members": 2}


def changed(**features):
    return {"features": {k: v for k, v in (FEATURES | features).items() if v is not None}}


@pytest.mark.parametrize(
    ("bindings", "words"),
    [
        (changed(protein=None), "'protein' is neither bound nor declared optional"),
        (changed(protien=LAB), "nearest name is 'protein'"),
        (changed(protein={}), "declare it optional"),
        (changed(protein=LAB | {"patient": "age"}), "give one of"),
        (changed(protein=LAB | {"max_age_days": None}), "max_age_days"),
        (changed(protein=LAB | {"units": {}}), "give units"),
        (changed(protein=LAB | {"units": {"g/L": 0}}), "greater than 0"),
        (changed(protein=LAB | {"units": {"g/L": True}}), "protein.units"),
        (changed(protein=LAB | {"loinc": ["2885-2&x=1"]}), "protein.loinc"),
        (changed(protein=LAB | {"max_age": 1}), "protein.max_age"),
        (changed(sex={"patient": "sex"}), "'sex' accepts one of 'F', 'M'"),
        (changed(sex=LAB), "'sex' is a category"),
        (changed(obese=FEATURES["obese"] | {"values": {"present": "yes"}}), "present and absent"),
        ({"features": {name: {"optional": True} for name in FEATURES}}, "No feature is bound"),
        (BINDINGS | {"time_zone": "../nowhere"}, "time zone"),
        (BINDINGS | {"eligibility": {"min_age": 50, "max_age": 40}}, "below min_age"),
    ],
)
def test_faulty_bindings_are_refused_and_the_old_ones_stay(ward, bindings, words):
    before = ok(ward.http.get("/v1/admin/models/heart/bindings"))

    response = bind(ward, bindings)

    assert response.status_code == 422
    assert words in response.json()["detail"]
    assert ok(ward.http.get("/v1/admin/models/heart/bindings")) == before == BINDINGS


def test_a_factor_that_contradicts_the_columns_unit_is_a_gap():
    def gaps(unit):
        feature = Feature(name="x", type="number", unit=unit)
        return Bindings(features={"x": LAB}).gaps(
            Schema(target="y", classes=[], features=[feature])
        )

    assert gaps("mmol/L") == []
    assert gaps("mg/dL") == ["'x' is in mg/dL, so the factor for mg/dL must be 1."]


def test_bindings_can_cover_the_served_version_and_the_next_at_once(ward):
    def train(content, unit):
        ok(ward.register(content, "next", columns=json.dumps({"protein": {"unit": unit}})))
        ward.train("next", dataset="next", params=QUICK)

    def features_sent():
        return ok(ward.http.get(f"/v1/admin/predictions/{ok(answer())['id']}"))["features"]

    def answer(**query):
        return assess(ward, bundle(*ill()), "next", **query)

    train(table(40), "g/L")
    ok(ward.promote(1, "next"))
    assert ok(bind(ward, model="next"))["features"]["protein"]["unit"] == "g/L"
    train(table(40).replace(b",F,", b",woman,").replace(b"age,", b"years,"), "mg/mL")

    refusal = ward.promote(2, "next")
    assert refusal.status_code == answer(version=2).status_code == 409
    assert all(f"'{name}'" in refusal.json()["detail"] for name in ("years", "sex", "protein"))
    assert bind(ward, changed(age=None, years=FEATURES["age"]), "next").status_code == 422

    sex = {"patient": "sex", "values": {"female": "woman", "male": "M"}}
    alternatives = {"sex": sex, "protein": FEATURES["protein"]}
    ok(bind(ward, changed(years=FEATURES["age"]) | {"alternatives": alternatives}, "next"))
    assert features_sent().items() >= {"age": 59, "sex": "F"}.items()
    ok(ward.promote(2, "next"))
    assert features_sent().items() >= {"years": 59, "sex": "woman"}.items()

    assert ward.http.delete("/v1/admin/models/next/bindings").status_code == 204
    assert answer().status_code == 404
    assert ok(ward.http.get("/v1/admin/actions"))[0]["action"] == "bindings.delete"


def test_a_change_that_expects_other_bindings_is_refused(ward):
    ward.train("shared", dataset="heart", params=QUICK)
    path = "/v1/admin/models/shared/bindings"

    def put(title, seen):
        return ward.http.put(path, json=BINDINGS | {"title": title}, params={"if_digest": seen})

    seen = put("First", "").headers["etag"]
    assert seen == ward.http.get(path).headers["etag"]
    assert [put("Second", each).status_code for each in ("", seen, seen)] == [409, 200, 409]
    assert ward.http.delete(path, params={"if_digest": seen}).status_code == 409
    assert ok(ward.http.get(path))["title"] == "Second"


def test_a_trial_shows_every_feature_at_once_and_stores_nothing(ward):
    def stored():
        paths = ("predictions", "models/heart/bindings")
        return [ok(ward.http.get(f"/v1/admin/{path}")) for path in paths]

    def trial(*resources, **request):
        path = f"/v1/admin/models/heart/bindings/trial?as_of={AS_OF}"
        return ward.http.post(path, json={"bundle": bundle(*resources), **request})

    before, in_grams = stored(), observation(3.1, unit="g/L")
    refused = ok(trial(patient(), in_grams, pressure(135)))
    mended = changed(cholesterol=LAB | {"units": {"g/L": 2586}})
    answered = ok(trial(patient(), in_grams, pressure(), smoking(), bindings=mended))

    values = {each["feature"]: each["value"] for each in refused["features"]}
    assert list(values.values()) == [59, "F", None, 135, None, "no", None]
    assert all(words in refused["refusal"] for words in ("'cholesterol'", "unit code", "'smoker'"))
    assert answered["refusal"] is None
    assert "'cholesterol' is far outside" in answered["warnings"][0]
    assert trial(patient(), bindings=changed(age=None)).json()["field"] == "features.age"
    assert stored() == before

"""Invented FHIR resources, a table and bindings to match, and ways to send them."""

import itertools
import json

import numpy as np
from fhir.resources.R4B import get_fhir_model_class
from fhirclient.models.fhirelementfactory import FHIRElementFactory

from concilium.ehr.bindings import Bindings
from concilium.ehr.record.chart import Chart
from concilium.ehr.record.times import read_as_of
from tests.support.clinic import ok

LOINC, SNOMED, UCUM = "http://loinc.org", "http://snomed.info/sct", "http://unitsofmeasure.org"
CHOLESTEROL, PROTEIN, SMOKING = "2093-3", "2885-2", "72166-2"
SYSTOLIC, DIASTOLIC = "8480-6", "8462-4"
NEVER, DAILY, OBESITY = "266919005", "449868002", "162864005"
AS_OF = "2020-06-01"

FEATURES = {
    "age": {"patient": "age"},
    "sex": {"patient": "sex", "values": {"female": "F", "male": "M"}},
    "cholesterol": {
        "loinc": [CHOLESTEROL],
        "units": {"mmol/L": 1, "mg/dL": 0.02586},
        "max_age_days": 365,
    },
    "systolic": {"loinc": [SYSTOLIC], "units": {"mm[Hg]": 1}, "max_age_days": 365},
    "smoker": {
        "loinc": [SMOKING],
        "values": {f"{SNOMED}|{NEVER}": "no", f"{SNOMED}|{DAILY}": "yes"},
        "max_age_days": 730,
    },
    "obese": {"conditions": [f"{SNOMED}|{OBESITY}"], "values": {"present": "yes", "absent": "no"}},
    "protein": {"loinc": [PROTEIN], "units": {"g/dL": 10}, "max_age_days": 365, "optional": True},
}
BINDINGS = {"features": FEATURES, "eligibility": {"min_age": 18}}

_numbers = itertools.count()


def table(rows=120):
    random = np.random.default_rng(0)
    lines = ["age,sex,cholesterol,systolic,smoker,obese,protein,diagnosis"]
    for ill in [row % 2 for row in range(rows)]:
        smoker, obese = random.choice(["no", "yes"], 2, p=[0.7 - 0.4 * ill, 0.3 + 0.4 * ill])
        lines.append(
            f"{random.integers(30, 90)},{random.choice(['F', 'M'])},"
            f"{random.normal(4.5 + 2 * ill, 0.9):.2f},{random.normal(118 + 25 * ill, 14):.0f},"
            f"{smoker},{obese},{random.normal(70, 4):.1f},{['well', 'ill'][ill]}"
        )
    return "\n".join(lines).encode()


def concept(code, system=LOINC):
    return {"coding": [{"system": system, "code": code}]}


def quantity(value, unit, **more):
    return {"value": value, "system": UCUM, "code": unit, **more}


def resource(kind, fields):
    """A field given as None is left out."""
    whole = {"resourceType": kind, "id": f"r{next(_numbers)}", **fields}
    return {name: value for name, value in whole.items() if value is not None}


def patient(**fields):
    return resource("Patient", {"id": "p1", "gender": "female", "birthDate": "1960-06-02"} | fields)


def observation(value=5.0, when="2020-05-01T08:00:00Z", unit="mmol/L", test=CHOLESTEROL, **fields):
    usual = {
        "status": "final",
        "code": concept(test),
        "subject": {"reference": "Patient/p1"},
        "effectiveDateTime": when,
        "valueQuantity": None if value is None else quantity(value, unit),
    }
    return resource("Observation", usual | fields)


def pressure(systolic=120, diastolic=80, **fields):
    def component(code, value):
        if value is None:
            return {"code": concept(code), "dataAbsentReason": concept("not-performed", "urn:x")}
        return {"code": concept(code), "valueQuantity": quantity(value, "mm[Hg]")}

    parts = [component(DIASTOLIC, diastolic), component(SYSTOLIC, systolic)]
    return observation(None, test="85354-9", component=parts, **fields)


def smoking(code=NEVER, **fields):
    return observation(None, test=SMOKING, valueCodeableConcept=concept(code, SNOMED), **fields)


def condition(clinical="active", verification="confirmed", test=OBESITY, **fields):
    usual = {
        "code": concept(test, SNOMED),
        "subject": {"reference": "Patient/p1"},
        "clinicalStatus": clinical and concept(clinical, "urn:x"),
        "verificationStatus": concept(verification, "urn:x"),
    }
    return resource("Condition", usual | fields)


def diagnosis(when, test=OBESITY, verification="confirmed", **fields):
    """Of one visit, with no status."""
    category = [concept("encounter-diagnosis", "urn:x")]
    return condition(None, verification, test, category=category, recordedDate=when, **fields)


def problem(clinical, verification="confirmed", **fields):
    category = [concept("problem-list-item", "urn:x")]
    return condition(clinical, verification, category=category, **fields)


def outcome(*issues):
    """A search's entry."""
    resource = {"resourceType": "OperationOutcome", "issue": list(issues)}
    return {"resource": resource, "search": {"mode": "outcome"}}


def epics(code, number):
    return {"severity": "warning", "code": code, "details": concept(number, "urn:oid:1.2.3")}


WITHHELD = epics("suppressed", "59204")
NO_RESULTS, DISCLAIMER = epics("processing", "4101"), epics("processing", "4119")


def well():
    return [patient(), observation(3.9), pressure(110), smoking()]


def ill():
    return [patient(), observation(7.9), pressure(165), smoking(DAILY), condition()]


def bundle(*resources, type="collection", **fields):
    entries = [each if "resource" in each else {"resource": each} for each in resources]
    return {"resourceType": "Bundle", "type": type, "entry": entries, **fields}


def page(*resources, own="https://ehr.invalid/Observation?patient=p1", relation="next"):
    links = [{"relation": "self", "url": own}, {"relation": relation, "url": f"{own}&page=2"}]
    return bundle(*resources, type="searchset", link=links)


def inputs(content, features, as_of=AS_OF, **settings):
    """The mapping alone, with no model."""
    bindings = Bindings.model_validate({"features": features, **settings})
    moment = read_as_of(as_of, bindings.zone)
    chart = Chart.of_bundle(json.dumps(content).encode(), moment, bindings.zone)
    return chart.inputs(bindings.eligibility, bindings.features)


def reading(*resources, binding=FEATURES["cholesterol"], **settings):
    """One optional feature of the patient p1."""
    features = {"age": {"patient": "age"}, "x": binding | {"optional": True}}
    return inputs(bundle(patient(), *resources), features, **settings).readings["x"]


def valid(document):
    """Checked by two libraries: SMART's client has R4's structures, fhir.resources the formats."""
    FHIRElementFactory.instantiate(document["resourceType"], document)
    get_fhir_model_class(document["resourceType"]).model_validate(document)
    return document


def bind(clinic, bindings=BINDINGS, model="heart"):
    return clinic.http.put(f"/v1/admin/models/{model}/bindings", json=bindings)


def set_up(clinic):
    ok(clinic.register(table(), "heart", labels='{"normal": ["well"]}'))
    clinic.train(
        "heart", dataset="heart", params={"n_members": 3, "member": "logistic"}, promote=True
    )
    ok(bind(clinic))
    return clinic


def assess(clinic, content, model="heart", **query):
    path = f"/v1/models/{model}/predict/fhir"
    return clinic.http.post(path, json=content, params={"as_of": AS_OF, **query})


def shares(assessment):
    return {p["outcome"]["text"]: p["probabilityDecimal"] / 100 for p in assessment["prediction"]}


def hook_call(clinic, resources, model="heart", patient_id="p1"):
    """Fill in the service's templates, as a record system would."""
    services = ok(clinic.http.get("/cds-services"))["services"]
    [templates] = [service["prefetch"] for service in services if service["id"] == model]
    return {
        "hook": "patient-view",
        "hookInstance": "0b0e6f43-7a5c-4b1e-8d52-6f0a1c9e2d77",
        "context": {"userId": "Practitioner/u1", "patientId": patient_id},
        "prefetch": {key: _search(template, resources) for key, template in templates.items()},
    }


def _search(template, resources):
    kind, _, query = template.partition("?patient={{context.patientId}}&code=")
    if not query:
        assert template == "Patient/{{context.patientId}}"
        return next(each for each in resources if each["resourceType"] == "Patient")
    codes = query.partition("&")[0].split(",")
    matches = [
        each
        for each in resources
        if each["resourceType"] == kind
        and any(f"{c['system']}|{c['code']}" in codes for c in each["code"]["coding"])
    ]
    return bundle(*matches, type="searchset", total=len(matches))


def call(clinic, request, model="heart", **options):
    return clinic.http.post(
        f"/cds-services/{model}", json=request, params={"as_of": AS_OF}, **options
    )


def card_for(clinic, resources, model="heart", **options):
    [card] = ok(call(clinic, hook_call(clinic, resources, model, **options), model))["cards"]
    return card

import json

from concilium.console.forms.bindings import as_form, read_bindings
from concilium.ehr.bindings import Bindings
from concilium.tables.schema import Feature
from tests.support.clinic import BINDINGS

PAGE = "/models/liver/bindings"
SAVE, DRAFT = f"{PAGE}/file", f"/console{PAGE}/draft/file"
TYPED = {"source.0": "age", "source.1": "sex", "source.2": "results", "source.3": "none"}
TYPED |= {"codes.2": "1-8", "units.2": "mg/dL = 0,5", "max_age_days.2": "30"}
PATIENT = {"resourceType": "Patient", "id": "p", "gender": "female", "birthDate": "1960-01-01"}
RESULT = {
    "resourceType": "Observation",
    "status": "final",
    "subject": {"reference": "Patient/p"},
    "code": {"coding": [{"system": "http://loinc.org", "code": "1-8"}]},
    "effectiveDateTime": "2024-05-01",
    "valueQuantity": {"value": 5, "system": "http://unitsofmeasure.org", "code": "mg/dL"},
}
BUNDLE = {"resourceType": "Bundle", "type": "collection"}
BUNDLE["entry"] = [{"resource": PATIENT}, {"resource": RESULT}]


def test_every_kind_of_binding_comes_back_from_the_form_as_it_was():
    results = {"loinc": ["8310-5"], "codes": ["urn:lab|T"], "max_age_days": 0.5, "unit": "Cel"}
    units = {"Cel": 1, "[degF]": {"factor": 0.5556, "offset": -17.78}}
    conditions = {"conditions": ["urn:icd|E11*"], "values": {"present": True, "absent": False}}
    bindings = Bindings(
        features={
            "heat": results | {"units": units, "panels": ["85354-9"], "optional": True},
            "diabetes": conditions | {"ever": True},
            "sex": {"patient": "sex", "values": {"female": "0", "male": "1"}},
            "age": {"patient": "age"},
            "mood": {"optional": True},
        },
        alternatives={"heat": results | {"units": {"Cel": 2}}},
        eligibility={"min_age": 0, "sex": "male", "without_conditions": ["urn:icd|A", "urn:icd|B"]},
        title="Fever",
        time_zone="Asia/Tokyo",
    )
    features = {"diabetes": Feature(name="diabetes", type="number")}

    assert read_bindings(as_form(bindings, ["unbound"], {}), features) == bindings


def test_bindings_are_tried_before_they_are_saved(served, admin, services):
    form = admin.open(PAGE)
    wrong = admin.submit(form, TYPED | {"codes.2": "albumin", "units.2": "g/L"}, SAVE)
    unbound = admin.submit(form, TYPED | {"source.3": ""}, SAVE)
    trying = TYPED | {"try": "true", "bundle": json.dumps(BUNDLE), "as_of": "2024-05-03"}

    tried = admin.post(DRAFT, form.forms[SAVE] | trying)

    assert (set(wrong.invalid), unbound.invalid) == ({"codes.2", "units.2"}, ["source.3"])
    assert "It would answer" in tried.text
    assert "marker 2.5 5 mg/dL" in tried.words
    assert (services.bindings.find("liver"), served.http.get("/v1/admin/predictions").json()) == (
        None,
        [],
    )
    saved = admin.submit(tried, action=SAVE)
    assert services.bindings.get("liver").features["marker"].units == {"mg/dL": 0.5}
    assert admin.submit(tried, action=SAVE).status == 409
    pasted = {"load": "true", "document": json.dumps(BINDINGS)}
    replaced = admin.submit(admin.post(DRAFT, saved.forms[SAVE] | pasted), action=SAVE)
    assert services.bindings.get("liver") == Bindings(**BINDINGS)
    assert admin.submit(saved, action=f"{PAGE}/delete").status == 409
    admin.submit(replaced, action=f"{PAGE}/delete")
    assert services.bindings.find("liver") is None

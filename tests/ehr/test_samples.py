"""Records that others wrote: Synthea's patients, the specifications' examples, vendors' replies."""

import gzip
import json
import os
from pathlib import Path

import pytest

from concilium.ehr.refusals import Incomplete
from tests.ehr.records import (
    LOINC,
    SNOMED,
    assess,
    bundle,
    call,
    card_for,
    hook_call,
    inputs,
    patient,
    shares,
    valid,
)
from tests.support.clinic import ok

FOLDER = os.environ.get("SAMPLES_FOLDER")
pytestmark = pytest.mark.skipif(not FOLDER, reason="SAMPLES_FOLDER is not set; see docs/ehr.md")

NAMES = ("age", "sex", "cholesterol", "systolic", "smoker", "obese", "protein")
# Read from the files, as of 2020-06-01.
PATIENTS = {
    "Carroll471_OHara248": (65, "M", 185.81 * 0.02586, 120, "no", "yes", None),
    "Lean294_Davis923": (74, "F", 160.04 * 0.02586, 111, "no", "no", 740.67),
}


def sample(name):
    [file] = Path(FOLDER).rglob(f"{name}.json")
    return json.loads(file.read_bytes())


@pytest.mark.parametrize("name", PATIENTS)
def test_a_synthea_patient_gets_one_answer_by_every_route(ward, name):
    content, values = sample(name), dict(zip(NAMES, PATIENTS[name], strict=True))
    resources = [entry["resource"] for entry in content["entry"]]
    expected = pytest.approx(ok(ward.predict(values, "heart"))["probabilities"], rel=1e-9)

    assessment = valid(ok(assess(ward, content)))
    card = card_for(ward, resources, patient_id=resources[0]["id"])

    exact = card["extension"]["concilium.prediction"]
    assert shares(assessment) == expected
    assert exact["probabilities"] == expected
    for answer in (assessment, exact):
        record = ok(ward.http.get(f"/v1/admin/predictions/{answer['id']}"))
        assert record["features"] == pytest.approx(values)
    assert ("'protein' is far outside" in card["detail"]) == (values["protein"] is not None)


@pytest.mark.parametrize(
    ("name", "code", "unit", "expected"),
    [
        ("f001", "15074-8", "mmol/L", 6.3),
        ("f003", "11557-6", "kPa", 6.2),
        ("f004", "789-8", "10*12/L", 4.12),
        ("f005", "718-7", "g/dL", 7.2),
        ("f202", "8310-5", "Cel", None),
        ("f205", "48642-3", "mL/min/{1.73_m2}", 60),
        ("f205", "48643-1", "mL/min/{1.73_m2}", ">60"),
        ("blood-pressure", "8462-4", "mm[Hg]", 60),
        ("blood-pressure-dar", "8480-6", "mm[Hg]", 107),
        ("blood-pressure-dar", "8462-4", "mm[Hg]", None),
        ("blood-pressure-cancel", "8480-6", "mm[Hg]", None),
        ("unsat", "15074-8", "mmol/L", None),
        ("example", "3141-9", "[lb_av]", 185),
        ("vitals-panel", "85353-1", "1", None),
    ],
)
def test_fhirs_own_observations(name, code, unit, expected):
    result = sample(f"Observation-{name}")
    owner = patient(id=result["subject"]["reference"].removeprefix("Patient/"))
    binding = {"loinc": [code], "units": {unit: 1}, "max_age_days": 9000, "optional": True}

    found = inputs(bundle(owner, result), {"age": {"patient": "age"}, "x": binding})

    assert found.readings["x"].value == expected


def test_fhirs_own_bundles_lack_what_the_model_needs(ward):
    bundles = [sample(f"Bundle-{n}") for n in ("bundle-example", "bundle-search-warning", "lipids")]
    observations = [sample(file.stem) for file in Path(FOLDER).rglob("Observation-*.json")]
    for content in (*bundles, bundle(sample("Patient-example"), *observations)):
        assert valid(assess(ward, content).json())["issue"][0]["code"] == "required"


def test_cds_hooks_own_requests(ward):
    abridged = hook_call(ward, [patient()]) | sample("prefetch-data-abridged")

    assert call(ward, sample("request-patient-view")).status_code == 412
    assert call(ward, abridged).status_code == 412
    assert "patientId" in call(ward, sample("request-with-extension")).json()["detail"]


@pytest.mark.parametrize("name", ["accepted", "overridden", "overridden-with-reason"])
def test_cds_hooks_own_feedback(ward, name):
    response = ward.http.post("/cds-services/heart/feedback", json=sample(f"feedback-{name}"))
    assert ok(response) == {"recorded": 0, "unknown": 1}


def replies(vendor):
    [file] = Path(FOLDER).rglob(f"{vendor}.json.gz")
    return [reply["body"] for reply in json.loads(gzip.decompress(file.read_bytes()))]


def lab(code, unit, days=400):
    return {"codes": [f"{LOINC}|{code}"], "units": {unit: 1}, "max_age_days": days}


def has(code, **more):
    return {"conditions": [f"{SNOMED}|{code}"], "values": {"present": 1, "absent": 0}, **more}


# The values below were read from the replies themselves.
@pytest.mark.parametrize(
    ("binding", "as_of", "expected"),
    [
        ({"patient": "age"}, "2021-08-01", 69),
        (lab("12809", "mg/dL"), "2021-08-01", 256),
        (lab("9548", "[IU]/L"), "2021-08-01", 39),
        (lab("55435", "10*3/uL"), "2021-08-01", 207),
        (lab("8549", "1"), "2021-08-01", 2.0),
        (lab("8480-6", "mm[Hg]"), "2021-08-01", 134),
        (lab("8310-5", "[degF]"), "2021-08-01", 99),
        (has("73211009"), "2026-01-01", 1),
        (has("386661006"), "2022-03-05", 1),
        (has("386661006"), "2026-01-01", 0),
        (has("386661006", ever=True), "2026-01-01", 1),
        (has("35489007"), "2021-06-01", 0),
        (has("55822004"), "2019-08-01", 0),
    ],
)
def test_athenahealths_patient_from_all_pages(binding, as_of, expected):
    found = inputs(bundle(*replies("athenahealth")), {"x": binding}, as_of)
    assert (found.features, found.remarks) == ({"x": expected}, [])


def test_epics_patient_gives_vital_signs_and_withholds_conditions():
    whole = [reply for reply in replies("epic") if reply["resourceType"] != "OperationOutcome"]
    vitals = {"systolic": lab("8480-6", "mm[Hg]"), "pulse": lab("8867-4", "/min")}
    features = vitals | {"age": {"patient": "age"}, "diabetes": has("73211009", optional=True)}

    found = inputs(bundle(*whole), features, "2021-02-01")

    assert found.features == {"systolic": 123, "pulse": 83, "age": 6, "diabetes": None}
    for content, more, cause in [
        (whole, {"x": has("73211009")}, "withheld"),
        (whole, {"x": lab("2345-7", "mg/dL")}, "withheld"),
        (whole[:4], {}, "next page was not sent and the results are not shown to be in order"),
        (replies("epic"), {}, "reported an error"),
    ]:
        with pytest.raises(Incomplete, match=cause):
            inputs(bundle(*content), vitals | more, "2021-02-01")

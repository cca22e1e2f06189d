"""Whose record it is, whether all of it was sent, and who is eligible."""

import pytest

from concilium.ehr.refusals import Incomplete, Ineligible, SeveralPatients
from concilium.errors import InvalidInput, TooLarge
from tests.ehr.records import (
    FEATURES,
    OBESITY,
    SNOMED,
    bundle,
    condition,
    inputs,
    observation,
    page,
    patient,
    reading,
)

LAB = {"x": FEATURES["cholesterol"]}
SORTED = "https://ehr.invalid/Observation?patient=p1&_sort=-date"
MRN = {"system": "urn:mrn", "value": "12"}


def at(url, resource):
    return {"fullUrl": url, "resource": resource}


def of(reference, **fields):
    return observation(subject={"reference": reference}, **fields)


def outcome(severity):
    resource = {"resourceType": "OperationOutcome", "issue": [{"severity": severity}]}
    return {"resource": resource, "search": {"mode": "outcome"}}


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ([observation()], "p1"),
        ([patient(), patient(), observation()], "p1"),
        ([at("urn:uuid:u", patient()), of("urn:uuid:u")], "p1"),
        ([at("urn:uuid:u", patient(id=None)), of("urn:uuid:u")], "u"),
        ([patient(), of("Patient/p1/_history/2")], "p1"),
        ([at("https://a.invalid/Patient/p1", patient()), of("https://a.invalid/Patient/p1")], "p1"),
        ([patient(identifier=[MRN]), observation(subject={"identifier": MRN})], "p1"),
    ],
)
def test_each_way_of_naming_the_patient(entries, expected):
    found = inputs(bundle(*entries), LAB)
    assert (found.patient_id, found.readings["x"].value) == (expected, 5.0)


@pytest.mark.parametrize(
    "entries",
    [
        [patient(), patient(id="p2"), observation()],
        [observation(), of("Patient/p2", when="2020-01-01")],
        [observation(), condition(subject={"reference": "Patient/p2"})],
        [of("https://a.invalid/Patient/p1"), of("https://b.invalid/Patient/p1")],
        [at(f"https://{host}.invalid/Patient/p1", patient()) for host in "ab"],
    ],
)
def test_several_patients_get_no_guess(entries):
    with pytest.raises(SeveralPatients):
        inputs(bundle(*entries), LAB)


@pytest.mark.parametrize(
    "stranger",
    [
        of("https://b.invalid/Patient/p1"),
        at("https://b.invalid/Observation/o", observation()),
        observation(subject={"identifier": MRN | {"system": "urn:other"}}),
    ],
)
def test_the_same_id_elsewhere_is_another_patient(stranger):
    ours = at("https://a.invalid/Patient/p1", patient(identifier=[MRN]))
    with pytest.raises(Incomplete, match="this patient"):
        inputs(bundle(ours, stranger), LAB)


@pytest.mark.parametrize(
    "content",
    [
        page(observation()),
        page(observation(), observation(4, "2020-01-01")),
        page(observation(), own=SORTED),
        page(observation(4, "2020-01-01"), observation(), observation(4, "2020-01-01"), own=SORTED),
        page(observation(), observation(4, "2020-01-01"), own=SORTED, relation="previous"),
        page(observation(), own="https://ehr.invalid/Condition?_revinclude=Observation:focus"),
        bundle(observation(), type="searchset", total=2),
        bundle(observation(), outcome("error"), type="searchset"),
        bundle(observation(), {"resource": None, "response": {"status": "500"}}),
    ],
)
def test_an_unsent_part_that_could_change_the_answer_gets_no_guess(content):
    with pytest.raises(Incomplete, match="later result may exist"):
        inputs(content, {"x": LAB["x"] | {"optional": True}})


def test_an_unsent_page_that_cannot_change_the_answer_is_harmless():
    older = page(observation(), observation(4, "2020-01-01"), own=SORTED)
    stale = page(observation(4, "2018-01-01"), own=SORTED)
    conditions = page(condition(), own="https://ehr.invalid/Condition?patient=p1")

    assert reading(older).value == 5.0
    assert reading(stale).value is None
    assert reading(conditions, observation()).value == 5.0
    assert reading(conditions, binding=FEATURES["obese"]).value == "yes"


def test_a_condition_is_not_taken_as_absent_while_a_page_is_unsent():
    others = page(condition(test="1"), own="https://ehr.invalid/Condition?patient=p1")
    with pytest.raises(Incomplete, match="Condition may exist"):
        reading(others, binding=FEATURES["obese"])


def test_a_searchs_warning_is_passed_on():
    found = inputs(bundle(observation(), outcome("warning"), type="searchset", total=1), LAB)
    assert "warning" in found.notices[0].message


@pytest.mark.parametrize(
    ("fields", "now", "ever"),
    [
        ({}, "yes", "yes"),
        ({"clinical": "relapse", "abatementDateTime": "2019"}, "yes", "yes"),
        ({"clinical": "resolved"}, "no", "yes"),
        ({"clinical": None, "abatementDateTime": "2019"}, "no", "yes"),
        ({"clinical": "resolved", "abatementDateTime": "2020-07-01"}, "yes", "yes"),
        ({"onsetDateTime": "2020-07-01"}, "no", "no"),
        ({"verification": "refuted"}, "no", "no"),
        ({"verification": "entered-in-error"}, "no", "no"),
        ({"verification": "differential"}, "no", "no"),
        ({"subject": {"reference": "Patient/p2"}}, "no", "no"),
        ({"test": "1"}, "no", "no"),
    ],
)
def test_which_conditions_count(fields, now, ever):
    assert reading(condition(**fields), binding=FEATURES["obese"]).value == now
    assert reading(condition(**fields), binding=FEATURES["obese"] | {"ever": True}).value == ever


def test_a_bundle_with_no_condition_at_all_says_so():
    assert "taken as absent" in reading(binding=FEATURES["obese"]).remarks[0]
    assert reading(condition(test="1"), binding=FEATURES["obese"]).remarks == []


@pytest.mark.parametrize(
    ("born", "age"),
    [("1960-06-01", 60), ("1960-06-02", 59), ("1960-05", 60), ("1960", None), ("2021-01-01", None)],
)
def test_age_is_in_completed_years_or_not_known(born, age):
    features = LAB | {"age": {"patient": "age", "optional": True}}
    found = inputs(bundle(patient(birthDate=born), observation()), features)
    assert found.readings["age"].value == age


@pytest.mark.parametrize(
    ("rules", "fields", "refusal"),
    [
        ({"min_age": 60}, {}, Ineligible),
        ({"max_age": 58}, {}, Ineligible),
        ({"sex": "male"}, {}, Ineligible),
        ({"sex": "male", "min_age": 18}, {"birthDate": None}, Ineligible),
        ({"without_conditions": [f"{SNOMED}|{OBESITY}"]}, {}, Ineligible),
        ({"with_conditions": [f"{SNOMED}|1"]}, {}, Ineligible),
        ({}, {"deceasedBoolean": True}, Ineligible),
        ({}, {"deceasedDateTime": "2020-05-31"}, Ineligible),
        ({"min_age": 18}, {"birthDate": None}, Incomplete),
        ({"sex": "female"}, {"gender": "unknown"}, Incomplete),
    ],
)
def test_who_is_not_eligible(rules, fields, refusal):
    with pytest.raises(refusal, match="model is for"):
        inputs(bundle(patient(**fields), observation(), condition()), LAB, eligibility=rules)


def test_who_is_eligible():
    rules = {"min_age": 59, "max_age": 59, "sex": "female"}
    rules |= {"with_conditions": [f"{SNOMED}|{OBESITY}"], "without_conditions": [f"{SNOMED}|1"]}
    content = bundle(patient(deceasedDateTime="2020-06-02"), observation(), condition())
    assert inputs(content, LAB, eligibility=rules).readings["x"].value == 5.0


@pytest.mark.parametrize(
    ("content", "refusal", "words"),
    [
        (bundle(observation(), type="history"), InvalidInput, "history"),
        (bundle(bundle(bundle(observation()))), InvalidInput, "nested"),
        (bundle(entry=[{}] * 100_001), TooLarge, "100,000"),
        (bundle(patient(id=None), observation()), InvalidInput, "neither an id"),
    ],
)
def test_bundles_that_are_refused_whole(content, refusal, words):
    with pytest.raises(refusal, match=words):
        inputs(content, LAB)

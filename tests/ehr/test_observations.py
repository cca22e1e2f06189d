"""Which result is taken, and what is said of the others."""

import random

import pytest

from tests.ehr.records import (
    CHOLESTEROL,
    DAILY,
    DIASTOLIC,
    FEATURES,
    LOINC,
    SNOMED,
    SYSTOLIC,
    concept,
    observation,
    pressure,
    quantity,
    reading,
    smoking,
)

OLDER = observation(4.0, "2020-01-15T08:00:00Z")
TRAPS = {
    "entered in error": ({"status": "entered-in-error"}, "entered in error"),
    "entered in error, undated": ({"status": "entered-in-error", "when": None}, "entered in error"),
    "cancelled": ({"status": "cancelled"}, "cancelled"),
    "cancelled, with a reason": (
        {"status": "cancelled", "value": None, "dataAbsentReason": concept("1", SNOMED)},
        "cancelled",
    ),
    "registered": ({"status": "registered"}, "status"),
    "unknown status": ({"status": "unknown"}, "status"),
    "no status": ({"status": None}, "status"),
    "future": ({"when": "2020-06-02T00:00:00Z"}, "future"),
    "undated": ({"when": None}, "no valid date"),
    "no zone": ({"when": "2020-05-01T08:00:00"}, "no valid date"),
    "no such day": ({"when": "2020-02-30"}, "no valid date"),
    "another patient": ({"subject": {"reference": "Patient/p11"}}, "this patient"),
    "a group": ({"subject": {"reference": "Group/p1"}}, "this patient"),
    "no subject": ({"subject": None}, "this patient"),
    "a fetus": ({"focus": [{"display": "fetus"}]}, "other than the patient"),
    "modified": ({"modifierExtension": [{"url": "urn:x"}]}, "modifier"),
    "new comparator": ({"valueQuantity": quantity(9, "mmol/L", comparator="ad")}, "comparator"),
    "unknown unit": ({"unit": "g/L"}, "unit code"),
    "unit in another case": ({"unit": "Mmol/L"}, "unit code"),
    "unit text in another case": ({"valueQuantity": {"value": 9, "unit": "MMOL/L"}}, "as text"),
    "unit text against its code": (
        {"valueQuantity": quantity(9, "g/L") | {"unit": "mmol/L"}},
        "unit code",
    ),
    "no unit": ({"valueQuantity": {"value": 9}}, "no unit"),
    "unit of another system": (
        {"valueQuantity": quantity(9, "mmol/L", system=SNOMED)},
        "unit code",
    ),
    "no number": ({"valueQuantity": {"code": "mmol/L"}}, "no numeric value"),
    "text without a unit": ({"value": None, "valueString": ">9"}, "no unit"),
    "text with a comma": ({"value": None, "valueString": "9,1 mmol/L"}, "no numeric value"),
    "words": ({"value": None, "valueString": "haemolysed"}, "no numeric value"),
    "only members": ({"value": None, "hasMember": [{"reference": "Observation/a"}]}, "no numeric"),
}


def measured(code, units):
    return {"loinc": [code], "units": units, "max_age_days": 365}


@pytest.mark.parametrize(("fields", "reason"), TRAPS.values(), ids=TRAPS)
def test_an_invalid_result_is_never_used_and_the_fallback_is_stated(fields, reason):
    trap = observation(**{"value": 9.0} | fields)

    alone, with_older = reading(trap), reading(trap, OLDER)

    assert alone.value is None
    assert reason in alone.remarks[0]
    assert (with_older.value, with_older.reference) == (4.0, f"Observation/{OLDER['id']}")
    assert reason in with_older.remarks[0]
    assert "older" in with_older.remarks[0]
    assert alone.passed_over
    assert with_older.passed_over


def test_nothing_is_said_of_results_older_than_the_one_used():
    found = reading(observation(9, "2020-01-01", status="cancelled"), observation(9, "2001"), OLDER)
    assert (found.value, found.remarks, found.passed_over) == (4.0, [], False)
    assert not reading(observation(9, "2001", status="cancelled")).passed_over


@pytest.mark.parametrize(
    ("when", "as_of", "is_used"),
    [
        ("2019-06-02", "2020-06-01", True),
        ("2019-06-01T23:59:59Z", "2020-06-01", False),
        ("2019-06-02T12:00:00Z", "2020-06-01T12:00:01Z", False),
        ("2019-06", "2020-06-01", False),
        ("2020-06-01T23:59:59Z", "2020-06-01", True),
        ("2020-06-01T14:00:00+02:00", "2020-06-01T12:00:00Z", True),
        ("2020-06-01T11:00:00-02:00", "2020-06-01T12:00:00Z", False),
    ],
)
def test_the_edges_of_stale_and_future(when, as_of, is_used):
    assert (reading(observation(5.0, when), as_of=as_of).value == 5.0) == is_used


def test_a_date_is_read_in_the_bindings_time_zone():
    result, as_of = observation(5.0, "2020-06-02"), "2020-06-01T20:00:00Z"
    assert reading(result, as_of=as_of).value is None
    assert reading(result, as_of=as_of, time_zone="Pacific/Auckland").value == 5.0


def test_the_latest_is_by_clinical_time_across_zones_in_any_order():
    results = [
        observation(1.0, "2020-05-02T01:00:00+09:00", issued="2020-05-20T00:00:00Z"),
        observation(2.0, "2020-05-01T18:00:00Z"),
        observation(3.0, "2020-05-01T15:00:00-05:00", issued="2020-05-02T00:00:00Z"),
        observation(4.0, None, effectiveInstant="2020-05-01T19:59:59.999Z"),
    ]
    shuffler = random.Random(0)
    assert {reading(*shuffler.sample(results, 4)).value for _ in range(12)} == {3.0}


@pytest.mark.parametrize(
    "period",
    [{"start": "2020-05-01"}, {"start": "2020-05-01", "end": "2020-05-04"}, {"end": "2020-05-01"}],
)
def test_a_period_is_dated_by_its_start(period):
    found = reading(observation(5.0, None, effectivePeriod=period), OLDER)
    assert (found.value, found.when.text, found.remarks) == (5.0, "2020-05-01", [])


def test_issued_stands_in_for_a_clinical_time_with_a_remark():
    found = reading(observation(5.0, None, issued="2020-05-01T08:00:00Z"))
    assert found.value == 5.0
    assert "issued" in found.remarks[0]


def test_a_preliminary_result_is_used_with_a_remark():
    found = reading(observation(5.0, status="preliminary"), OLDER)
    assert (found.value, found.remarks) == (5.0, ["The result is preliminary."])


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({}, {}, None),
        ({"when": "2020-05-01"}, {}, None),
        ({"when": "2020-05-01"}, {"when": "2020-05-01", "status": "corrected"}, None),
        ({}, {"status": "corrected"}, 6.0),
        ({"status": "preliminary"}, {}, 6.0),
        ({"issued": "2020-05-03T00:00:00Z"}, {"issued": "2020-05-02T00:00:00Z"}, 5.0),
        ({}, {"value": 193, "unit": "mg/dL"}, 5.0),
    ],
)
def test_results_that_times_cannot_order_are_not_guessed_between(first, second, expected):
    pair = [observation(**{"value": 5.0} | first), observation(**{"value": 6.0} | second)]
    assert reading(*pair).value == reading(*reversed(pair)).value == expected


def test_a_result_withdrawn_in_another_copy_is_not_used():
    result = observation(9.0)
    assert reading(result, result | {"status": "entered-in-error"}, OLDER).value == 4.0


def test_loinc_need_not_be_the_first_coding_but_must_be_loinc():
    local = {"system": "urn:lab", "code": CHOLESTEROL}
    both = {"coding": [local, {"system": LOINC, "code": CHOLESTEROL}]}
    assert reading(observation(code=both)).value == 5.0
    assert reading(observation(code={"coding": [local]})).value is None


def test_a_local_code_and_unit_count_once_they_are_bound():
    result = observation(
        code=concept("77", "urn:lab"), valueQuantity=quantity(90, "25", system=SNOMED)
    )
    binding = {"codes": ["urn:lab|77"], "units": {f"{SNOMED}|25": 0.5}, "max_age_days": 90}
    assert reading(result, binding=binding).value == 45


def test_each_component_stands_or_falls_alone():
    systolic, diastolic = (measured(code, {"mm[Hg]": 1}) for code in (SYSTOLIC, DIASTOLIC))
    panels = [pressure(131, None), pressure(120, 80, when="2020-01-01")]
    limit = pressure(140, 90)
    limit["component"][0]["valueQuantity"]["comparator"] = ">"

    assert reading(*panels, binding=systolic)[:2] == (131, [])
    assert reading(*panels, binding=diastolic).value == 80
    assert "no numeric value" in reading(*panels, binding=diastolic).remarks[0]
    assert [reading(limit, binding=each).value for each in (systolic, diastolic)] == [140, ">90"]
    assert reading(pressure(status="cancelled"), binding=systolic).value is None


def test_a_cancelled_panel_is_mentioned_though_it_lists_no_components():
    empty = observation(None, test="85354-9", status="cancelled")
    found = reading(empty, pressure(120, when="2020-01-01"), binding=FEATURES["systolic"])
    assert found.value == 120
    assert "cancelled" in found.remarks[0]


@pytest.mark.parametrize(
    ("value", "unit", "rule", "expected"),
    [
        (98.6, "[degF]", {"factor": 5 / 9, "offset": -160 / 9}, 37),
        (310.15, "K", {"offset": -273.15}, 37),
        (38.5, "Cel", 1, 38.5),
        (220, "[lb_av]", 0.45359237, 99.79032),
        (70, "[in_i]", 2.54, 177.8),
        (5.3, "kPa", 7.50062, 39.75329),
        (4.4, "10*12/L", 1, 4.4),
        (13.1, "g/dL", 10, 131),
        (0, "/min", 1, 0),
        (1e-30, "kg/m2", 1, 1e-30),
    ],
)
def test_units_are_converted(value, unit, rule, expected):
    result = observation(valueQuantity=quantity(value, unit) | {"unit": "something else"})
    found = reading(result, binding=measured(CHOLESTEROL, {unit: rule}))
    assert found.value == pytest.approx(expected, rel=1e-6, abs=0)


def test_coded_integer_and_boolean_values():
    flag = {"loinc": [CHOLESTEROL], "values": {"true": "y", "false": "n"}, "max_age_days": 90}
    score = measured(CHOLESTEROL, {"1": 1})

    assert reading(smoking(DAILY), binding=FEATURES["smoker"]).value == "yes"
    assert "do not map" in reading(smoking("1"), binding=FEATURES["smoker"]).remarks[0]
    assert reading(observation(None, valueBoolean=False), binding=flag).value == "n"
    assert reading(observation(None, valueInteger=0), binding=score).value == 0


@pytest.mark.parametrize(
    ("fields", "value", "shown"),
    [
        ({"valueQuantity": quantity(9, "mmol/L", comparator=">")}, ">9", ">9 mmol/L"),
        (
            {"valueQuantity": quantity(50, "mg/dL", comparator="<=")},
            "<=1.293",
            "<=1.293 mmol/L, reported as <=50 mg/dL",
        ),
        ({"valueQuantity": {"value": 9.5, "unit": "mmol/L"}}, 9.5, "9.5 mmol/L"),
        ({"value": None, "valueString": "> 20.5 mmol/L"}, ">20.5", ">20.5 mmol/L"),
    ],
)
def test_a_bound_or_a_unit_in_words_is_the_latest_result(fields, value, shown):
    found = reading(observation(**fields), OLDER)
    assert (found.value, found.shown, found.remarks) == (value, shown, [])


@pytest.mark.parametrize(
    ("text", "bound", "shown"),
    [
        ("IU/L", "IU/L", "40 IU/L"),
        ("IU/L", "[IU]/L", "40 IU/L"),
        ("IU/L", "U/L", "missing"),
        ("x10e3/uL", "10*3/uL", "40 x10^3/uL"),
        ("MIU/L", "m[IU]/L", "missing"),
        ("", "1", "40"),
    ],
)
def test_a_units_text_must_be_a_bound_unit_or_a_spelling_of_one(text, bound, shown):
    result = observation(valueQuantity={"value": 40, "unit": text})
    assert reading(result, binding=measured(CHOLESTEROL, {bound: 1})).shown == shown


@pytest.mark.parametrize(("diluted", "expected"), [(25.0, 25.0), (6.0, None)])
def test_a_value_refines_a_bound_of_the_same_sample_unless_it_contradicts_it(diluted, expected):
    pair = [observation(valueQuantity=quantity(20, "mmol/L", comparator=">")), observation(diluted)]
    assert reading(*pair).value == reading(*reversed(pair)).value == expected

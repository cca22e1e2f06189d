"""Identifiers are left out, and one that repeats becomes the patient."""

import numpy as np
import pytest

from concilium.tables.identity import patient_ids

RNG = np.random.default_rng(0)
SIX_DIGITS = RNG.choice(np.arange(100_000, 999_999), 60, replace=False).tolist()
SURNAMES = [a + b for a in ("Al", "Bo", "Cy", "Di") for b in ("ram", "nel", "tor")]


def visits(ids, each=3):
    """The first ids, each in several rows that are not neighbours."""
    return list(ids)[: 60 // each] * each


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        *(
            (name, SIX_DIGITS)
            for name in (
                *("hospital_number", "chart_no", "Hosp. No", "Chart #", "SEQN", "USUBJID"),
                *("PATIENT_VISIT_IDENTIFIER", "accession", "policy_number", "ID_PACIENTE", "eid"),
                *("Fallnummer", "lab_ref", "barcode", "phone"),
            )
        ),
        ("x", [83_000 + number % 9000 for number in dict.fromkeys(SIX_DIGITS)][:50] + [""] * 10),
        ("USUBJID", [f"01-70{at % 3}-{1000 + at}" for at in range(60)]),
        *(
            (name, SURNAMES)
            for name in ("patient_last_name", "FirstName", "Surname", "name_first", "Vorname")
        ),
        ("referring_doctor_name", SURNAMES),
    ],
)
def test_an_identifier_is_left_out(files, name, cells):
    dataset, review = files.prepare(files.table(**{name: cells}))
    assert (review.columns[2].reason, dataset.schema.patient) == ("identifier", None)
    assert "Alram" not in dataset.schema.model_dump_json() + review.model_dump_json()


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        *(
            (name, SIX_DIGITS)
            for name in ("platelets", "platelet_number", "plt_no", "copy number", "viral_load")
        ),
        ("number_of_visits", list(range(30))),
        ("visit_no", list(range(1, 13))),
        ("PT", list(range(70, 100))),
        ("lipid", list(range(400, 1000, 11))),
        ("num_patients", list(range(30))),
        ("insurance_code", [*"ABCDEF"]),
        ("CPR", list(range(25))),
        ("visit", [f"week {at} fasting" for at in range(20)]),
        ("drug_name", SURNAMES),
        ("hospital_number", [1, 2, 3]),
        ("icd_code", [f"C{at}" for at in range(20, 45)]),
        ("parity", [f"G{at // 5}P{at % 5}" for at in range(25)]),
        ("age", sorted(list(range(30, 60)) * 2)),
    ],
)
def test_a_finding_that_resembles_one_stays(files, name, cells):
    assert files.prepare(files.table(**{name: cells})).dataset.schema.features[1].name == name


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("patient_id", range(1, 99)),
        ("id", range(1, 99)),
        ("subject#", range(1, 99)),
        ("Hospital No", [f"H{number}" for number in SIX_DIGITS]),
        ("chart_no", SIX_DIGITS),
        ("MRN", [f"12-03-{at}" for at in range(10, 99)]),
        ("PATIENT_VISIT_IDENTIFIER", range(99)),
        ("Patient name", [f"{a} {b}" for a in SURNAMES for b in SURNAMES]),
    ],
)
def test_repeated_patients_are_grouped_unasked(files, name, ids):
    rows = files.table(**{name: visits(ids)})
    dataset, review = files.prepare(rows)
    assert (dataset.schema.patient, review.columns[2].role) == (name, "patient")
    assert dataset.digest == files.prepare(rows, patient=name).dataset.digest
    assert len(set(dataset.groups)) == 20
    assert "60 rows from 20 patients" in files.warnings(rows)["repeated_patients", name]
    assert files.prepare(rows, no_patient=True).dataset.patients is None


def test_leaving_the_identifier_out_does_not_split_a_patient(files):
    rows = files.table(mrn=visits(SIX_DIGITS))
    assert files.prepare(rows, ignore=["mrn"]).dataset.schema.patient == "mrn"


def test_a_person_goes_before_a_visit_a_doctor_and_a_second_id(files):
    others = {
        "visit_id": visits(range(99), 2),
        "doctor_id": visits(range(99), 2),
        "nhs_number": visits(SIX_DIGITS),
    }
    rows = files.table(mrn=visits(range(99)), **others)
    assert files.prepare(rows).dataset.schema.patient == "mrn"
    rows = files.table(mrn=SIX_DIGITS, family_id=visits(range(99)))
    assert files.prepare(rows).dataset.schema.patient is None


def test_rival_identifiers_are_listed(files):
    rows = files.table(mrn=visits(range(99)), subject=visits(range(99), 2))
    error = files.refusal(rows)
    assert (error.where["option"], error.where["candidates"]) == ("patient", ["mrn", "subject"])
    assert "'mrn' (20 values in 60 rows), 'subject' (30 values" in error.message
    for settling in ({"patient": "subject"}, {"ignore": ["mrn"]}):
        assert files.prepare(rows, **settling).dataset.schema.patient == "subject"


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("twin_id", visits(range(99))),
        ("who", visits(f"P{at:03}" for at in range(99))),
        ("nr", [at // 3 + 1 for at in range(60)]),
    ],
)
def test_a_repeating_identifier_of_unknown_meaning_is_asked_about(files, name, cells):
    rows = files.table(**{name: cells})
    assert files.refusal(rows).where["candidates"] == [name]
    for settling in ({"no_patient": True}, {"ignore": [name]}):
        assert files.prepare(rows, **settling).dataset.schema.unused == [name]


def test_ids_that_start_again_at_each_site_are_asked_about(files):
    rows = files.table(patient_no=visits(range(99)), centre=sorted([*"abc"] * 20))
    assert "each site" in files.refusal(rows, site="centre").message


def test_spellings_of_an_id_are_one_patient_and_a_blank_is_nobody(files):
    rows = files.table(mrn=["17", " 17.0", "\uff11\uff17", "", *visits(range(100, 200))])
    assert patient_ids(files.prepare(rows).dataset)[:4].tolist() == ["17", "17", "17", ""]


def test_a_rare_class_is_counted_in_patients(files):
    rows = files.table(200, mrn=list(range(10)))
    assert "'ill' (5 patients)" in files.warnings(rows)["rare_class", None]


def test_a_later_table_is_told_when_its_patients_cannot_be_matched(files):
    schema = files.prepare(files.table(mrn=visits(SIX_DIGITS))).dataset.schema
    later = files.prepare(files.table(mrn=SIX_DIGITS)).dataset
    assert [notice.code for notice in later.aligned_to(schema)[1]] == ["patients_not_matched"]

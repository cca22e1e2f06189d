"""Forgetting while answers flow. `benchmarks/erasure.py` times it on a longer trail."""

from benchmarks.erasure import DAYS, fill, forget
from tests.records.trail import ERASURES, found_in_files
from tests.support.callers import Callers
from tests.support.clinic import ok


def test_erasure_and_retention_fail_no_answer_and_leave_no_trace(site, open_site):
    _, clinic = open_site(site)
    site.start("worker")
    ok(clinic.predict())
    patient, oldest_case = "patient-4711.", "visit-17."
    with site.database() as database:
        fill(database, 50_000)
        assert found_in_files(database, patient, oldest_case) == {patient, oldest_case}
        with Callers(clinic.predict, count=2) as callers:
            assert forget(clinic, ERASURES, {"patient_ids": [patient]}) == "5 records."
            forget(clinic, "/v1/admin/retention", {"days": DAYS - 2})
            callers.wait_for_answers()
        assert callers.failures == []
        assert found_in_files(database, patient, oldest_case) == set()

"""Records of revision 0001, with ids as they came and cases that patients shared."""

import hashlib
import json

import pytest
import sqlalchemy as sa
from alembic import command

from concilium.services.container import Services
from concilium.services.monitoring.recorded_cases import confirmed_cases
from concilium.settings import Settings
from concilium.storage.migrate import alembic_config, migrate
from concilium.storage.rows.base import new_id, now
from tests.records.trail import erase, found_in_files, search, wiped
from tests.registry.test_upgrade import released_rows
from tests.support.clinic import CASE

# Case id, patient id, the patient column in its features, and the diagnosis confirmed on it.
ANSWERS = [
    ("1", "first-patient", None, "cirrhosis"),
    ("1", " Jose\u0301-2 ", None, "hepatitis"),
    ("1", None, None, "healthy"),
    (" 2", None, "visit/third-patient", "healthy"),
    ("2", None, "visit/third-patient", "hepatitis"),
    (None, "never-wiped", None, None),
]


def released_key(case_id):
    return hashlib.sha256(f"liver/case/{case_id}".encode()).hexdigest()[:32]


def with_records(rows):
    for version in rows["versions"]:
        version["schema"] |= {"patient": "person", "patient_pattern": "/(.+)"}
    rows["predictions"], rows["outcomes"] = [], []
    like = {"model": "liver", "version": 2, "caller": "ward", "prediction": "healthy"}
    like |= {"needs_review": False, "answer": b"{}", "votes": b""}
    for case_id, patient, cell, diagnosis in ANSWERS:
        features = json.dumps(CASE | {"person": cell}).encode()
        own = {"id": new_id(), "case_id": case_id, "patient_id": patient, "features": features}
        rows["predictions"].append(like | own)
        if diagnosis:
            for earlier in rows["outcomes"]:
                earlier["current"] &= earlier["case"] != released_key(case_id)
            rows["outcomes"].append(
                {"id": new_id(), "model": "liver", "case": released_key(case_id), "current": True}
                | {"prediction_id": own["id"], "diagnosis": diagnosis}
                | {"created_at": now(), "created_by": "admin"}
            )
    return rows


@pytest.fixture
def services(site, tmp_path):
    url = site.environment["CONCILIUM_DATABASE_URL"] or None
    services = Services(Settings(home=tmp_path, database_url=url))
    with services.database.writing() as session:
        connection = session.connection()
        command.upgrade(alembic_config(connection), "0001")
        for name, rows in with_records(released_rows(tmp_path)).items():
            session.execute(sa.Table(name, sa.MetaData(), autoload_with=connection).insert(), rows)
        session.execute(sa.text("ANALYZE"))
        session.execute(sa.text("DELETE FROM predictions WHERE patient_id = 'never-wiped'"))
    migrate(services.database)
    yield services
    services.database.engine.dispose()


def test_ids_are_respelt_and_each_patient_has_their_own_diagnosis_again(clinic, services):
    with services.database.reading() as session:
        cases = {each.case.patient: each for each in confirmed_cases(session, "liver")}

    assert {patient: each.diagnosis for patient, each in cases.items()} == {
        "first-patient": "cirrhosis",
        "Jos\xe9-2": "healthy",
        "third-patient": "hepatitis",
    }
    # A dataset knows its rows by the old keys.
    assert cases["Jos\xe9-2"].keys == {released_key("1")} != cases["first-patient"].keys
    assert cases["third-patient"].keys == {released_key("2"), released_key(" 2")}
    assert len(search(clinic, patient_id="Jos\xe9-2")) == len(search(clinic, case_id="2")) == 2

    assert wiped(clinic, erase(clinic, "first-patient", "third-patient"))["records"] == 3
    assert not found_in_files(services.database, "first-patient", "third-patient", "never-wiped")
    assert len(search(clinic)) == 2

"""Once `wiped` is true, a search of the files finds nothing."""

import random
import sqlite3
from contextlib import closing
from datetime import timedelta

import psycopg
import pytest
import sqlalchemy as sa

from concilium.services.access.actors import Actor
from concilium.services.container import Services
from concilium.services.records.erasure import ErasureRequest
from concilium.settings import Settings
from concilium.storage.rows.base import first_id_at, now
from concilium.storage.rows.records import PredictionRow
from concilium.storage.wiping import postgresql, sqlite
from concilium.storage.wiping.wiper import Wiper
from concilium.worker.heartbeat import Heartbeat
from tests.records.trail import (
    ERASURES,
    EXTEND,
    ask,
    confirm,
    erase,
    found_in_files,
    named_table,
    search,
    wiped,
)
from tests.support.clinic import CASE, ok

TRACES = ("1.23456789", "visit-4711", "id-7x", "a comment on them")
on_sqlite = pytest.mark.parametrize("backend", ["sqlite"])
on_postgresql = pytest.mark.parametrize("backend", ["postgresql"])


def fill(clinic, services):
    """Eleven records of the patient `id-7x`, among 190 others."""
    secret = CASE | {"marker": 1.23456789}
    cases = [{"features": CASE, "patient_id": f"other-{n}"} for n in range(200)]
    cases[::20] = [{"features": secret, "patient_id": "id-7x", "case_id": "visit-4711"}] * 10
    cases.append({"features": secret, "case_id": "visit-4711"})
    results = ok(clinic.http.post("/v1/models/liver/predict/batch", json={"cases": cases}))
    ok(confirm(clinic, case_id="visit-4711"))
    feedback = PredictionRow.metadata.tables["card_feedback"]
    with services.database.appending() as connection:
        about = {"prediction_id": results["results"][0]["id"], "caller": "ehr", "at": now()}
        connection.execute(feedback.insert(), about | {"outcome": "accepted", "comment": TRACES[3]})
        connection.execute(sa.text("ANALYZE"))
    assert found_in_files(services.database, *TRACES) == set(TRACES)


def test_erasure_leaves_nothing_in_the_files_and_lists_who_still_holds_the_patient(
    served, services, monkeypatch
):
    monkeypatch.setattr(postgresql, "RECORDS_A_MOVE", 50)
    monkeypatch.setattr(postgresql, "SHELF_BYTES", 50_000)
    served.register(named_table(), name="named", patient="person")
    served.train(dataset="named")
    fill(served, services)

    erased = wiped(served, erase(served, "id-7x"))

    assert erased["records"] == 11
    [holder] = erased["still_held"]
    assert (holder["dataset"], holder["rows"], holder["versions"][0]["version"]) == ("named", 2, 2)
    assert [each["dataset"] for each in erased["unsearchable"]] == ["liver"]
    assert not found_in_files(services.database, *TRACES)
    ask(served, patient_id="other-1")
    assert (len(search(served)), len(search(served, patient_id="other-1"))) == (191, 2)
    assert ok(served.http.get(ERASURES)) == [erased]


@on_sqlite
def test_the_copies_that_sqlite_leaves_when_it_moves_rows_are_wiped(services):
    draw, database = random.Random(0), services.database
    marks = [f"{draw.random():.12f}-{'gone' if n % 2 else 'kept'}" for n in range(20_000)]
    with database.appending() as connection:
        connection.exec_driver_sql("CREATE TABLE marks (mark PRIMARY KEY)")
        connection.exec_driver_sql("INSERT INTO marks VALUES (?)", [(mark,) for mark in marks])
        connection.exec_driver_sql("DELETE FROM marks WHERE mark LIKE '%gone'")
    with database.autocommitting() as connection:
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
        assert found_in_files(database, "-gone"), "secure_delete alone would do"

        sqlite.wipe(database)

        assert not found_in_files(database, "-gone")
        assert connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
        assert set(connection.exec_driver_sql("SELECT * FROM marks").scalars()) == set(marks[::2])


def assert_waits_then_wipes(clinic, services, release):
    erased = erase(clinic, "id-7x")

    assert (erased["records"], erased["wiped"]) == (11, False)
    assert erased["waiting_for"]
    assert services.erasure.unwiped() == 1
    ask(clinic)
    assert not search(clinic, patient_id="id-7x")
    release()
    wiped(clinic, erased)
    assert not found_in_files(services.database, *TRACES)
    assert (len(search(clinic)), services.erasure.unwiped()) == (191, 0)


@on_sqlite
def test_wiping_waits_for_a_long_reader(served, services, monkeypatch):
    monkeypatch.setattr(sqlite, "_LOG_TRIES", 1)
    fill(served, services)
    with closing(sqlite3.connect(services.database.url.database, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM predictions")
        assert_waits_then_wipes(served, services, reader.rollback)


@on_postgresql
@pytest.mark.parametrize(
    ("is_elsewhere", "statement"),
    [
        (False, "SELECT 1"),
        (False, "SELECT count(*) FROM predictions"),
        (True, "SELECT pg_current_xact_id()"),
    ],
    ids=["snapshot", "reader", "write in another database"],
)
def test_wiping_waits_for_an_older_transaction(served, services, postgres, is_elsewhere, statement):
    fill(served, services)
    name = "postgres" if is_elsewhere else services.database.url.database
    with psycopg.connect(postgres.url(name)) as other:
        other.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        other.execute(statement)
        assert_waits_then_wipes(served, services, other.rollback)


@on_postgresql
def test_a_role_that_does_not_own_the_tables_leaves_the_wiping_to_one_that_does(served, services):
    fill(served, services)
    role = services.database.url.database
    with services.database.appending() as connection:
        connection.exec_driver_sql(f"CREATE ROLE {role} LOGIN")
        connection.exec_driver_sql(f"GRANT ALL ON ALL TABLES IN SCHEMA public TO {role}")
    url = services.database.url.set(username=role).render_as_string()
    limited = Services(Settings(home=services.settings.home, database_url=url))

    erased = limited.erasure.erase(
        ErasureRequest(patient_ids=["id-7x"]), Actor("operator", "", "test", "admin")
    )
    limited.database.engine.dispose()

    assert (erased.records, erased.wiped) == (11, False)
    assert "does not own" in erased.waiting_for
    wiped(served, {"id": erased.id})
    assert not found_in_files(services.database, *TRACES)


def test_a_worker_finishes_the_wiping_of_a_process_that_died(served, services, monkeypatch):
    fill(served, services)
    monkeypatch.setattr(Wiper, "wipe", lambda *_: None)
    monkeypatch.setattr("concilium.storage.wiping.wiper._LULL", timedelta())
    erased = erase(served, "id-7x")
    assert not erased["wiped"]

    Heartbeat(services).tend()

    wiped(served, erased)
    assert not found_in_files(services.database, *TRACES)


def test_retention_removes_only_older_records(served, services):
    old, kept = (ask(served, case_id=case) for case in ("visit-4711", "b"))
    backdated = first_id_at(now() - timedelta(days=32)) + old[16:]
    with services.database.appending() as connection:
        connection.execute(sa.update(PredictionRow).filter_by(id=old).values(id=backdated))
    ok(confirm(served, case_id="visit-4711"))

    assert ok(served.http.post("/v1/admin/retention", json={"days": 30})) == {"records": 1}

    [purge] = ok(served.http.get(ERASURES))
    assert wiped(served, purge)["patients"] == 0
    assert [each["id"] for each in search(served)] == [kept]
    assert not found_in_files(services.database, "visit-4711")


def test_an_erased_patient_leaves_the_datasets_and_then_the_files(clinic, services):
    extreme = "7.654321"
    clinic.register(
        named_table() + f"\nid-7x,50,male,{extreme},40,healthy".encode(), patient="person"
    )
    clinic.train(promote=True)
    erased = erase(clinic, "id-7x")
    remake = f"{ERASURES}/{erased['id']}/datasets"

    [remade] = ok(clinic.http.post(remake))

    assert (remade["version"], remade["rows"], remade["patients"]) == (2, 88, 44)
    assert clinic.http.post(remake).status_code == 409
    clinic.train()
    ok(clinic.promote(2))
    assert found_in_files(services.database, extreme)
    for path in ("models/liver/versions/1", "datasets/liver/versions/1"):
        assert clinic.http.delete(f"/v1/admin/{path}").is_success
    assert wiped(clinic, erased)["still_held"] == []
    assert not found_in_files(services.database, extreme)


@on_sqlite
def test_extension_carries_no_erased_patient_over(served, services, monkeypatch):
    for patient, marker in (("p", 1.0), ("q", 2.0), ("r", 3.0)):
        ok(confirm(served, prediction_id=ask(served, marker, patient_id=patient)))
    ok(served.http.post(EXTEND))
    erase(served, "p")
    store = services.datasets.store

    def store_after_an_erasure(*arguments):
        erase(served, "q")
        return store(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(services.datasets, "store", store_after_an_erasure)
        assert served.http.post(EXTEND).status_code == 409
    assert services.datasets.describe("liver").version == 2

    assert ok(served.http.post(EXTEND))["removed"] == 2
    assert set(services.datasets.load("liver").patients) == {"", "r"}


@on_sqlite
def test_an_imported_version_with_patients_rows_is_listed(served):
    served.train(params={"n_members": 3, "member": "knn"})
    exported = served.http.get("/v1/admin/models/liver/versions/2/export?force=true").content
    ok(served.http.post("/v1/admin/models/visitor/import/file", files={"file": exported}))

    imported = erase(served, "p")["unsearchable"][-1]

    assert imported["versions"] == [{"model": "visitor", "version": 1, "holds_rows": True}]

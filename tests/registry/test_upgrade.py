"""The first release's database, with states that its stored sample lacks, on both databases."""

import lzma
from datetime import UTC, datetime
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command

from concilium.services.container import Services
from concilium.services.jobs.stored_version import REFITTED
from concilium.settings import Settings
from concilium.storage.migrate import alembic_config, migrate
from concilium.storage.rows.registry import VersionRow
from tests.support.clinic import ok

SAMPLE = Path(__file__).parents[1] / "stored" / "format-1" / "database.xz"
COPIED = ("blob_parts", "datasets", "models", "jobs", "versions", "bindings", "actions", "keys")
THEN, LATER = datetime(2020, 1, 1, tzinfo=UTC), datetime(2021, 1, 1, tzinfo=UTC)


def released_rows(folder):
    file = folder / "sample.db"
    file.write_bytes(lzma.decompress(SAMPLE.read_bytes()))
    engine, tables = sa.create_engine(f"sqlite:///{file}", poolclass=sa.NullPool), sa.MetaData()
    tables.reflect(engine, only=COPIED)
    with engine.connect() as connection:
        rows = {
            name: [row._asdict() for row in connection.execute(tables.tables[name].select())]
            for name in COPIED
        }
    add_an_import_and_a_retired_model(rows)
    return rows


def add_an_import_and_a_retired_model(rows):
    model, version = rows["models"][0], rows["versions"][1] | {"job_id": None}
    rows["models"] += [model | {"name": name, "promotions": []} for name in ("visitor", "gone")]
    rows["versions"] += [
        version | {"model": "visitor", "version": 1, "dataset_id": None},
        version | {"model": "gone", "version": 4, "blob_id": None},
    ]
    rows["bindings"].append(rows["bindings"][0] | {"model": "gone"})
    for number, (action, subject, details) in enumerate(
        [
            ("version.import", "visitor", {"version": 1, "source": "liver, version 2"}),
            ("model.promote", "gone", {"version": 4}),
            ("version.delete", "gone", {"version": 4}),
        ]
    ):
        done = {"action": action, "subject": subject, "details": details}
        rows["actions"].append({"id": f"{number:027}0", "at": LATER, "actor": "admin"} | done)
    for name, models in {"one": ["gone"], "two": ["gone", "liver"]}.items():
        key = dict.fromkeys(("id", "name", "secret_hash"), name) | {"models": models}
        rows["keys"].append(rows["keys"][0] | key | {"role": "predict", "created_at": THEN})


@pytest.fixture
def services(backend, request, tmp_path):
    url = None
    if backend == "postgresql":
        server = request.getfixturevalue("postgres")
        url = server.url(server.create_database())
    services = Services(Settings(home=tmp_path, database_url=url))
    with services.database.writing() as session:
        command.upgrade(alembic_config(session.connection()), "0001")
        for name, rows in released_rows(tmp_path).items():
            session.execute(
                sa.Table(name, sa.MetaData(), autoload_with=session.connection()).insert(), rows
            )
    migrate(services.database)
    yield services
    services.database.engine.dispose()


def test_versions_gain_their_history_and_a_retired_name_starts_afresh(clinic, services):
    trained, imported = clinic.version(2), clinic.version(1, "visitor")
    assert (trained["trained_at"], trained["provenance"]) == (trained["created_at"], [])
    assert [each["dataset"] for each in trained["validations"]] == ["elsewhere"]
    assert (imported["trained_by"], imported["provenance"]) == (None, ["imported"])
    assert (imported["changes"][0]["model"], imported["changes"][0]["version"]) == ("liver", 2)
    assert clinic.http.get("/v1/models/visitor/versions/1/report.html").status_code == 200
    assert ok(clinic.http.get("/v1/admin/models/liver"))["served_since"]
    assert "retrain" in {job["purpose"] for job in ok(clinic.http.get("/v1/admin/jobs"))}

    assert not any(ok(clinic.http.get("/v1/admin/models/gone/card")).values())
    assert clinic.http.get("/v1/admin/models/gone/bindings").status_code == 404
    kept = [a for a in ok(clinic.http.get("/v1/admin/actions")) if a["action"] == "model.retire"]
    assert [action["details"] for action in kept] == [{"card": {"intended_use": "Testing"}}]
    keys = {key["name"]: key for key in ok(clinic.http.get("/v1/admin/keys"))}
    assert (bool(keys["one"]["revoked_at"]), keys["two"]["models"]) == (True, ["liver"])
    with services.database.reading() as session:
        gone = session.get_one(VersionRow, ("gone", 4))
        assert (set(gone.schema), gone.reference) == ({"target", "classes"}, {})
        assert session.get_one(VersionRow, ("liver", 2)).job_id


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_version_without_held_out_predictions_retrains_and_restates_and_says_how(clinic):
    shares = {"healthy": 0.9, "hepatitis": 0.05, "cirrhosis": 0.05}

    restated = clinic.run("versions/2/prevalence", prevalence=shares)["version"]
    retrained = clinic.run("retrain")["version"]

    assert (
        ok(clinic.predict(version=restated))["members"] == ok(clinic.predict(version=2))["members"]
    )
    report = clinic.report(restated)
    assert report["design"]["prevalence"] == pytest.approx(shares)
    assert REFITTED in report["notes"]
    gate = clinic.version(retrained)["gate"]
    assert gate["panels"][0]["name"] == "earlier rows"
    assert gate["notes"] == [REFITTED]

import re

import pytest
import sqlalchemy as sa
from alembic import command

from concilium.diagnosis.methods import METHODS
from concilium.errors import Conflict, InvalidInput
from concilium.settings import read_settings
from concilium.storage.database import Database
from concilium.storage.migrate import alembic_config, migrate
from tests.support.clinic import eventually, ok

any_backend = pytest.mark.parametrize("backend", ["sqlite"])


def test_the_migrations_build_the_tables_that_the_code_declares(services):
    with services.database.writing() as session:
        command.check(alembic_config(session.connection()))


def test_a_database_from_a_later_release_is_left_alone(services):
    with services.database.appending() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))

    with pytest.raises(Conflict, match="newer"):
        migrate(services.database)


def test_secrets_are_read_from_files(tmp_path, monkeypatch):
    (tmp_path / "url").write_text("postgres://user@db.example/concilium\n")
    (tmp_path / "password").write_text("p@ss/word\n")
    monkeypatch.setenv("CONCILIUM_DATABASE_URL_FILE", str(tmp_path / "url"))
    monkeypatch.setenv("CONCILIUM_DATABASE_PASSWORD_FILE", str(tmp_path / "password"))

    url = Database(read_settings()).url

    assert (url.host, url.password) == ("db.example", "p@ss/word")


@pytest.mark.parametrize(
    ("variable", "value"),
    [("JOB_SECONDS", "hunter2"), ("DATABASE_URL", "mysql://a:hunter2@b/c"), ("TLS_KEY", __file__)],
)
def test_a_bad_setting_is_named_and_not_quoted(variable, value, monkeypatch):
    monkeypatch.setenv(f"CONCILIUM_{variable}", value)

    with pytest.raises(InvalidInput, match=f"CONCILIUM_{variable}") as refusal:
        Database(read_settings())
    assert "hunter2" not in str(refusal.value)


@any_backend
def test_probes_and_docs_need_no_key_and_no_other_host(clinic):
    del clinic.http.headers["Authorization"]

    assert ok(clinic.http.get("/healthz")) == {"status": "ok"}
    eventually(lambda: clinic.http.get("/readyz").is_success)
    assets = re.findall(r'(?:src|href)="([^"]+)"', clinic.http.get("/docs").text)
    assert len(assets) == 3
    assert all(asset[0] == "/" and clinic.http.get(asset).is_success for asset in assets)


@any_backend
def test_the_description_is_whole_and_has_every_methods_parameters(clinic):
    response = clinic.http.get("/openapi.json")

    schemas = response.json()["components"]["schemas"]
    assert set(re.findall(r'"\$ref":"#/(?:components/schemas/)?([^"]+)', response.text)) <= set(
        schemas
    )
    for params in METHODS.values():
        assert "maximum" in str(schemas[params.__name__]["properties"]["n_members"])


@any_backend
def test_metrics_name_routes_and_models_only(served):
    served.predict(patient_id="4711x")
    served.http.get("/v1/admin/predictions/4711x")
    served.http.get("/4711x")

    text = served.http.get("/metrics").text

    assert 'route="/v1/models/{name}/predict",status="200"' in text
    assert 'route="/v1/admin/predictions/{prediction_id}",status="404"' in text
    assert 'concilium_served_version{model="liver"} 1.0' in text
    assert 'concilium_jobs{status="succeeded"} 1.0' in text
    assert "4711x" not in text


@any_backend
def test_every_error_is_a_problem_document_with_a_request_id(clinic, services, monkeypatch):
    monkeypatch.setattr(services.keys, "all", lambda: int("4711x"))
    as_json = {"Content-Type": "application/json"}
    responses = [
        (404, clinic.http.get("/nowhere")),
        (404, clinic.http.get("/v1/models/a%00b")),
        (405, clinic.http.put("/v1/models")),
        (413, clinic.http.post("/v1/admin/keys", content=b" " * 2**21, headers=as_json)),
        (422, clinic.http.post("/v1/admin/keys", content="{4711x", headers=as_json)),
        (422, clinic.http.post("/v1/admin/keys", data={"name": "4711x"})),
        (500, clinic.http.get("/v1/admin/keys")),
    ]

    for status, response in responses:
        assert response.status_code == response.json()["status"] == status
        assert response.headers["content-type"] == "application/problem+json"
        assert response.headers["x-request-id"]
        assert "4711x" not in response.text

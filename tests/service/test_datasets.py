import json

import pytest
import sqlalchemy as sa

from concilium.services.registry import blobs
from concilium.storage.rows.registry import BlobPartRow
from tests.support.clinic import ok, table


def stored_parts(services):
    with services.database.reading() as session:
        return session.scalar(sa.select(sa.func.count()).select_from(BlobPartRow))


def test_registration_describes_the_table(clinic):
    response = clinic.register()

    dataset = ok(response)
    assert response.status_code == 201
    assert (dataset["name"], dataset["version"], dataset["rows"]) == ("liver", 1, 90)
    assert dataset["classes"] == {"cirrhosis": 30, "healthy": 30, "hepatitis": 30}
    features = {feature["name"]: feature for feature in dataset["features"]}
    assert features["sex"]["categories"] == ["female", "male"]
    assert features["albumin"]["missing"] == table().count(b",,") > 0
    assert ok(clinic.http.get("/v1/admin/datasets/liver")) == dataset


def test_a_known_name_gets_a_new_version_and_the_old_one_stays(clinic):
    first, second = ok(clinic.register()), ok(clinic.register(table(seed=1)))

    assert second["version"] == 2
    assert second["digest"] != first["digest"]
    assert ok(clinic.http.get("/v1/admin/datasets/liver/versions/1")) == first
    assert [each["version"] for each in ok(clinic.http.get("/v1/admin/datasets"))] == [1, 2]


def test_options_reach_the_reader(clinic):
    response = clinic.register(
        b"Export\n" + table().replace(b",", b"|"),
        delimiter="|",
        header_row="2",
        ignore=["age", "sex"],
        columns=json.dumps({"albumin": {"unit": "g/L"}}),
        labels=json.dumps({"rename": {"hepatitis": "ill", "cirrhosis": "ill"}}),
    )

    dataset = ok(response)
    assert dataset["classes"] == {"healthy": 30, "ill": 60}
    assert [(f["name"], f.get("unit")) for f in dataset["features"]] == [
        ("marker", None),
        ("albumin", "g/L"),
    ]


def test_a_dry_run_reports_and_stores_nothing(clinic, services):
    response = clinic.register(dry_run="true")

    assert (response.status_code, ok(response)["rows"]) == (200, 90)
    assert ok(clinic.http.get("/v1/admin/datasets")) == []
    assert stored_parts(services) == 0


def test_what_cannot_be_learned_is_refused_and_leaves_nothing(clinic, services):
    one_class = table().replace(b"hepatitis", b"healthy").replace(b"cirrhosis", b"healthy")
    refusals = {
        "class": clinic.register(one_class),
        "rows": clinic.register(b"age,diagnosis\n"),
        "outcome": clinic.register(target="outcome"),
        "name": clinic.register(name="Liver Study"),
        "columns": clinic.register(columns="{not json"),
        "labels.merge": clinic.register(labels='{"merge": {}}'),
    }

    for cause, response in refusals.items():
        assert response.status_code == 422
        assert cause in response.json()["detail"]
    assert ok(clinic.http.get("/v1/admin/datasets")) == []
    assert stored_parts(services) == 0


def test_a_dataset_is_deleted_only_once_nothing_needs_it(clinic, services):
    clinic.register()
    job = ok(clinic.submit())
    assert job["id"] in clinic.http.delete("/v1/admin/datasets/liver").json()["detail"]
    clinic.finish(job)
    refused = clinic.http.delete("/v1/admin/datasets/liver/versions/1")
    assert refused.status_code == 409
    assert "model 'liver' version 1" in refused.json()["detail"]

    clinic.http.delete("/v1/admin/models/liver/versions/1")

    assert clinic.http.delete("/v1/admin/datasets/liver").status_code == 204
    assert clinic.http.get("/v1/admin/datasets/liver").status_code == 404
    assert stored_parts(services) == 0
    assert ok(clinic.register())["version"] == 2


def test_content_in_many_parts_comes_back_whole(clinic, services, monkeypatch):
    monkeypatch.setattr(blobs, "PART_BYTES", 100)

    digest = ok(clinic.register())["digest"]

    assert stored_parts(services) > 10
    assert services.datasets.load("liver").digest == digest


def test_parts_that_were_never_published_are_removed(clinic, services):
    clinic.register()
    published = stored_parts(services)
    with pytest.raises(ZeroDivisionError), services.blobs.storing(b"draft"):
        _ = 1 / 0
    with services.database.appending() as connection:
        connection.execute(sa.insert(BlobPartRow).values(("0" * 28, 0, b"of a killed process")))

    with services.blobs.storing(b"being written"):
        services.blobs.sweep()
        assert stored_parts(services) == published + 1

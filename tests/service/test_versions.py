import pytest
import sqlalchemy as sa

from concilium.errors import DamagedArtifact
from concilium.services.container import Services
from concilium.storage.rows.registry import BlobPartRow
from tests.support.clinic import ok, table

MODEL = "/v1/admin/models/liver"


def test_training_stores_a_version_and_does_not_serve_it(clinic):
    digest = ok(clinic.register())["digest"]

    job = clinic.train(seed=7)

    assert (job["version"], job["progress"]) == (1, 1)
    [version] = ok(clinic.http.get("/v1/models/liver/versions"))
    assert (version["served"], version["dataset_digest"]) == (False, digest)
    assert (version["recipe"]["seed"], version["recipe"]["params"]) == (7, {"n_members": 5})
    assert "scikit-learn" in version["libraries"]
    auroc = ok(clinic.http.get("/v1/models/liver/versions/1/report"))["metrics"]["auroc"]
    assert 0.7 < auroc["low"] < auroc["value"] < auroc["high"] <= 1
    assert "Promote" in clinic.predict().json()["detail"]
    assert ok(clinic.predict(version=1))["version"] == 1


def test_rollback_undoes_promotions_one_by_one(served):
    served.train(seed=1)
    served.train(seed=2)
    for version in (3, 2, 2):
        assert ok(served.promote(version))["served"]
        assert ok(served.predict())["version"] == version

    for version in (3, 1):
        assert ok(served.http.post(f"{MODEL}/rollback"))["version"] == version
        assert ok(served.predict())["version"] == version
    assert served.http.post(f"{MODEL}/rollback").status_code == 409
    assert served.promote(4).status_code == 404


def test_retraining_takes_the_served_recipe_to_the_newest_data(served):
    served.train(params={"n_members": 3})
    served.register(table(rows=120, seed=1))

    job = served.finish(ok(served.http.post(f"{MODEL}/retrain")))

    version = ok(served.http.get(f"/v1/models/liver/versions/{job['version']}"))
    assert (version["dataset_version"], version["recipe"]["params"]) == (2, {"n_members": 5})
    assert ok(served.http.get("/v1/models/liver"))["version"] == 1


def test_a_stated_prevalence_makes_a_version_with_the_same_members(served):
    order = {"prevalence": {"healthy": 0.98, "hepatitis": 0.01, "cirrhosis": 0.01}}

    served.finish(ok(served.http.post(f"{MODEL}/versions/1/prevalence", json=order)))

    before, after = ok(served.predict()), ok(served.predict(version=2))
    assert after["members"] == before["members"]
    assert after["probabilities"]["healthy"] > before["probabilities"]["healthy"]


def test_a_deleted_version_keeps_its_number_and_its_audit_records(served):
    answer = ok(served.predict())
    assert served.http.delete(f"{MODEL}/versions/1").status_code == 409
    served.train(seed=1, promote=True)

    assert served.http.delete(f"{MODEL}/versions/1").status_code == 204

    assert served.predict(version=1).status_code == 404
    assert served.http.post(f"{MODEL}/rollback").status_code == 409
    assert ok(served.http.get(f"/v1/admin/predictions/{answer['id']}"))["answer"] == answer
    assert served.http.delete(MODEL).status_code == 204
    assert served.predict().status_code == 404
    assert served.train()["version"] == 3


@pytest.mark.usefixtures("served")
def test_a_damaged_file_is_written_again_from_the_database(services):
    [file] = (services.settings.home / "models").iterdir()
    content = file.read_bytes()
    for harm in (file.unlink, lambda: file.write_bytes(content[:-1] + b"?")):
        harm()
        restarted = Services(services.settings)
        assert restarted.artifacts.load("liver").version == 1
        assert file.read_bytes() == content
        restarted.database.engine.dispose()


def test_a_version_damaged_in_the_database_cannot_be_promoted(clinic, services):
    clinic.register()
    clinic.train()
    services.files.remove(services.versions.get("liver", 1).digest)
    with services.database.appending() as connection:
        connection.execute(sa.update(BlobPartRow).values(content=b"damaged"))

    with pytest.raises(DamagedArtifact):
        services.versions.promote("liver", 1, "test")
    assert ok(clinic.http.get("/v1/models")) == [
        {"name": "liver", "version": None, "shadow_version": None}
    ]

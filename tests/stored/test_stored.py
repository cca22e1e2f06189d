"""What an earlier release stored opens whole, and gives the same answers."""

import json
import lzma
import shutil
from pathlib import Path

import pytest

from concilium.storage.migrate import migrate
from tests.support.clinic import ok

FOLDERS = sorted(path.parent for path in Path(__file__).parent.glob("*/database.xz"))
pytestmark = [
    pytest.mark.parametrize("backend", ["sqlite"]),
    pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name),
]


@pytest.fixture
def services(services, folder):
    with (
        lzma.open(folder / "database.xz") as old,
        Path(services.database.url.database).open("wb") as new,
    ):
        shutil.copyfileobj(old, new)
    migrate(services.database)
    return services


@pytest.fixture
def said(folder):
    return json.loads(lzma.decompress((folder / "said.json.xz").read_bytes()))


def assert_holds(now, then):
    """A later release may add fields, and another processor may round the last digits its way."""
    if isinstance(then, dict):
        for name in then:
            assert_holds(now[name], then[name])
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == pytest.approx(then, abs=1e-8)


def test_records_reports_and_datasets_read_as_they_did(clinic, services, said):
    for path, then in said["read"].items():
        assert_holds(ok(clinic.http.get(path)), then)
    for dataset in services.datasets.all():
        assert len(services.datasets.load(dataset.name, dataset.version).y) == dataset.rows
    watched = ok(clinic.http.get("/v1/admin/models/liver/monitoring?version=2"))
    assert watched["version"] == 2
    assert clinic.finish(ok(clinic.http.post("/v1/admin/models/liver/retrain")))["version"]


def test_every_kind_of_model_answers_as_it_did(clinic, said):
    for asked in said["asked"]:
        then = asked["answer"]
        assert_holds(ok(clinic.http.get(f"/v1/admin/predictions/{then['id']}"))["answer"], then)
        now = clinic.predict(asked["features"], version=then["version"], case_id=then["case_id"])
        if None not in asked["features"].values():
            assert_holds(ok(now) | {"id": then["id"]}, then)
        else:  # A gap is averaged over now, where format 1 filled it with one value.
            assert ok(now)["warnings"] == then["warnings"]
            assert then["prediction"] in ok(now)["prediction_set"]


def test_an_exported_version_imports(clinic, said):
    ok(
        clinic.http.post(
            "/v1/admin/models/copy/import/file", files={"file": said["exported"].encode()}
        )
    )

    first = said["asked"][0]
    now = ok(clinic.predict(first["features"], model="copy", version=1))
    assert_holds(now["probabilities"], first["answer"]["probabilities"])

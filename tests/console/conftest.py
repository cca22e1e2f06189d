import sqlite3
from contextlib import closing

import pytest

from concilium.services.access.keys import KeyRequest
from tests.console.browsing import Browser
from tests.support.clinic import bearer, ok


@pytest.fixture
def backend():
    """Only the sessions' own tests depend on the database's kind."""
    return "sqlite"


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    return tmp_path_factory.mktemp("trained") / "concilium.db"


@pytest.fixture
def served(clinic, services, trained):
    """The suite's `served`, trained once and then copied. Ask for it before `admin`."""
    live = services.database.engine.url.database
    if trained.exists():
        _copy(trained, live)
        key = services.keys.create(KeyRequest(name="admin", role="admin"), "test").key
        clinic.http.headers.update(bearer(key))
    else:
        clinic.register()
        clinic.train(promote=True)
        _copy(live, trained)
    return clinic


@pytest.fixture
def new_browser(clinic):
    """Signed in with the key, if one is given."""

    def start(key=None, **options):
        browser = Browser(clinic.http.app, **options)
        if key:
            assert browser.sign_in(key).path == "/"
        return browser

    return start


@pytest.fixture
def admin(clinic, new_browser):
    return new_browser(clinic.new_key("admin")["key"])


@pytest.fixture
def copy_version(served):
    """Another version of `liver`, or the first of another model. Quicker than training one."""

    def copy(model="liver"):
        file = served.http.get("/v1/admin/models/liver/versions/1/export").content
        path = f"/v1/admin/models/{model}/import/file"
        return ok(served.http.post(path, files={"file": file}))["version"]

    return copy


@pytest.fixture
def finish(clinic, admin):
    """Run the job whose page this is, and open the page again."""

    def run(page):
        assert page.path.startswith("/jobs/"), page.text
        job = clinic.finish({"id": page.path.removeprefix("/jobs/")})
        assert job["status"] == "succeeded", job["error"]
        return admin.open(page.path)

    return run


def _copy(source, target):
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new)

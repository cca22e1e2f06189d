import functools
import os
import shutil
import threading

import pytest
from starlette.testclient import TestClient

from concilium.diagnosis.scoring.warm_up import compile_kernels
from concilium.server.application import create_application
from concilium.services.access.keys import KeyRequest
from concilium.services.container import Services
from concilium.services.jobs.execution import execute
from concilium.settings import Settings
from concilium.storage.database import Database
from concilium.storage.migrate import migrate
from tests.support.clinic import Clinic, bearer
from tests.support.postgres import Postgres, find_programs
from tests.support.servers import Site

_compile_once = functools.cache(compile_kernels)


@pytest.fixture(scope="session", autouse=True)
def _no_settings_from_the_shell():
    """A developer's own CONCILIUM_DATABASE_URL must never receive a test's writes."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("CONCILIUM_")]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def postgres():
    if find_programs() is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def backend(request):
    """Override with `parametrize("backend", ["sqlite"])` where storage plays no part."""
    return request.param


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    home = tmp_path_factory.mktemp("template")
    _migrate(Settings(home=home))
    return home / "concilium.db"


@pytest.fixture(scope="session")
def postgres_template(postgres):
    name = postgres.create_database()
    _migrate(Settings(database_url=postgres.url(name)))
    return name


@pytest.fixture
def services(backend, request, tmp_path):
    """On a new, migrated database."""
    url = None
    if backend == "sqlite":
        shutil.copy(request.getfixturevalue("sqlite_template"), tmp_path)
    else:
        server = request.getfixturevalue("postgres")
        url = server.url(server.create_database(request.getfixturevalue("postgres_template")))
    services = Services(Settings(home=tmp_path, database_url=url))
    yield services
    # One that outlived the test would open a connection that nothing closes.
    for thread in threading.enumerate():
        if thread.name in ("tidier", "warm-up", "wiper"):
            thread.join(30)
    services.database.engine.dispose()


@pytest.fixture
def clinic(services):
    """The application in this process. Its jobs run when a test waits for them."""

    class Inline(Clinic):
        def finish(self, job):
            if services.attempts.start(job["id"]):
                execute(services, job["id"])
            return self.job(job)

    # Not on the application's thread: compiling swaps the warning filters that the tests set.
    _compile_once()
    key = services.keys.create(KeyRequest(name="admin", role="admin"), "test").key
    with TestClient(create_application(services), headers=bearer(key)) as http:
        yield Inline(http)


@pytest.fixture
def served(clinic):
    """With the dataset `liver`, and version 1 of the model `liver` promoted."""
    clinic.register()
    clinic.train(promote=True)
    return clinic


@pytest.fixture
def site(backend, request, tmp_path):
    """An empty installation, for real processes."""
    url = None
    if backend == "postgresql":
        server = request.getfixturevalue("postgres")
        url = server.url(server.create_database())
    with Site(tmp_path, url) as site:
        yield site


def _migrate(settings):
    database = Database(settings)
    migrate(database)
    database.engine.dispose()

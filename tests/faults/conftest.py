import pytest

from tests.support.clinic import eventually


@pytest.fixture
def open_site():
    """Start a site's API, with `liver` trained and served. Its worker has stopped by then."""

    def start(site, *arguments, **options):
        server, worker = site.serve(*arguments, **options), site.start("worker")
        clinic = site.clinic(server, site.admin_key())
        clinic.register()
        clinic.train(promote=True)
        clinic.bind()
        worker.terminate()
        worker.wait()
        eventually(lambda: clinic.http.get("/readyz").is_success)
        return server, clinic

    return start

import pytest

from concilium.services.container import Services
from concilium.services.jobs.execution import execute
from tests.support.clinic import eventually, ok


@pytest.fixture
def open_site():
    """Start a site's API, with `liver` trained and served. No worker runs."""

    def start(site, *arguments, **options):
        clinic = site.clinic(server := site.serve(*arguments, **options), site.admin_key())
        clinic.register()
        job = ok(clinic.submit(promote=True))
        # Here, since a worker takes longer to start than to fit.
        services = Services(site.settings)
        services.attempts.start(job["id"])
        execute(services, job["id"])
        services.database.engine.dispose()
        clinic.bind()
        eventually(lambda: clinic.http.get("/readyz").is_success)
        return server, clinic

    return start

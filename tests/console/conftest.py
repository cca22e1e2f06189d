import pytest

from tests.console.browsing import Browser


@pytest.fixture
def backend():
    """Only the sessions' own tests depend on the database's kind."""
    return "sqlite"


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
def finish(clinic, admin):
    """Run the job whose page this is, and open the page again."""

    def run(page):
        assert page.path.startswith("/jobs/"), page.text
        job = clinic.finish({"id": page.path.removeprefix("/jobs/")})
        assert job["status"] == "succeeded", job["error"]
        return admin.open(page.path)

    return run

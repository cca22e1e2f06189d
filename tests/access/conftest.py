import warnings

import pytest
from starlette.testclient import TestClient

from concilium.server.application import create_application
from concilium.services.container import Services
from tests.console.browsing import Browser, Page
from tests.support.provider import MockProvider

BASE_URL = "https://concilium.test"


@pytest.fixture(scope="session")
def _provider():
    with MockProvider() as provider:
        yield provider


@pytest.fixture
def provider(_provider, monkeypatch):
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    _provider.replies.clear()
    _provider.asked.clear()
    with warnings.catch_warnings():
        # The mock's use of Authlib's server side. Our own use of Authlib must still not warn.
        servers = r"oidc_provider_mock|authlib\.(jose|oidc\.core\.grants|oauth2\.rfc6749|.*flask)"
        warnings.filterwarnings("ignore", category=DeprecationWarning, module=servers)
        yield _provider


class Staff(Browser):
    """A browser whose user has an account at the provider."""

    def __init__(self, http, provider):
        self.http = http
        self._provider = provider

    def leave(self, path="/"):
        """Follow the sign-in page's link. Returns the address at the provider."""
        [link] = [link for link in self.open(path).links if "/sign-in/provider" in link]
        return self.http.get(link, follow_redirects=False).headers["location"]

    def come_back(self, address):
        return Page(self.http.get(address))

    def enter(self, *groups, subject="u1", path="/", **claims):
        claims = {"groups": groups} | claims
        return self.come_back(self._provider.vouch(self.leave(path), subject, **claims))

    @property
    def is_in(self):
        return self.open("/").path == "/"


@pytest.fixture
def hospital(clinic, services, provider, tmp_path):
    """Restart `clinic`'s application with a provider. Gives a maker of browsers."""
    started = []

    def start(**registration):
        file = provider.write_settings(tmp_path, BASE_URL, **registration)
        started.append(Services(services.settings.model_copy(update={"oidc_file": file})))
        app = create_application(started[-1])
        clinic.http = TestClient(app, headers=clinic.http.headers)
        return lambda: Staff(TestClient(app, base_url=BASE_URL), provider)

    yield start
    for each in started:
        each.database.engine.dispose()

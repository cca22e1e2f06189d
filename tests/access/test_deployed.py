"""As a hospital runs it: several processes on PostgreSQL, behind a proxy that ends TLS."""

from contextlib import ExitStack

import httpx2
import pytest

from concilium.console.cookies import SESSION
from tests.access.conftest import Staff
from tests.access.proxy import ADDRESS, Proxy
from tests.support.clinic import bearer, eventually, ok, table


@pytest.mark.parametrize("backend", ["postgresql"])
def test_the_console_works_behind_a_proxy_and_access_ends_in_every_process(site, provider):
    with ExitStack() as stack:
        proxy = stack.enter_context(Proxy())
        key = site.admin_key()
        site.environment |= {
            "CONCILIUM_OIDC_FILE": str(provider.write_settings(site.home, proxy.address)),
            "FORWARDED_ALLOW_IPS": ADDRESS,
        }
        servers = [site.serve(), site.serve()]
        proxy.serve(*servers)
        first, second = (site.clinic(server, key).http for server in servers)

        def browser(address="127.0.0.1"):
            way = httpx2.HTTPTransport(verify=proxy.trust, local_address=address)
            http = httpx2.Client(
                base_url=proxy.address, transport=way, follow_redirects=True, timeout=60
            )
            return Staff(stack.enter_context(http), provider)

        # Each step of the sign-in, and of an upload, meets another process than the last.
        person = browser()
        page = person.enter("it", path="/keys")
        assert (page.path, page.response.url.scheme) == ("/keys", "https")
        assert {cookie.name: cookie.secure for cookie in person.http.cookies.jar}[SESSION]
        for path in ("/", "/console", "/console/keys/"):
            assert str(person.http.get(path).url).startswith(f"{proxy.address}/console/")
        assert person.upload(content=table()).status == 200

        # One workstation's wrong keys shut out no other.
        guesser, holder = browser("127.0.0.3"), browser()
        assert [guesser.sign_in("wrong").status for _ in range(11)][-2:] == [401, 429]
        ward = ok(first.post("/v1/admin/keys", json={"name": "ward", "role": "predict"}))
        assert holder.sign_in(ward["key"]).path == "/"

        def statuses():
            asked = (
                http.get("/v1/models", headers=bearer(ward["key"])) for http in (first, second)
            )
            return [response.status_code for response in asked]

        assert statuses() == [200, 200]
        person.submit(person.open("/keys"), action=f"/keys/{ward['id']}/revoke")
        eventually(lambda: statuses() == [401, 401], seconds=2)
        assert not any(holder.is_in for _ in servers)

        [known] = ok(first.get("/v1/admin/people"))
        second.delete(f"/v1/admin/people/{known['id']}/sessions")
        assert not any(person.is_in for _ in servers)

    logs = "".join(server.log.read_text() for server in servers)
    assert "/console/sign-in/callback" in logs
    assert not any(secret in logs for secret in ("a-secret", "code=", ward["key"]))

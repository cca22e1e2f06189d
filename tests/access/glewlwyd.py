"""Sign-in through a real provider, in a real browser. Not part of the suite:

apt install glewlwyd chromium-driver
pytest tests/access/glewlwyd.py
"""

import json
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import httpx2
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from selenium import webdriver
from selenium.common import WebDriverException
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from tests.access.proxy import ADDRESS, Proxy
from tests.support.clinic import eventually, ok
from tests.support.postgres import free_port
from tests.support.provider import GROUPS

PASSWORD = "password"  # Also that of a new Glewlwyd's admin.
USERS = {"doctor": ["hepatology", "audit"], "operator": ["it"], "visitor": ["canteen"]}


@pytest.fixture
def proxy():
    with Proxy() as proxy:
        yield proxy


@pytest.fixture
def issuer(tmp_path, proxy):
    """Glewlwyd on a free port, over TLS, with Concilium as its client."""
    address = f"https://localhost:{(port := free_port())}"
    proxy.authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    both = tmp_path / "provider.pem"
    proxy.authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(both)
    with closing(sqlite3.connect(tmp_path / "provider.db")) as database:
        schema = Path("/usr/share/dbconfig-common/data/glewlwyd/install/sqlite3")
        database.executescript(schema.read_text())
    pages = shutil.copytree(
        "/usr/share/glewlwyd/webapp",
        tmp_path / "pages",
        ignore=shutil.ignore_patterns("config.json"),
    )
    shutil.copy("/etc/glewlwyd/config-2.7.json/config.json", pages)
    settings = Path("/etc/glewlwyd/glewlwyd.conf").read_text()
    for name, value in {
        "port": port,
        "external_url": address,
        "static_files_path": f"{pages}/",
        "use_secure_connection": True,
        "secure_connection_key_file": str(both),
        "secure_connection_pem_file": str(both),
        "path": str(tmp_path / "provider.db"),
    }.items():
        settings = re.sub(rf"(?m)^ *{name} ?=.*", f"{name}={json.dumps(value)}", settings)
    settings = re.sub(r"(secure_connection_ca_file|cookie_domain).*", "", settings)
    settings += 'bind_address="127.0.0.1"\n'
    (tmp_path / "provider.conf").write_text(settings)
    with (
        subprocess.Popen(["glewlwyd", f"--config-file={tmp_path}/provider.conf"]) as process,
        httpx2.Client(base_url=f"{address}/api", verify=proxy.trust, trust_env=False) as admin,
    ):
        try:
            eventually(lambda: signs_in(admin), seconds=20)
            register(admin, f"{address}/api/oidc", proxy.address)
            yield f"{address}/api/oidc"
        finally:
            process.kill()


def signs_in(admin):
    with suppress(httpx2.TransportError):
        return admin.post("/auth/", json={"username": "admin", "password": PASSWORD}).is_success


def register(admin, issuer, base_url):
    key, pem = rsa.generate_private_key(65537, 2048), serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    public = key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
    users = ok(admin.get("/mod/user/database"))
    users["parameters"]["data-format"]["groups"] = {"multiple": True, "read": True, "write": True}
    admin.put("/mod/user/database", json=users).raise_for_status()
    admin.put("/mod/user/database/reset/").raise_for_status()
    openid = ok(admin.get("/scope/openid")) | {"password_required": True}
    admin.put("/scope/openid", json=openid).raise_for_status()
    parameters = {
        "iss": issuer,
        "jwt-type": "rsa",
        "jwt-key-size": "256",
        "key": private.decode(),
        "cert": public.decode(),
        "auth-type-code-enabled": True,
        "auth-type-refresh-enabled": True,
        "pkce-allowed": True,
        "pkce-required": True,
        "name-claim": "mandatory",
        "claims": [{"name": "groups", "user-property": "groups", "mandatory": True}],
    }
    client = {
        "client_id": "concilium",
        "confidential": True,
        "password": "a-secret",
        "redirect_uri": [f"{base_url}/console/sign-in/callback"],
        "authorization_type": ["code"],
        "token_endpoint_auth_method": ["client_secret_basic"],
    }
    shared = {"scope": ["openid"], "password": PASSWORD}
    for path, entry in [
        ("/mod/plugin/", {"module": "oidc", "name": "oidc", "parameters": parameters}),
        ("/client/", client),
        *(("/user/", shared | {"username": n, "name": n, "groups": g}) for n, g in USERS.items()),
    ]:
        response = admin.post(path, json=entry)
        assert response.is_success, (path, response.text)


@pytest.fixture
def chromium():
    options = webdriver.ChromeOptions()
    options.accept_insecure_certs = True
    options.add_argument(
        "--host-resolver-rules=MAP localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    )
    for flag in (
        "headless=new",
        "no-sandbox",
        "no-proxy-server",
        "window-size=1200,1100",
        "disable-dev-shm-usage",
    ):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(
        options, webdriver.ChromeService(shutil.which("chromedriver"))
    ) as browser:
        browser.implicitly_wait(20)
        yield browser


@pytest.mark.parametrize("backend", ["sqlite"])
def test_three_people_take_turns_at_one_workstation(site, proxy, issuer, chromium):
    registration = {"issuer": issuer, "client_id": "concilium", "client_secret": "a-secret"}
    registration |= {"base_url": proxy.address, "groups": GROUPS, "scopes": []}
    registration |= {"ca_file": str(site.home / "authority.pem")}
    (file := site.home / "oidc.json").write_text(json.dumps(registration))
    key = site.admin_key()
    server = site.serve(CONCILIUM_OIDC_FILE=str(file), FORWARDED_ALLOW_IPS=ADDRESS)
    proxy.serve(server)

    def use(found, *keys):
        """Type into an element, or click it. The provider's page is redrawn as it loads."""

        def is_done():
            with suppress(WebDriverException):
                element = chromium.find_element(By.XPATH, found)
                element.send_keys(*keys) if keys else element.click()
                return True

        eventually(is_done, seconds=20)

    def press(text):
        use(f"//*[self::a or self::button][normalize-space()='{text}']")

    seen = {}
    for user in USERS:
        chromium.get(f"{proxy.address}/console/keys")
        press("Sign in with your staff account")
        # The provider offers the name of whoever came before, and must ask for a password again.
        use("//*[@id='username']", Keys.CONTROL, "a", Keys.NULL, user)
        use("//*[@id='password']", PASSWORD, Keys.ENTER)
        press("Continue")
        eventually(lambda: chromium.current_url.startswith(proxy.address), seconds=20)
        seen[user] = chromium.find_element(By.TAG_NAME, "main").text
        if user != "visitor":
            press("Sign out")

    people = ok(site.clinic(server, key).http.get("/v1/admin/people"))
    assert {person["name"]: (person["roles"], person["models"]) for person in people} == {
        "doctor": (["auditor", "predict"], ["liver"]),
        "operator": (["admin"], None),
        "visitor": ([], None),
    }
    assert ["Make a key" in text for text in seen.values()] == [False, True, False]
    assert "None of your groups" in seen["visitor"]

import asyncio

import pytest

from concilium.console.app import PAGES
from concilium.console.cookies import SESSION, form_token
from tests.support.clinic import ok

NAMES = {"model": "liver", "dataset": "liver", "version": 1}
NAMES |= dict.fromkeys(("job_id", "record_id", "key_id", "person_id"), "0a")
ROUTES = [(page.method, page.path.format(**NAMES)) for page in PAGES]
GUARDED = [(method, path) for method, path in ROUTES if not path.startswith("/sign-in")]
# Stated apart from the pages' own rules, so that opening a page by mistake fails here.
OF_A_MODEL = {
    ("GET", "/models/liver"),
    ("GET", "/models/liver/case"),
    ("GET", "/models/liver/versions/1"),
    ("GET", "/models/liver/versions/1/download"),
    ("GET", "/models/liver/versions/1/case"),
    ("POST", "/models/liver/versions/1/case"),
}
OF_ANY_SESSION = {("GET", "/"), ("GET", "/typing"), ("POST", "/sign-out")}


def send(browser, method, path, token=None, **options):
    if token is None:
        token = form_token(browser.http.cookies.get(SESSION, ""))
    data = {"token": token} if method == "POST" else None
    return browser.http.request(
        method, f"/console{path}", data=data, follow_redirects=False, **options
    )


def test_every_route_needs_a_live_session(clinic, new_browser):
    key = clinic.new_key("admin")
    revoked, guessed, signed_out = new_browser(key["key"]), new_browser(), new_browser()
    clinic.http.delete(f"/v1/admin/keys/{key['id']}")
    guessed.http.cookies.set(SESSION, "a-guess")
    leaving = new_browser(clinic.new_key("admin")["key"])
    signed_out.http.cookies.set(SESSION, leaving.http.cookies[SESSION])
    assert signed_out.open("/keys").path == "/keys"
    leaving.submit(leaving.open("/"), action="/sign-out")

    for browser in (new_browser(), revoked, guessed, signed_out):
        for route in GUARDED:
            assert send(browser, *route).headers["location"].startswith("/console/sign-in"), route


def test_every_route_refuses_the_wrong_role_or_model(clinic, new_browser):
    allowed = new_browser(clinic.new_key(models=["liver"])["key"])
    elsewhere = new_browser(clinic.new_key(models=["kidney"])["key"])

    for route in set(GUARDED) - OF_ANY_SESSION:
        assert (send(allowed, *route).status_code == 403) == (route not in OF_A_MODEL), route
        assert send(elsewhere, *route).status_code == 403, route
    assert new_browser().sign_in(clinic.new_key("monitor")["key"]).status == 403


def test_every_post_needs_its_own_token(clinic, admin, new_browser):
    other = new_browser(clinic.new_key("admin")["key"])
    [foreign] = other.open("/").forms["/sign-out"]["token"]
    before = ok(clinic.http.get("/v1/admin/actions"))

    for path in (path for method, path in ROUTES if method == "POST"):
        for token in ("", "é", foreign):
            assert send(admin, "POST", path, token).status_code == 403, path
        assert send(admin, "POST", path, headers={"Sec-Fetch-Site": "same-site"}).status_code == 403
    assert send(new_browser(), "POST", "/sign-in", form_token("")).status_code == 403
    assert ok(clinic.http.get("/v1/admin/actions")) == before


def test_a_stranger_is_turned_away_before_the_body_is_read(clinic):
    sent, read = [], []

    async def receive():
        read.append(True)
        return {"type": "http.disconnect"}

    async def record(message):
        sent.append(message)

    headers = [(b"content-type", b"multipart/form-data; boundary=x"), (b"content-length", b"9")]
    scope = {"type": "http", "method": "POST", "path": "/console/upload/file", "headers": headers}
    asyncio.run(clinic.http.app(scope | {"query_string": b""}, receive, record))

    assert (sent[0]["status"], read) == (303, [])


def test_sign_in_leads_only_within_the_console(clinic, new_browser):
    key, browser = clinic.new_key("admin")["key"], new_browser()
    assert browser.submit(browser.open("/keys"), {"key": f" {key} "}).path == "/keys"

    for wanted in ("//example.org", "https://example.org", "/../docs", "/\\example.org", "/a\nb"):
        typed = {"key": key, "next": wanted}
        page = browser.submit(browser.open("/sign-in"), typed, follow_redirects=False)
        assert page.response.headers["location"] == "/console/"


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_cookies_are_hidden_from_scripts_and_other_sites(clinic, new_browser, scheme):
    browser = new_browser(base_url=f"{scheme}://testserver")
    form = browser.open("/sign-in")
    signed_in = browser.submit(form, {"key": clinic.new_key()["key"]}, follow_redirects=False)

    for page in (form, signed_in):
        flags = page.response.headers["set-cookie"].split("; ")
        assert {"HttpOnly", "SameSite=lax", "Path=/console"} <= set(flags)
        assert ("Secure" in flags) == (scheme == "https")


def test_failed_sign_ins_are_limited_and_never_echoed(new_browser):
    browser = new_browser()

    pages = [browser.sign_in("cnc_mistyped") for _ in range(11)]

    assert [page.status for page in pages] == [401] * 10 + [429]
    assert not any("mistyped" in page.response.text for page in pages)


def test_errors_are_pages(admin):
    for path in ("/nowhere", "/models/none", "/models/A%22", f"/models/a/versions/{'9' * 30}"):
        page = admin.open(path)
        assert (page.status, page.element("main") is not None) == (404, True), path
    too_long = admin.submit(admin.open("/keys"), {"name": "x" * 2**20})
    assert (too_long.status, "1 MB" in too_long.text) == (413, True)
    assert admin.http.get("/").url.path == admin.http.get("/console").url.path == "/console/"

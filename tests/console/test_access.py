import asyncio
import re

import pytest

from concilium.console.app import PAGES
from concilium.console.cookies import SESSION, form_token
from tests.support.clinic import ok


def _concrete(path):
    return re.sub(r"{\w+}", "1", re.sub(r"{(model|dataset)}", "liver", path))


ROUTES = [(page.method, _concrete(page.path)) for page in PAGES]
GUARDED = [(method, path) for method, path in ROUTES if not path.startswith("/sign-in")]
OF_ANY_SESSION = {("GET", "/"), ("GET", "/typing"), ("POST", "/sign-out")}
# Stated apart from the pages' own rules, so that opening a page by mistake fails here.
READING = r"GET /models/liver(/versions/1(/validations/1)?(/download)?)?"
ANSWERING = r"\w+ /models/liver(/versions/1)?/(case|answers/.*|score/file|outcomes(/file)?)"
WORK = r"GET /(datasets(/liver/versions/1)?|jobs.*|models/liver/(monitoring|alarms|bindings.*))"
WORK += r"|POST /models/liver/bindings/draft/file"
# Confirming a record's diagnosis needs two permissions, and has a test of its own.
RECORDS = r"\w+ /audit.*|GET /models/liver/feedback"
MAY = {
    "admin": [r".*"],
    "data_scientist": [r"\w+ /(?!keys|people|actions|erasures|retention|.*/approve$).*"],
    "approver": [READING, ANSWERING, WORK, r"POST /models/.*/(approve|promote|rollback)"],
    "auditor": [READING, WORK, RECORDS, r"GET /(actions|keys|erasures.*)"],
    "predict": [READING, ANSWERING],
}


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


def refused(browser):
    pages = set(GUARDED) - OF_ANY_SESSION
    return {route for route in pages if send(browser, *route).status_code == 403}


def test_an_auditor_reads_a_record_and_cannot_confirm_it(served, new_browser):
    path = f"/audit/{ok(served.predict())['id']}"
    auditor = new_browser(served.new_key("auditor")["key"])

    assert auditor.open(path).status == 200
    token = form_token(auditor.http.cookies[SESSION])
    form = {"token": token, "model": "liver", "diagnosis": "healthy"}
    assert auditor.http.post(f"/console{path}/outcome", data=form).status_code == 403


@pytest.mark.parametrize("role", MAY)
def test_every_page_with_every_role(clinic, new_browser, role):
    allowed = {route for route in GUARDED if re.fullmatch("|".join(MAY[role]), " ".join(route))}

    browser = new_browser(clinic.new_key(role)["key"])

    assert refused(browser) == set(GUARDED) - OF_ANY_SESSION - allowed


def test_no_page_opens_to_another_models_key_or_to_a_monitor(clinic, new_browser):
    elsewhere = new_browser(clinic.new_key(models=["kidney"])["key"])

    assert refused(elsewhere) == set(GUARDED) - OF_ANY_SESSION
    assert new_browser().sign_in(clinic.new_key("monitor")["key"]).status == 403


def test_what_was_sent_after_the_session_ended_is_named_back_on_its_page(clinic, new_browser):
    key = clinic.new_key("admin")["key"]
    browser = new_browser(key)
    keys = browser.open("/keys")
    revoke = next(action for action in keys.forms if action.endswith("/revoke"))

    for action, lost in (("/keys", "No key was made"), (revoke, "The key was not revoked")):
        browser.submit(browser.open("/"), action="/sign-out")
        sign_in = browser.submit(keys, {"name": "lost"}, action)
        assert (sign_in.path, "was not saved" in sign_in.text) == ("/sign-in", True)
        back = browser.submit(sign_in, {"key": key})
        assert (back.path, lost in back.text) == ("/keys", True)
    assert [each["revoked_at"] for each in ok(clinic.http.get("/v1/admin/keys"))] == [None] * 2


def test_revoking_the_last_admin_key_warns_first(clinic, admin):
    def warnings():
        asked = (found.get("data-confirm", "") for _, found in admin.open("/keys").elements)
        return sum("No other admin key works" in question for question in asked)

    assert warnings() == 0
    clinic.http.delete(f"/v1/admin/keys/{ok(clinic.http.get('/v1/admin/keys'))[0]['id']}")
    assert warnings() == 1


def test_the_form_makes_a_key_that_expires(clinic, admin):
    page = admin.open("/keys")
    assert admin.submit(page, {"name": "a", "expires_in_days": "soon"}).invalid == [
        "expires_in_days"
    ]

    admin.submit(page, {"name": "a", "role": "auditor", "expires_in_days": "30"})

    made = ok(clinic.http.get("/v1/admin/keys"))[-1]
    assert (made["role"], made["expires_at"] > made["created_at"]) == ("auditor", True)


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

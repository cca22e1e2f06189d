import socket
import time
from concurrent.futures import ThreadPoolExecutor

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from concilium.errors import InvalidInput
from concilium.services.access import people
from concilium.services.access import provider as flow
from tests.support.clinic import ok
from tests.support.provider import GROUPS, query_of

DISCOVERY = "/.well-known/openid-configuration"
KEY, OTHER_KEY = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))

both_backends = pytest.mark.parametrize("backend", ["sqlite", "postgresql"])


@pytest.fixture
def backend():
    return "sqlite"


@pytest.fixture
def new_staff(hospital):
    return hospital()


def reissue(provider, key=KEY, algorithm="ES256", **changes):
    """From now on the provider publishes KEY, and its ID tokens have these claims changed."""

    def token(reply):
        claims = jwt.decode(reply["id_token"], options={"verify_signature": False}) | changes
        claims = {name: value for name, value in claims.items() if value is not None}
        return reply | {"id_token": jwt.encode(claims, key, algorithm, {"kid": "k"})}

    public = jwt.algorithms.ECAlgorithm.to_jwk(KEY.public_key(), as_dict=True) | {"kid": "k"}
    provider.replies |= {"/jwks": lambda _: {"keys": [public]}, "/oauth2/token": token}


@both_backends
def test_a_person_lands_on_the_wanted_page_and_acts_under_one_id(clinic, new_staff):
    staff = new_staff()
    page = staff.enter("it", "canteen", path="/keys", name="A <b>\n")
    assert page.path == "/keys"
    staff.submit(page, {"name": "ward"})
    new_staff().enter("it", name="Renamed")

    [person] = ok(clinic.http.get("/v1/admin/people"))
    actions = ok(clinic.http.get("/v1/admin/actions"))[:3]

    assert (person["subject"], person["groups"], person["roles"]) == ("u1", ["it"], ["admin"])
    assert [(action["action"], action["actor"]) for action in actions] == [
        ("session.start", f"Renamed ({person['id']})"),
        ("key.create", f"A <b> ({person['id']})"),
        ("session.start", f"A <b> ({person['id']})"),
    ]


def test_the_provider_is_asked_for_a_fresh_sign_in_with_pkce(hospital):
    staff = hospital()()
    first, second = query_of(staff.leave("/keys")), query_of(staff.leave("/keys"))

    assert first["redirect_uri"] == "https://concilium.test/console/sign-in/callback"
    assert (first["response_type"], first["code_challenge_method"]) == ("code", "S256")
    assert (first["prompt"], first["scope"]) == ("login", "openid profile email")
    assert all(first[name] != second[name] for name in ("state", "nonce", "code_challenge"))
    assert "prompt" not in query_of(hospital(single_sign_on=True)().leave())


def test_sign_ins_from_two_tabs_both_finish_in_any_process(hospital, provider):
    staff, elsewhere = hospital()(), hospital()()
    one, two = staff.leave("/keys"), staff.leave("/jobs")
    elsewhere.http.cookies = staff.http.cookies

    assert elsewhere.come_back(provider.vouch(one, "u1", groups=["it"])).path == "/keys"
    assert staff.come_back(provider.vouch(two, "u1", groups=["it"])).path == "/jobs"


@pytest.mark.parametrize(
    ("groups", "roles", "models"),
    [
        ("audit", ["auditor"], None),
        (["hepatology", "nephrology"], ["predict"], ["kidney", "liver"]),
        (["hepatology", "doctors"], ["predict"], None),
        (["hepatology", "board", 7], ["approver", "predict"], ["liver"]),
    ],
)
def test_groups_add_up(clinic, new_staff, provider, groups, roles, models):
    staff = new_staff()
    staff.come_back(provider.vouch(staff.leave(), "u1", groups=groups))

    [person] = ok(clinic.http.get("/v1/admin/people"))
    assert (staff.is_in, person["roles"], person["models"]) == (True, roles, models)


@pytest.mark.parametrize("groups", [None, [], ["canteen"], ["IT"], "it-trainees", ["dashboards"]])
def test_no_group_no_access(new_staff, provider, groups):
    staff = new_staff()
    page = staff.come_back(provider.vouch(staff.leave(), "u1", groups=groups))

    assert (page.status, staff.is_in) == (403, False)


def test_groups_that_the_token_lacks_come_from_userinfo(new_staff, provider):
    reissue(provider, groups=None)
    assert new_staff().enter("it", path="/keys").path == "/keys"

    provider.replies["/userinfo"] = lambda reply: reply | {"sub": "u2"}
    assert new_staff().enter("it").status == 401


@both_backends
def test_access_ends_with_the_group_the_setting_or_an_admins_word(clinic, hospital):
    new_staff = hospital()
    leaver, dismissed, stayer = new_staff(), new_staff(), new_staff()
    for subject, staff in (("u1", leaver), ("u2", dismissed), ("u3", stayer)):
        staff.enter("it", subject=subject)

    new_staff().enter(subject="u1")
    assert ok(clinic.http.get("/v1/admin/actions"))[0]["action"] == "session.refuse"
    ids = {person["subject"]: person["id"] for person in ok(clinic.http.get("/v1/admin/people"))}
    stayer.submit(stayer.open("/keys"), action=f"/people/{ids['u2']}/sign-out")
    assert [staff.is_in for staff in (leaver, dismissed, stayer)] == [False, False, True]

    for change in ({"groups": {"audit": GROUPS["audit"]}}, {"issuer": "https://other.test"}):
        restarted = hospital(**change)()
        restarted.http.cookies = stayer.http.cookies
        restarted.http.follow_redirects = False
        assert restarted.open("/").status == 303
    assert clinic.http.delete(f"/v1/admin/people/{ids['u3']}/sessions").status_code == 204
    assert not stayer.is_in


@pytest.mark.parametrize(
    ("wrong", "is_accepted"),
    [
        ({}, True),
        ({"key": OTHER_KEY}, False),
        ({"key": None, "algorithm": "none"}, False),
        ({"key": "a-secret" * 4, "algorithm": "HS256"}, False),
        ({"iss": "https://other.test"}, False),
        ({"aud": "another-client"}, False),
        ({"aud": ["concilium", "another-client"], "azp": "another-client"}, False),
        ({"nonce": "of-another-sign-in"}, False),
        ({"nonce": None}, False),
        ({"exp": int(time.time()) - 120}, False),
        ({"exp": None}, False),
        ({"sub": None}, False),
        ({"sub": ""}, False),
        ({"auth_time": int(time.time()) - 3600}, False),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else None,
)
def test_only_a_sound_id_token_is_accepted(new_staff, provider, wrong, is_accepted):
    reissue(provider, **wrong)
    staff = new_staff()

    assert (staff.enter("it").status, staff.is_in) == (200 if is_accepted else 401, is_accepted)


@both_backends
def test_a_sign_in_works_once_even_if_the_provider_would_repeat_it(new_staff, provider):
    replies = []
    provider.replies["/oauth2/token"] = lambda reply: replies.append(reply) or replies[0]
    staff, copy = new_staff(), new_staff()
    back = provider.vouch(staff.leave(), "u1", groups=["it"])
    copy.http.cookies = staff.http.cookies

    assert staff.come_back(back).status == 200
    assert staff.come_back(back).status == 401
    assert "has been used" in copy.come_back(back).text
    assert not copy.is_in


def test_a_wrong_foreign_or_late_return_is_refused(new_staff, provider, monkeypatch):
    staff, other = new_staff(), new_staff()
    mine = provider.vouch(staff.leave(), "u1", groups=["doctors"])
    theirs = provider.vouch(other.leave(), "u2", groups=["it"])
    code = query_of(mine)["code"]
    for back in (
        theirs,
        mine.replace(code, query_of(theirs)["code"]),
        mine.replace(code, "a-guess"),
        mine.replace("state=", "state=%C3%A9"),
        mine.partition("?")[0],
        provider.deny(staff.leave()),
    ):
        assert (staff.come_back(back).status, staff.is_in) == (401, False), back

    monkeypatch.setattr(people, "ATTEMPT_SECONDS", -1)
    assert "took too long" in staff.come_back(mine).text
    monkeypatch.setattr(people, "ATTEMPT_SECONDS", 600)
    assert staff.come_back(mine).status == 200


@pytest.mark.parametrize("endpoint", ["token_endpoint", "jwks_uri", "userinfo_endpoint"])
def test_only_the_configured_provider_is_contacted(hospital, provider, endpoint):
    def moved(found):  # The same mock under another name.
        return found | {endpoint: found[endpoint].replace("127.0.0.1", "localhost")}

    reissue(provider, groups=None, iss=provider.issuer)
    provider.replies[DISCOVERY] = moved
    path = {"token_endpoint": "/oauth2/token", "jwks_uri": "/jwks"}.get(endpoint, "/userinfo")

    assert (hospital()().enter("it").status, path in provider.asked) == (503, False)
    assert hospital(other_hosts=["localhost"])().enter("it").status == 200


@pytest.mark.parametrize(
    "reply",
    [
        lambda found: found | {"issuer": "https://other.test"},
        lambda found: found | {"authorization_endpoint": "javascript:alert(1)"},
        lambda found: ("", 302, {"Location": found["jwks_uri"]}),
        lambda _: ("Bad gateway", 502),
        lambda _: "<html>",
    ],
)
def test_a_broken_provider_gives_a_page_that_says_so(new_staff, provider, reply):
    provider.replies[DISCOVERY] = reply

    page = new_staff().open("/sign-in/provider")

    assert (page.status, provider.asked) == (503, [DISCOVERY])
    assert "Keys still work" in page.text


def test_a_silent_provider_leaves_keys_sessions_and_answers_working(served, hospital, monkeypatch):
    monkeypatch.setattr(flow, "MOST_CALLS", 2)
    key = served.new_key("admin")["key"]
    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor() as threads:
        new_staff = hospital(issuer=f"http://127.0.0.1:{silent.getsockname()[1]}")
        waiting = [threads.submit(new_staff().open, "/sign-in/provider") for _ in range(2)]
        calls = [silent.accept()[0] for _ in waiting]

        staff = new_staff()
        assert "Many sign-ins" in staff.open("/sign-in/provider").text
        assert staff.sign_in(key).path == "/"
        ok(served.predict())
        ok(served.http.get("/v1/admin/keys"))
        assert not any(page.done() for page in waiting)
        for call in calls:
            call.close()

    assert [page.result().status for page in waiting] == [503, 503]


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        ({"issuer": "http://login.hospital.test"}, "issuer: an address starts with https"),
        ({"groups": {}}, "groups"),
        ({"groups": {"it": {"role": "root"}}}, "groups.it.role"),
        ({"groups": {"it": {"role": "admin", "models": ["liver"]}}}, "only the predict role"),
        ({"ca_file": __file__}, "ca_file"),
        ({"clientsecret": "a-secret"}, "clientsecret"),
    ],
)
def test_a_bad_setting_is_named_without_the_secret(provider, tmp_path, wrong, named):
    with pytest.raises(InvalidInput, match=f"CONCILIUM_OIDC_FILE: .*{named}") as refusal:
        flow.read_registration(provider.write_settings(tmp_path, "https://a.test", **wrong))
    assert "a-secret" not in str(refusal.value)


def test_the_setting_may_be_saved_as_windows_saves_it(provider, tmp_path):
    file = provider.write_settings(tmp_path, "https://a.test", groups={"Ärzte": GROUPS["it"]})
    file.write_text(file.read_text().replace("\\u00c4", "Ä") + "\r\n", "utf-8-sig")

    assert list(flow.read_registration(file).groups) == ["Ärzte"]


def test_a_site_without_a_provider_offers_none(clinic):
    assert "provider" not in clinic.http.get("/console/sign-in").text
    assert clinic.http.get("/console/sign-in/provider").status_code == 404

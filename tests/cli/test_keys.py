from datetime import datetime, timedelta

from tests.support.clinic import bearer


def test_a_key_is_made_listed_and_revoked(cli, clinic):
    secret = cli.ok("keys", "create", "--role", "auditor", "--name", "governance").strip()
    assert clinic.http.get("/v1/admin/actions", headers=bearer(secret)).status_code == 200

    listing = cli.ok("keys", "list")
    key = cli.json("keys", "list")[-1]
    assert ("governance" in listing, secret in listing, key["expires_at"]) == (True, False, None)

    code, _, warned = cli("keys", "revoke", key["id"])
    assert (code, warned) == (0, "")
    assert cli.json("keys", "list")[-1]["revoked_at"]


def test_a_key_can_be_limited_and_given_an_end(cli):
    limits = ("--model", "liver", "--model", "kidney", "--expires-in-days", 90)
    key = cli.json("keys", "create", "--role", "predict", "--name", "ward", *limits)

    life = datetime.fromisoformat(key["expires_at"]) - datetime.fromisoformat(key["created_at"])
    assert key["models"] == ["liver", "kidney"]
    assert abs(life - timedelta(days=90)) < timedelta(minutes=1)


def test_bad_orders_name_their_cause(cli):
    create = ("keys", "create", "--name", "x", "--role")
    assert "only the predict role" in cli.fails(*create, "approver", "--model", "liver")
    for days in (0, "nan", "inf"):
        assert "expires_in_days" in cli.fails(*create, "admin", "--expires-in-days", days)
    assert "No key has that id" in cli.fails("keys", "revoke", "nothing")


def test_revoking_the_last_admin_key_warns(cli):
    admins = [key["id"] for key in cli.json("keys", "list") if key["role"] == "admin"]
    admins.append(cli.json("keys", "create", "--role", "admin", "--name", "spare")["id"])

    warnings = [cli("keys", "revoke", key)[2] for key in admins]

    assert not any(warnings[:-1])
    assert "No other admin key works" in warnings[-1]

import json
import time
import uuid

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from concilium.errors import InvalidInput, Unauthenticated
from concilium.services.access.tokens import Tokens, read_trust
from tests.ehr.records import call, hook_call, ill
from tests.support.clinic import bearer, ok

SERVICE = "https://cds.invalid/cds-services/heart"
STRANGER = ec.generate_private_key(ec.SECP384R1())


@pytest.fixture
def sign(private_keys):
    def sign(kid="ec", algorithm="ES384", key=..., iat=0, exp=300, **claims):
        now = int(time.time())
        usual = {"iss": "https://ehr.invalid/", "aud": SERVICE, "jti": str(uuid.uuid4())}
        usual |= {"iat": iat if iat is None else now + iat, "exp": exp and now + exp}
        payload = {name: value for name, value in (usual | claims).items() if value is not None}
        headers = {"kid": kid, "jku": "https://keys.invalid/jwks"}
        return jwt.encode(payload, private_keys[kid] if key is ... else key, algorithm, headers)

    return sign


@pytest.mark.parametrize(
    "options", [{}, {"kid": "rsa", "algorithm": "RS384"}, {"aud": [SERVICE]}, {"iat": 30}]
)
def test_a_signed_token_is_good_once_and_names_the_caller(ward, sign, options):
    request, headers = hook_call(ward, ill()), bearer(sign(**options))

    [card] = ok(call(ward, request, headers=headers))["cards"]

    record = f"/v1/admin/predictions/{card['extension']['concilium.prediction']['id']}"
    assert ok(ward.http.get(record))["caller"] == "https://ehr.invalid/ (token)"
    assert call(ward, request, headers=headers).status_code == 401


@pytest.mark.parametrize(
    "options",
    [
        {"exp": -2},
        {"exp": 86_400},
        {"exp": None},
        {"iat": 200},
        {"iat": None},
        {"jti": None},
        {"jti": 1},
        {"aud": None},
        {"aud": "https://cds.invalid/cds-services"},
        {"aud": "http://testserver/cds-services/heart"},
        {"iss": "https://other.invalid/"},
        {"iss": "renal", "tenant": "south"},
        {"key": STRANGER},
        {"key": STRANGER, "kid": "rsa"},
        {"key": STRANGER, "kid": "new"},
        {"key": None, "algorithm": "none"},
        {"key": "s" * 32, "algorithm": "HS256"},
    ],
    ids=lambda options: "-".join(options),
)
def test_a_faulty_token_is_refused(ward, sign, options):
    assert call(ward, {}, headers=bearer(sign(**options))).status_code == 401


def test_a_token_opens_only_the_cds_routes_and_its_issuers_models(ward, sign):
    def status(path, **claims):
        token = sign(aud=f"https://cds.invalid{path}", **claims)
        return ward.http.get(path, headers=bearer(token)).status_code

    assert [status(path) for path in ("/cds-services", "/v1/models", "/v1/admin/keys")] == [
        200,
        401,
        401,
    ]
    assert call(ward, {}, headers=bearer(sign(iss="renal", tenant="north"))).status_code == 403
    assert call(ward, {}, headers=bearer("a.b.c")).status_code == 401


def test_a_services_audience_opens_its_feedback_and_no_other_services(ward, sign):
    def status(model):
        token = sign(aud=f"https://cds.invalid/cds-services/{model}")
        path = "/cds-services/heart/feedback"
        return ward.http.post(path, json={"feedback": []}, headers=bearer(token)).status_code

    assert (status("heart"), status("kidney")) == (200, 401)


def test_a_token_spent_in_one_process_is_refused_in_another(services, issuers_file, sign):
    token, path = sign(), "/cds-services/heart"
    Tokens(services.database, issuers_file).authenticate(token, path)

    with pytest.raises(Unauthenticated, match="has been used"):
        Tokens(services.database, issuers_file).authenticate(token, path)
    with pytest.raises(Unauthenticated, match="no issuer"):
        services.tokens.authenticate(sign(), path)


@pytest.mark.parametrize("change", [{"d": "AQAB"}, {"kty": "oct", "k": "AQAB"}, {"x": "AQAB"}])
def test_the_issuers_file_takes_only_valid_public_keys(issuers_file, tmp_path, change):
    trust = json.loads(issuers_file.read_text())
    trust["issuers"][0]["jwks"]["keys"][0] |= change
    (tmp_path / "file").write_text(json.dumps(trust))

    with pytest.raises(InvalidInput, match=r"CONCILIUM_CDS_ISSUERS_FILE: issuers\.0"):
        read_trust(tmp_path / "file")

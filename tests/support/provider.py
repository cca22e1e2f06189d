"""An OpenID Connect provider on this machine, and a person's way through it."""

import json
import threading
import warnings
from base64 import urlsafe_b64encode
from hashlib import sha256
from operator import attrgetter
from urllib.parse import parse_qsl, urlsplit

import flask
import httpx2
from authlib.integrations.flask_oauth2.requests import FlaskOAuth2Request
from werkzeug.serving import WSGIRequestHandler, make_server

with warnings.catch_warnings(record=True):  # It imports parts of Authlib that are deprecated.
    import oidc_provider_mock
    from oidc_provider_mock._app import OpenIDCode

# The mock's last release for Python 3.11 was written for an older server side of Authlib.
for name in ("redirect_uri", "data"):
    setattr(FlaskOAuth2Request, name, property(attrgetter(f"payload.{name}")))
OpenIDCode.get_client_claims = lambda self, _: {"iss": self.get_jwt_config(None)["iss"]}
OpenIDCode.resolve_client_private_key = lambda self, _: self.get_jwt_config(None)["key"]

GROUPS = {
    "it": {"role": "admin"},
    "science": {"role": "data_scientist"},
    "board": {"role": "approver"},
    "audit": {"role": "auditor"},
    "doctors": {"role": "predict"},
    "hepatology": {"role": "predict", "models": ["liver"]},
    "nephrology": {"role": "predict", "models": ["kidney"]},
    "dashboards": {"role": "monitor"},
}


class _Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


class MockProvider:
    """`oidc-provider-mock`, which also demands PKCE here. Its plain HTTP needs
    AUTHLIB_INSECURE_TRANSPORT set in this process.

    `replies` maps a path to a function that rewrites that path's JSON; `asked` lists the paths.
    """

    def __init__(self):
        self.replies, self.asked, self._challenges = {}, [], set()
        app = oidc_provider_mock.app(require_nonce=True)
        app.before_request(self._demand_pkce)
        app.after_request(self._rewrite)
        self._server = make_server("127.0.0.1", 0, app, threaded=True, request_handler=_Quiet)
        self.issuer = f"http://127.0.0.1:{self._server.server_port}"
        self._http = httpx2.Client(base_url=self.issuer, trust_env=False, verify=False)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,)).start()
        return self

    def __exit__(self, *_):
        self._http.close()
        self._server.shutdown()
        self._server.server_close()

    def write_settings(self, folder, base_url, **more):
        client = {"client_id": "concilium", "client_secret": "a-secret", "base_url": base_url}
        file = folder / "oidc.json"
        file.write_text(json.dumps({"issuer": self.issuer, "groups": GROUPS} | client | more))
        return file

    def vouch(self, address, subject, **claims):
        """Sign in at the address to which the console sent the browser. Returns the way back."""
        self._http.put(f"/users/{subject}", json=claims).raise_for_status()
        return self._http.post(address, data={"sub": subject}).headers["location"]

    def deny(self, address):
        back = self._http.post(address, data={"action": "deny"}).headers["location"]
        return f"{back}&state={query_of(address)['state']}"

    def _demand_pkce(self):
        request = flask.request
        self.asked.append(request.path)
        if request.args.get("code_challenge_method") == "S256":
            self._challenges.add(request.args["code_challenge"])
        if request.path == "/oauth2/token":
            digest = sha256(request.form.get("code_verifier", "").encode()).digest()
            if urlsafe_b64encode(digest).decode().rstrip("=") not in self._challenges:
                return {"error": "invalid_grant"}, 400
        return None

    def _rewrite(self, response):
        if rewrite := self.replies.get(flask.request.path):
            return flask.make_response(rewrite(response.json))
        return response


def query_of(address):
    return dict(parse_qsl(urlsplit(address).query))

"""Asking the hospital's OpenID Connect provider who someone is: the code flow, with PKCE.

The provider is contacted only while someone signs in, so all else works while it is down.
"""

import hmac
import re
import secrets
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Self

import structlog
from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    FilePath,
    HttpUrl,
    SecretStr,
    model_validator,
)

from concilium.errors import Unauthenticated, Unavailable
from concilium.services.access.keys import Grant
from concilium.services.access.setting_files import read_setting
from concilium.services.access.tokens import ALGORITHMS, CLOCK_SKEW_SECONDS
from concilium.services.parsing import parse
from concilium.services.shapes import Label, RequestBody

if TYPE_CHECKING:
    from authlib.integrations.httpx_client import OAuth2Client

CALLBACK_PATH = "/console/sign-in/callback"
ATTEMPT_SECONDS = 600
WAIT_SECONDS = 5
# Anyone may start a sign-in, and a silent provider must not keep every thread waiting.
MOST_CALLS = 4
_NAME_CLAIMS = ("name", "preferred_username", "email", "sub")

log = structlog.get_logger()


def _safe_for_secrets(address: str) -> str:
    url = HttpUrl(address)
    if url.scheme != "https" and url.host not in ("localhost", "127.0.0.1", "[::1]"):
        raise ValueError("an address starts with https://, unless it is on this machine")
    return address


# Kept as written, since an issuer is compared letter for letter.
Address = Annotated[str, Field(pattern=r"^https?://[^\s/]\S*$"), AfterValidator(_safe_for_secrets)]


class Registration(RequestBody):
    """The file that `CONCILIUM_OIDC_FILE` names."""

    issuer: Address
    client_id: Label
    client_secret: SecretStr | None = None
    # Configured, because a request's Host header is whatever the caller wants it to be.
    base_url: Address
    groups: dict[str, Grant] = Field(min_length=1)
    groups_claim: str = "groups"
    scopes: list[str] = Field(["profile", "email"])
    single_sign_on: bool = False
    other_hosts: list[str] = Field([])
    ca_file: FilePath | None = None
    proxy: SecretStr | None = None

    @model_validator(mode="after")
    def _check_certificates(self) -> Self:
        try:
            ssl.create_default_context(cafile=self.ca_file)
        except ssl.SSLError:
            raise ValueError("ca_file holds no certificate in PEM form") from None
        return self


def read_registration(file: Path | None) -> Registration | None:
    """None for a site that has no provider."""
    return read_setting(Registration, file, "CONCILIUM_OIDC_FILE")


class Attempt(str):
    """One sign-in's secret, which only the browser that began it keeps.

    All that the flow must remember derives from it, so a stranger's visit stores nothing, and
    any process can finish what another began.
    """

    @classmethod
    def new(cls) -> Self:
        return cls(f"{int(time.time())}-{secrets.token_hex(32)}")

    @classmethod
    def resumed(cls, kept: str, state: str) -> Self:
        """The attempt that a browser kept, if it is the one that the provider's reply is to."""
        if not re.fullmatch(r"[0-9]{10}-[0-9a-f]{64}", kept) or cls(kept).state != state:
            raise Unauthenticated(
                "That sign-in is out of date, or began in another browser or at another address. "
                "Try again, with cookies allowed."
            )
        return cls(kept)

    @property
    def began(self) -> float:
        return float(self.partition("-")[0])

    @property
    def state(self) -> str:
        return self.derived("state")[:32]

    def derived(self, purpose: str) -> str:
        return hmac.new(self.encode(), purpose.encode(), "sha256").hexdigest()


class Identity(NamedTuple):
    subject: str
    name: str
    groups: list[str]


class _Discovery(BaseModel):
    issuer: str
    authorization_endpoint: Address
    token_endpoint: Address
    jwks_uri: Address
    userinfo_endpoint: Address | None = None
    token_endpoint_auth_methods_supported: list[str] = ["client_secret_basic"]


class Provider:
    def __init__(self, registration: Registration) -> None:
        self.registration = registration
        self._callback = registration.base_url.rstrip("/") + CALLBACK_PATH
        self._calls = threading.BoundedSemaphore(MOST_CALLS)

    def address_for(self, attempt: Attempt) -> str:
        """Where to send the browser."""
        with self._contact() as (client, found):
            # On a shared workstation the provider may still remember the person before.
            prompt = None if self.registration.single_sign_on else "login"
            address, _ = client.create_authorization_url(
                found.authorization_endpoint,
                attempt.state,
                attempt.derived("verifier"),
                nonce=attempt.derived("nonce"),
                prompt=prompt,
            )
        return address

    def identify(self, attempt: Attempt, code: str) -> Identity:
        """Whom the provider vouches for, given the code that the browser brought back."""
        groups_claim = self.registration.groups_claim
        with self._contact() as (client, found):
            if "client_secret_basic" not in found.token_endpoint_auth_methods_supported:
                client.token_endpoint_auth_method = "client_secret_post"
            token = client.fetch_token(
                self._at_provider(found.token_endpoint),
                grant_type="authorization_code",
                code=code,
                code_verifier=attempt.derived("verifier"),
            )
            keys = _get(client, self._at_provider(found.jwks_uri), withhold_token=True)
            claims = self._verified(token, keys, attempt)
            if found.userinfo_endpoint and groups_claim not in claims:
                more = _get(client, self._at_provider(found.userinfo_endpoint))
                if more.get("sub") != claims["sub"]:
                    raise Unauthenticated("The provider described someone else.")
                claims = more | claims
        name = next(claims[claim] for claim in _NAME_CLAIMS if claims.get(claim))
        groups = claims.get(groups_claim)
        # Some providers write a lone group without a list around it.
        listed = groups if isinstance(groups, list) else [groups]
        return Identity(claims["sub"], str(name), [g for g in listed if isinstance(g, str)])

    def _verified(self, token: dict[str, Any], keys: Any, attempt: Attempt) -> dict[str, Any]:
        from authlib.oidc.core import CodeIDToken
        from joserfc import jwk, jws, jwt

        if "id_token" not in token:
            raise Unauthenticated("The provider sent no ID token.")
        registry = jws.JWSRegistry(algorithms=ALGORITHMS, strict_check_header=False)
        signed = jwt.decode(token["id_token"], jwk.KeySet.import_key_set(keys), registry=registry)
        expected = {
            "client_id": self.registration.client_id,
            "nonce": attempt.derived("nonce"),
            "access_token": token.get("access_token"),
        }
        claims = CodeIDToken(
            signed.claims,
            signed.header,
            {
                "iss": {"value": self.registration.issuer},
                "sub": {"essential": True, "allow_blank": False},
            },
            expected,
        )
        claims.validate(leeway=CLOCK_SKEW_SECONDS)
        # The browser carried the request for a fresh sign-in, and could have dropped it.
        proved_at = claims.get("auth_time") or attempt.began
        if not self.registration.single_sign_on and proved_at < attempt.began - CLOCK_SKEW_SECONDS:
            raise Unauthenticated("The provider did not ask afresh who you are.")
        return dict(claims)

    @contextmanager
    def _contact(self) -> Iterator[tuple["OAuth2Client", _Discovery]]:
        """A client, and the provider's addresses. Whatever fails becomes one of our errors."""
        # Imported here, since every command and job would otherwise pay 0.2 s for them.
        from authlib.common.errors import AuthlibBaseError
        from httpx2 import HTTPError
        from joserfc.errors import JoseError

        if not self._calls.acquire(blocking=False):
            raise Unavailable("Many sign-ins are waiting for the provider. Try again shortly.")
        try:
            with self._client() as client:
                yield client, self._discover(client)
        except (AuthlibBaseError, JoseError) as error:
            log.warning("sign-in refused", cause=str(error))
            raise Unauthenticated("The sign-in could not be verified. Try again.") from None
        except (HTTPError, ValueError, KeyError) as error:
            log.error("sign-in provider unavailable", cause=f"{type(error).__name__}: {error}")
            raise Unavailable(
                "The sign-in provider cannot be reached, or is set up wrongly; the server's log "
                "has the cause. Keys still work."
            ) from None
        finally:
            self._calls.release()

    def _client(self) -> "OAuth2Client":
        from authlib.integrations.httpx_client import OAuth2Client

        site = self.registration
        return OAuth2Client(
            site.client_id,
            site.client_secret and site.client_secret.get_secret_value(),
            scope=" ".join(dict.fromkeys(["openid", *site.scopes])),
            redirect_uri=self._callback,
            code_challenge_method="S256",
            leeway=0,  # Or a token that lives for a minute counts as expired on arrival.
            timeout=WAIT_SECONDS,
            verify=ssl.create_default_context(cafile=site.ca_file),
            proxy=site.proxy and site.proxy.get_secret_value(),
            trust_env=False,
            follow_redirects=False,
        )

    def _discover(self, client: "OAuth2Client") -> _Discovery:
        issuer = self.registration.issuer
        address = f"{issuer.rstrip('/')}/.well-known/openid-configuration"
        found = parse(_Discovery, _get(client, address, withhold_token=True))
        if found.issuer != issuer:
            raise ValueError(f"the provider calls itself {found.issuer}, not {issuer}")
        return found

    def _at_provider(self, address: str) -> str:
        """The provider's own documents cannot send us, or the client secret, anywhere else."""
        url, issuer = HttpUrl(address), HttpUrl(self.registration.issuer)
        is_issuer = (url.scheme, url.host, url.port) == (issuer.scheme, issuer.host, issuer.port)
        if not is_issuer and url.host not in self.registration.other_hosts:
            raise ValueError(f"{address} is neither at the issuer nor among other_hosts")
        return str(url)


def _get(client: "OAuth2Client", address: str, withhold_token: bool = False) -> dict[str, Any]:
    response = client.request("GET", address, withhold_token).raise_for_status()
    if not isinstance(document := response.json(), dict):
        raise ValueError(f"{address} gave no JSON object")
    return document

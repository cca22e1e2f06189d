"""The signed tokens with which a CDS client says who it is. Each is good for one request."""

import time
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import jwt
import sqlalchemy as sa
from pydantic import BaseModel, Field, model_validator

from concilium.errors import Unauthenticated
from concilium.services.access.actors import Actor
from concilium.services.access.keys import hash_secret
from concilium.services.access.setting_files import read_setting
from concilium.services.shapes import Label, Name, RequestBody
from concilium.storage.database import Database
from concilium.storage.rows.base import now
from concilium.storage.rows.ehr import SeenTokenRow

# The specification forbids `none` and shared secrets.
ALGORITHMS = [family + bits for family in ("ES", "RS", "PS") for bits in ("256", "384", "512")]
LONGEST_LIFE_SECONDS = 3600
CLOCK_SKEW_SECONDS = 60
# Longer than the token lives, since hosts' clocks need not agree.
_REMEMBERED = timedelta(hours=1)


class _KeySet(BaseModel):
    keys: list[dict[str, Any]] = Field(min_length=1)


class Issuer(RequestBody):
    iss: Label
    jwks: _KeySet
    models: list[Name] | None = None
    tenants: list[str] | None = None

    @cached_property
    def public_keys(self) -> dict[str, Any]:
        return {key["kid"]: jwt.PyJWK(key).key for key in self.jwks.keys}

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        for key in self.jwks.keys:
            if key.get("kty") not in ("EC", "RSA") or "d" in key or "kid" not in key:
                raise ValueError("each key is a public EC or RSA key with a kid")
        try:
            _ = self.public_keys
        except (jwt.PyJWTError, TypeError):
            raise ValueError("a key is not a valid JSON Web Key") from None
        return self


class Trust(RequestBody):
    # Configured, because a request's Host header is whatever the caller wants it to be.
    base_url: str = Field(pattern=r"^https?://\S+$")
    issuers: list[Issuer]


def read_trust(file: Path | None) -> Trust | None:
    """None for a site that trusts no issuer of tokens."""
    return read_setting(Trust, file, "CONCILIUM_CDS_ISSUERS_FILE")


class Tokens:
    def __init__(self, database: Database, issuers_file: Path | None) -> None:
        self._database = database
        self._trust = read_trust(issuers_file)

    def authenticate(self, token: str, path: str) -> Actor:
        """The issuer, with the rights of a predict key."""
        if self._trust is None:
            raise Unauthenticated("This server trusts no issuer of tokens. Send a key.")
        try:
            issuer, claims = _verified(self._trust, token, path)
        except jwt.PyJWTError as error:
            raise Unauthenticated(f"The token is refused: {error}.") from None
        if not is_first_use(self._database, issuer.iss, claims["jti"], _expiry(claims["exp"])):
            raise Unauthenticated("The token has been used. Sign one for each request.")
        return Actor("record_system", "token", issuer.iss, "predict", issuer.models)


def is_first_use(database: Database, issuer: str, token_id: str, expires_at: datetime) -> bool:
    """Spend something that is good for one use, in all processes at once."""
    digest = hash_secret(ascii((issuer, token_id)))
    forgotten = sa.delete(SeenTokenRow).where(SeenTokenRow.expires_at < now() - _REMEMBERED)
    try:
        with database.appending() as connection:
            connection.execute(forgotten)
            connection.execute(sa.insert(SeenTokenRow).values(digest=digest, expires_at=expires_at))
    except sa.exc.IntegrityError:
        return False
    return True


def _verified(trust: Trust, token: str, path: str) -> tuple[Issuer, dict[str, Any]]:
    """Only configured keys count: `jku`, and keys inside the token, are never looked at."""
    unverified = jwt.decode_complete(token, options={"verify_signature": False})
    issuer = next((i for i in trust.issuers if i.iss == unverified["payload"].get("iss")), None)
    key = issuer.public_keys.get(unverified["header"].get("kid")) if issuer else None
    if issuer is None or key is None:
        raise Unauthenticated("The token's iss or kid is not among the configured ones.")
    # An RSA algorithm must not be tried with an EC key, nor the reverse.
    algorithms = [name for name in ALGORITHMS if name.startswith("ES") == hasattr(key, "curve")]
    claims = jwt.decode(
        token,
        key,
        algorithms,
        options={"require": ["aud", "exp", "iat", "jti"]},
        audience=[trust.base_url.rstrip("/") + each for each in _audiences(path)],
        leeway=CLOCK_SKEW_SECONDS,
    )
    if issuer.tenants is not None and claims.get("tenant") not in issuer.tenants:
        raise Unauthenticated("The token's tenant is not among the configured ones.")
    return issuer, claims


def _audiences(path: str) -> list[str]:
    """Some record systems keep one audience for a service, and send its feedback under that too."""
    service, _, last = path.rpartition("/")
    return [path, service] if last == "feedback" and service.count("/") == 2 else [path]


def _expiry(seconds: object) -> datetime:
    """The allowance for clocks is for `iat` alone: it does not lengthen a token's life."""
    present = time.time()
    latest = present + LONGEST_LIFE_SECONDS + CLOCK_SKEW_SECONDS
    if not (isinstance(seconds, int | float) and present < seconds <= latest):
        raise Unauthenticated("The token has expired, or its exp is more than an hour away.")
    return datetime.fromtimestamp(seconds, UTC)

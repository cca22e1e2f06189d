"""Settings, read from `CONCILIUM_*` environment variables."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, FilePath, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from concilium.errors import InvalidInput


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CONCILIUM_", env_ignore_empty=True)

    home: Path = Path()
    database_url: SecretStr | None = None
    database_url_file: FilePath | None = None
    database_password_file: FilePath | None = None
    tls_certificate: FilePath | None = None
    tls_key: FilePath | None = None
    oidc_file: FilePath | None = None
    cds_issuers_file: FilePath | None = None
    cds_origins: str = ""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    job_seconds: float = Field(default=3600, gt=0)
    job_threads: int = Field(default=2, ge=1)
    worker_silence_seconds: float = Field(default=20, gt=0)
    max_upload_mb: int = Field(default=200, ge=1)
    retention_days: int | None = Field(default=None, ge=1, le=36_500)
    model_cache_mb: int = Field(default=512, ge=1)
    require_approval: bool = False

    @model_validator(mode="after")
    def _tls_is_whole(self) -> Self:
        if (self.tls_certificate is None) != (self.tls_key is None):
            raise ValueError("set both CONCILIUM_TLS_CERTIFICATE and CONCILIUM_TLS_KEY, or neither")
        return self


def read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        # Pydantic's own text quotes the values, and one of them may hold a password.
        first = error.errors()[0]
        variable = "".join(f"CONCILIUM_{str(name).upper()}: " for name in first["loc"])
        raise InvalidInput(variable + first["msg"].removeprefix("Value error, ")) from None

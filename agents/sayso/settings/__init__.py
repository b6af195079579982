"""Settings, read from `SAYSO_*` variables. docs/settings.md explains each."""

from pathlib import Path
from typing import Annotated, Any, Literal

import platformdirs
from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from sayso.schemas.errors import BadInputError

_ADDRESS = r"(\[[0-9a-fA-F:]+\]|[\w.-]+):\d{1,5}"
_ADVICE = {
    "kafka": "give host:port, or several with commas between",
    "url": "give http://host:port or https://host",
    "public_url": "give https://host, with any path that the proxy puts in front",
    "webhook_url": "give an http:// or https:// address",
}
_Url = Annotated[str, Field(pattern=r"^https?://[^\s/]+\S*$")]
_Port = Annotated[int, Field(ge=0, le=65535)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SAYSO_", env_ignore_empty=True, frozen=True)

    home: Path = Field(default_factory=lambda: platformdirs.user_data_path("sayso", appauthor=False))
    database: SecretStr | None = None
    redis: SecretStr | None = None
    key: SecretStr | None = None

    kafka: Annotated[str, Field(pattern=rf"^{_ADDRESS}(,{_ADDRESS})*$")] | None = None
    kafka_tls: bool = False
    kafka_ca: Path | None = None
    kafka_cert: Path | None = None
    kafka_cert_key: Path | None = None
    kafka_sasl: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None
    kafka_user: str | None = None
    kafka_password: SecretStr | None = None
    namespace: Annotated[str, Field(pattern=r"^[a-zA-Z0-9-]{1,100}$")] = "sayso"
    partitions: PositiveInt = 12
    timeout_s: PositiveFloat = 10
    metrics_host: str = "127.0.0.1"
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"

    host: str = "127.0.0.1"
    port: _Port = 8470
    audiosocket_port: _Port | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    api_key: SecretStr | None = None
    url: _Url = "http://127.0.0.1:8470"
    public_url: _Url | None = None
    twilio_auth_token: SecretStr | None = None
    webhook_url: _Url | None = None
    webhook_secret: SecretStr | None = None
    max_calls: PositiveInt = 1000
    max_requests_per_s: PositiveInt = 500
    max_body_mb: PositiveInt = 32
    no_input_s: Annotated[float, Field(gt=0, le=25)] = 7

    vad: str | None = None
    policy: str | None = None
    min_speech_s: Annotated[float, Field(ge=0, le=10)] = 0.5
    learn: bool = False
    replay_check: bool = True
    expire_days: Annotated[float, Field(gt=0, le=36_500)] = 3 * 365.25
    shadow_share: Annotated[float, Field(ge=0, lt=1)] = 0.1
    guard: bool = True
    guard_limit: Annotated[float, Field(gt=0, le=100)] = 5

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0])
            raise BadInputError(f"SAYSO_{name.upper()}: {_ADVICE.get(name, first['msg'])}") from None

    @property
    def brokers(self) -> list[str]:
        return self.kafka.split(",") if self.kafka else []

    def state_folder(self) -> Path:
        """`home`, made private if it is new."""
        folder = self.home.expanduser()
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise BadInputError(f"SAYSO_HOME: cannot use {folder} ({error.strerror})") from error
        return folder

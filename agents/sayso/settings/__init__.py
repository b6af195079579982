"""Settings, read from `SAYSO_*` variables. docs/settings.md explains each."""

from pathlib import Path
from typing import Annotated, Any

import platformdirs
from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from sayso.schemas.errors import BadInputError

_ADDRESS = r"(\[[0-9a-fA-F:]+\]|[\w.-]+):\d{1,5}"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SAYSO_", env_ignore_empty=True, frozen=True)

    home: Path = Field(default_factory=lambda: platformdirs.user_data_path("sayso", appauthor=False))
    database: SecretStr | None = None
    redis: SecretStr | None = None
    key: SecretStr | None = None

    kafka: Annotated[str, Field(pattern=rf"^{_ADDRESS}(,{_ADDRESS})*$")] | None = None
    namespace: Annotated[str, Field(pattern=r"^[a-zA-Z0-9-]{1,100}$")] = "sayso"
    partitions: PositiveInt = 12
    timeout_s: PositiveFloat = 10
    metrics_host: str = "127.0.0.1"

    min_speech_s: Annotated[float, Field(ge=0, le=10)] = 0.5
    learn: bool = False

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0])
            fault = "give host:port, or several with commas between" if name == "kafka" else first["msg"]
            raise BadInputError(f"SAYSO_{name.upper()}: {fault}") from None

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

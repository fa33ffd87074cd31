"""Settings, from arguments or the environment."""

from pathlib import Path
from typing import Any

import platformdirs
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from veduta_schemas.errors import ArgumentError
from veduta_schemas.limits import Limits
from veduta_schemas.record import first_fault


def default_store() -> str:
    return platformdirs.user_data_dir("veduta")


def _default_cache() -> Path:
    """With an author's folder, Windows would have the cache inside the default store."""
    return platformdirs.user_cache_path("veduta", appauthor=False)


class S3Access(BaseSettings):
    """How to reach an S3 service: the usual `AWS_*` variables."""

    model_config = SettingsConfigDict(env_prefix="AWS_", env_ignore_empty=True, defer_build=True)

    endpoint_url: str = "https://s3.amazonaws.com"
    access_key_id: str | None = None
    secret_access_key: SecretStr | None = None
    session_token: SecretStr | None = None
    region: str | None = None


class SourceAccess(S3Access):
    """`VEDUTA_SOURCE_*`: for `s3://` sources on another service or account than the store."""

    model_config = SettingsConfigDict(env_prefix="VEDUTA_SOURCE_")


class Settings(BaseSettings, Limits):
    """Each field is also the environment variable `VEDUTA_<FIELD>`."""

    model_config = SettingsConfigDict(env_prefix="VEDUTA_", env_ignore_empty=True)

    store: str = Field(default_factory=default_store)
    """A folder, or `s3://bucket/prefix`."""
    broker: str | None = Field(default=None, repr=False)
    """A Redis URL. Without one, work runs in a local pool."""
    cache: Path = Field(default_factory=_default_cache)
    """Where local copies of snapshots and the encoder are kept. It may be emptied."""
    patience_s: PositiveFloat = 90
    """How long a run waits for an absent store, broker or worker before it stops."""
    lease_s: PositiveFloat = 15
    """How long after a worker's last heartbeat its batch is sent to another."""
    task_timeout_s: PositiveFloat | None = None
    """How long one mesh, photo, pair or site may take, in place of each stage's own time limit."""
    task_memory_bytes: PositiveInt | None = None
    """How large a worker process may grow. The default is nine tenths of the machine's memory."""
    publish_every_s: PositiveFloat = 300
    """How long a run works before it publishes the meshes added so far."""
    embed_photos: bool = True
    """Whether a photo collection embeds its photos, if it has not been told either way."""
    keep_days: NonNegativeFloat = 30
    """How long a schedule keeps its collection's snapshots after they were replaced."""

    def __init__(self, **given: Any) -> None:
        try:
            super().__init__(**given)
        except ValidationError as error:
            fault = error.errors()[0]
            if (name := str(fault["loc"][0])) in given:
                raise ArgumentError(f"Settings: {first_fault(error)}") from None
            cause = fault["msg"].lower()
            raise ArgumentError(f"VEDUTA_{name.upper()}={fault['input']}: {cause}") from None

    @property
    def limits(self) -> Limits:
        return Limits(**{name: getattr(self, name) for name in Limits.model_fields})

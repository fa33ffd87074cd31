"""Settings, from arguments or the environment."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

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


@contextlib.contextmanager
def _naming_the_setting(settings: BaseSettings, given: dict[str, Any]) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        fault = error.errors()[0]
        if (name := str(fault["loc"][0])) in given:
            raise ArgumentError(f"{type(settings).__name__}: {first_fault(error)}") from None
        variable = settings.model_config["env_prefix"] + name.upper()
        raise ArgumentError(f"{variable}={fault['input']}: {fault['msg'].lower()}") from None


class S3Access(BaseSettings):
    """How to reach an S3 service: the usual `AWS_*` variables."""

    model_config = SettingsConfigDict(env_prefix="AWS_", env_ignore_empty=True, defer_build=True)

    uses_defaults: ClassVar[bool] = True
    """Whether the default profile and this machine's role apply where nothing else is given."""

    endpoint_url: str | None = None
    endpoint_url_s3: str | None = None
    access_key_id: str | None = None
    secret_access_key: SecretStr | None = None
    session_token: SecretStr | None = None
    profile: str | None = None
    no_sign_request: bool = False
    region: str | None = None
    default_region: str | None = None
    ca_bundle: str | None = None

    def __init__(self, **given: Any) -> None:
        with _naming_the_setting(self, given):
            super().__init__(**given)


class SourceAccess(S3Access):
    """`VEDUTA_SOURCE_*`: for `s3://` sources on another service or account than the store."""

    model_config = SettingsConfigDict(env_prefix="VEDUTA_SOURCE_")

    uses_defaults: ClassVar[bool] = False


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
    """How long `gc` and schedules keep a snapshot after it was replaced."""

    def __init__(self, **given: Any) -> None:
        with _naming_the_setting(self, given):
            super().__init__(**given)

    @property
    def limits(self) -> Limits:
        return Limits(**{name: getattr(self, name) for name in Limits.model_fields})

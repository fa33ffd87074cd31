"""Choosing one of the minio package's credential providers, in the order of AWS's own tools."""

import functools
import json
import os
import re
import shlex
import subprocess
import threading
import time
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any

import urllib3
from minio.credentials import (
    AssumeRoleProvider,
    Credentials,
    IamAwsProvider,
    Provider,
    StaticProvider,
)

from veduta_schemas.errors import UnavailableError, UsageError
from veduta_schemas.settings import S3Access
from veduta_workers.storage.retries import TransientError
from veduta_workers.storage.s3.profiles import Profile, Service, named_profile
from veduta_workers.storage.s3.transport import ReplyError, Transport

_CONTAINER_VARIABLES = (
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
)
_METADATA_TIMEOUT_S = 1
_ASK_AGAIN_S = 60
_PROCESS_TIMEOUT_S = 120


class CredentialSource(Provider):
    """A provider that threads may share, and whose errors name it and hold no token."""

    def __init__(self, name: str, make: Callable[[], Provider], renewable: bool = True) -> None:
        self.name = name
        self.renewable = renewable
        self._make = make
        self._provider: Provider | None = None
        self._lock = threading.RLock()

    def retrieve(self) -> Any:
        with self._lock:
            try:
                self._provider = self._provider or self._make()
                return self._provider.retrieve()
            except ReplyError as error:
                fault = TransientError if error.is_transient else UnavailableError
                raise fault(f"{self.name} gave no credentials: {error}") from None
            except (urllib3.exceptions.HTTPError, OSError, ValueError, KeyError) as error:
                cause = re.sub(r"\?\S+", "", str(error))  # A query string may hold a token.
                raise TransientError(f"{self.name} gave no credentials: {cause}") from None

    def forget(self) -> None:
        """Fetch new credentials for the next request, since the service refused these."""
        with self._lock:
            self._provider = None


class InstanceRole(CredentialSource):
    """Gives None, and so unsigned requests, on a machine whose metadata service never answered."""

    def __init__(self, endpoint: str | None) -> None:
        make = partial(IamAwsProvider, custom_endpoint=endpoint, http_client=_link_local_client())
        super().__init__("the instance role", make)
        self._has_answered = False
        self._absent_since: float | None = None

    def retrieve(self) -> Any:
        with self._lock:
            if self._absent_since is not None:
                return None
            try:
                credentials = super().retrieve()
            except TransientError:
                if self._has_answered:
                    raise
                self.name, self._absent_since = "no credentials", time.monotonic()
                return None
            self.name, self._has_answered = "the instance role", True
            return credentials

    def ask_again_if_absent(self) -> None:
        """After a refusal. The metadata service may only have been slow to start."""
        with self._lock:
            if self._absent_since and time.monotonic() > self._absent_since + _ASK_AGAIN_S:
                self._absent_since = None


def find_credentials(access: S3Access, service: Service) -> CredentialSource | None:
    """Return where credentials come from, or None for unsigned requests. Nothing is sent yet."""
    if access.no_sign_request:
        return None
    if key := access.access_key_id:
        if not (secret := access.secret_access_key):
            raise UsageError("an S3 access key id is set without its secret access key")
        token = access.session_token and access.session_token.get_secret_value()
        make = partial(StaticProvider, key, secret.get_secret_value(), token or None)
        return CredentialSource("the keys in the environment", make, renewable=False)
    if service.profile and (from_profile := _profile_provider(service.profile, service)):
        return CredentialSource(f"the profile {service.profile.name}", from_profile)
    return _role(service) if access.uses_defaults else None


def _role(service: Service) -> CredentialSource | None:
    """`IamAwsProvider` reads these variables itself, and uses its endpoint for the first set."""
    if os.getenv("AWS_WEB_IDENTITY_TOKEN_FILE"):
        sts, http = _sts_endpoint(service), Transport(service.ca_bundle)
        make = partial(IamAwsProvider, custom_endpoint=sts, http_client=http)
        return CredentialSource("the web identity role", make)
    if any(map(os.getenv, _CONTAINER_VARIABLES)):
        make = partial(IamAwsProvider, http_client=_link_local_client())
        return CredentialSource("the container's role", make)
    if os.getenv("AWS_EC2_METADATA_DISABLED", "").lower() == "true":
        return None
    endpoint = os.getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", "").rstrip("/") or None
    return _instance_role(endpoint) if endpoint or service.is_amazon else None


_instance_role = functools.cache(InstanceRole)
"""All of a process's clients share one, so that a machine without a role is asked once."""


def _profile_provider(profile: Profile, service: Service) -> Callable[[], Provider] | None:
    values = profile.values
    if "role_arn" in values:
        source = named_profile(values["source_profile"]) if "source_profile" in values else None
        keys = source.values if source else {}
        if "aws_access_key_id" in keys and not keys.get("aws_session_token"):
            return partial(
                AssumeRoleProvider,
                sts_endpoint=_sts_endpoint(service) + "/",
                access_key=keys["aws_access_key_id"],
                secret_key=keys.get("aws_secret_access_key", ""),
                region=_sts_region(service),
                role_arn=values["role_arn"],
                role_session_name=values.get("role_session_name", "veduta"),
                external_id=values.get("external_id"),
                http_client=Transport(service.ca_bundle),
            )
    elif "aws_access_key_id" in values:
        return partial(_ProfileKeys, profile.name)
    elif "credential_process" in values:
        return partial(_ProcessProvider, values["credential_process"])
    elif not any(name.startswith(("sso_", "login_")) for name in values):
        return None
    raise UsageError(
        f"the profile {profile.name} signs in by a method that only the AWS CLI has. Use another "
        "whose credential_process is `aws configure export-credentials --profile "
        f"{profile.name}`, or set AWS_NO_SIGN_REQUEST=true for a public bucket"
    )


class _ProfileKeys(Provider):
    """Reads a profile's keys for each request, since other tools renew them in place.

    The minio package's `AWSConfigProvider` fails on a `%` in a secret, and quotes the rest of it.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def retrieve(self) -> Credentials:
        try:
            values = named_profile(self._name).values
        except UsageError as error:  # The file may be half written.
            raise TransientError(str(error)) from None
        return Credentials(
            values.get("aws_access_key_id", ""),
            values.get("aws_secret_access_key", ""),
            values.get("aws_session_token"),
        )


class _ProcessProvider(Provider):
    """A profile's `credential_process`, for which the minio package has no provider."""

    def __init__(self, command: str) -> None:
        self._command = command if os.name == "nt" else shlex.split(command)
        self._credentials: Credentials | None = None

    def retrieve(self) -> Credentials:
        if self._credentials is None or self._credentials.is_expired():
            try:
                done = subprocess.run(
                    self._command,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    timeout=_PROCESS_TIMEOUT_S,
                    check=True,
                )
            except (OSError, subprocess.SubprocessError) as error:
                cause = str(error).rpartition("' ")[2]  # The command itself may hold a secret.
                raise UnavailableError(f"the profile's credential_process: {cause}") from None
            given = json.loads(done.stdout)
            self._credentials = Credentials(
                given["AccessKeyId"],
                given["SecretAccessKey"],
                given.get("SessionToken"),
                datetime.fromisoformat(given["Expiration"]) if given.get("Expiration") else None,
            )
        return self._credentials


def _sts_region(service: Service) -> str:
    return service.region or "us-east-1"


def _sts_endpoint(service: Service) -> str:
    region = _sts_region(service)
    amazon = f"https://sts.{region}.amazonaws.com{'.cn' if region.startswith('cn-') else ''}"
    return os.getenv("AWS_ENDPOINT_URL_STS", "").rstrip("/") or amazon


def _link_local_client() -> urllib3.PoolManager:
    """These services are on the machine itself, so no proxy is used and the wait is short."""
    return urllib3.PoolManager(timeout=_METADATA_TIMEOUT_S, retries=False)

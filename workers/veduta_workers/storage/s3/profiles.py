"""An S3 service's endpoint, region and profile, from the environment and then AWS's files."""

import configparser
import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from veduta_schemas.errors import UsageError
from veduta_schemas.settings import S3Access
from veduta_workers.network import without_password

_AMAZON = "https://s3.amazonaws.com"


@dataclass(frozen=True, repr=False)
class Profile:
    name: str
    values: dict[str, str]


@dataclass(frozen=True)
class Service:
    endpoint_url: str
    region: str | None
    ca_bundle: str | None
    profile: Profile | None

    @property
    def is_amazon(self) -> bool:
        host = urlsplit(self.endpoint_url).hostname or ""
        return host.endswith((".amazonaws.com", ".amazonaws.com.cn"))


def find_service(access: S3Access) -> Service:
    profile = None
    if access.profile:
        profile = named_profile(access.profile)
    elif access.uses_defaults:
        profile = _read_profile("default")
    values = profile.values if profile else {}
    endpoint = access.endpoint_url_s3 or access.endpoint_url or values.get("endpoint_url")
    ca_bundle = access.ca_bundle or values.get("ca_bundle")
    return Service(
        _checked_endpoint(endpoint or _AMAZON),
        access.region or access.default_region or values.get("region"),
        ca_bundle and os.path.expanduser(ca_bundle),
        profile,
    )


def named_profile(name: str) -> Profile:
    if (profile := _read_profile(name)) is None:
        raise UsageError(f"there is no profile {name} in {' or '.join(_files())}")
    return profile


def _read_profile(name: str) -> Profile | None:
    """Merge its sections of the two files. The credentials file has the last word."""
    config, credentials = _files()
    values: dict[str, str] = {}
    exists = False
    for path, section in ((config, f"profile {name}"), (config, name), (credentials, name)):
        parser = configparser.RawConfigParser()
        try:
            parser.read(path, encoding="utf-8")
        except (configparser.Error, UnicodeError):  # Its message would quote a line, or a secret.
            raise UsageError(f"{path} is not a well-formed INI file") from None
        if parser.has_section(section):
            exists = True
            if "aws_access_key_id" in parser[section]:  # A token belongs to one key.
                values.pop("aws_session_token", None)
            values |= parser[section]
    return Profile(name, values) if exists else None


def _files() -> tuple[str, str]:
    return (
        os.path.expanduser(os.getenv("AWS_CONFIG_FILE") or "~/.aws/config"),
        os.path.expanduser(os.getenv("AWS_SHARED_CREDENTIALS_FILE") or "~/.aws/credentials"),
    )


def _checked_endpoint(url: str) -> str:
    scheme, _, server = url.rstrip("/").partition("://")
    if scheme not in ("http", "https"):
        raise UsageError(
            f"the S3 endpoint {without_password(url)} must start with http:// or https://"
        )
    if not server or set(server) & set("/?#@"):
        raise UsageError(
            f"the S3 endpoint {without_password(url)} must be only a host and a port. A bucket "
            "belongs in the s3:// location, and a service below a path is not supported"
        )
    return f"{scheme}://{server}"

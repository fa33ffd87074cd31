"""Checking a Redis URL, and naming its server without revealing a secret."""

import re
from pathlib import Path
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import redis

from veduta_schemas.errors import UsageError
from veduta_workers.network import extra_ca_file

_WELL_FORMED = re.compile(
    r"""rediss?://
    ([^/?\#]*@)?                                # user and password
    ([\w.-]*|\[[\w:.%]+\])(:\d+)?               # host and port
    (/\d*)?                                     # database
    (\?((\w*password=[^&\#]*|\w+=[^&\#@]*)(&|$))*)?""",
    re.VERBOSE | re.IGNORECASE,
)


def checked_url(url: str) -> str:
    """Return a URL that redis-py, kombu and Celery read alike, or refuse it without quoting it.

    A parser ends the password at an unescaped `/`, `?` or `#` and takes the pieces for a host, a
    port or an option, which the libraries then look up and print.
    """
    try:
        if _WELL_FORMED.fullmatch(url):
            url = _normalised(url)
            redis.ConnectionPool.from_url(url).make_connection()  # Checks options; sends nothing.
            return url
    except (TypeError, ValueError, redis.RedisError):
        pass
    raise UsageError(
        "VEDUTA_BROKER must be a Redis URL, such as redis://:PASSWORD@localhost:6379/0. In a "
        "password, write / as %2F, ? as %3F, # as %23, & as %26, @ as %40 and % as %25"
    )


def without_secrets(url: str) -> str:
    """Return a URL's scheme, host, port and database."""
    parts = urlsplit(checked_url(url))
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def _normalised(url: str) -> str:
    """Move the login and database out of the query string, where kombu does not look for them."""
    parts = urlsplit(url)
    options = dict(parse_qsl(parts.query))
    if options.keys() & {"username", "password"}:
        user, password = (quote(options.pop(key, ""), safe="") for key in ("username", "password"))
        server = parts.netloc.rpartition("@")[2]
        login = f"{parts.username or user}:{parts.password or password}"
        parts = parts._replace(netloc=f"{login}@{server}")
    if "db" in options:
        parts = parts._replace(path=f"/{int(options.pop('db'))}")
    if parts.scheme == "rediss":
        options |= _tls_options(options)
    query = f"?{urlencode(options, quote_via=quote)}" if options else ""
    return f"{parts.scheme}://{parts.netloc}{parts.path}{query}"


def _tls_options(given: dict[str, str]) -> dict[str, str]:
    """Without `ssl_cert_reqs`, kombu accepts any certificate and Celery's backend cannot start."""
    for name in ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile"):
        if name in given and not Path(given[name]).is_file():
            raise UsageError(f"the file that {name} names in VEDUTA_BROKER does not exist")
    check = given.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    authorities = given.get("ssl_ca_certs") or extra_ca_file()
    return {"ssl_cert_reqs": check} | ({"ssl_ca_certs": authorities} if authorities else {})

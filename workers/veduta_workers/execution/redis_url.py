"""Checking a Redis URL, and naming its server without revealing a secret."""

import re
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import redis

from veduta_schemas.errors import UsageError

_WELL_FORMED = re.compile(
    r"""rediss?://
    ([^/?\#]*@)?                                # user and password
    ([\w.-]*|\[[\w:.%]+\])(:\d+)?               # host and port
    (/\d*)?                                     # database
    (\?((\w*password=[^&\#]*|\w+=[^&\#@]*)(&|$))*)?""",
    re.VERBOSE | re.IGNORECASE,
)


def checked_url(url: str) -> str:
    """Return a well-formed URL. Refuse any other, without quoting it.

    A parser ends the password at an unescaped `/`, `?` or `#` and takes the pieces for a host, a
    port or an option, which the libraries then look up and print.
    """
    try:
        if _WELL_FORMED.fullmatch(url):
            redis.ConnectionPool.from_url(url).make_connection()  # Checks options; sends nothing.
            return _with_credentials_first(url)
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


def _with_credentials_first(url: str) -> str:
    """Move a user name and password out of the query string, where Celery cannot take them."""
    parts = urlsplit(url)
    options = dict(parse_qsl(parts.query))
    if not options.keys() & {"username", "password"}:
        return url
    user, password = (quote(options.pop(key, ""), safe="") for key in ("username", "password"))
    server = parts.netloc.rpartition("@")[2]
    netloc = f"{parts.username or user}:{parts.password or password}@{server}"
    return parts._replace(netloc=netloc, query=urlencode(options)).geturl()

"""Checking a Redis URL, and naming its server without revealing a secret."""

import re
from urllib.parse import urlsplit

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
_IN_TEXT = re.compile(r"(rediss?://)(?:[^\s/?]*@)?([^\s?\"]*)(?:\?[^\s\"]*)?", re.IGNORECASE)


def checked_url(url: str) -> str:
    """Return a well-formed URL. Refuse any other, without quoting it.

    A parser ends the password at an unescaped `/`, `?` or `#` and takes the pieces for a host, a
    port or an option, which the libraries then look up and print.
    """
    try:
        if _WELL_FORMED.fullmatch(url):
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


def redact_urls(text: str) -> str:
    """Remove credentials and options from each Redis URL in a library's message.

    Celery masks a password before the `@`, but not one in the query string.
    """
    return _IN_TEXT.sub(r"\1\2", text)

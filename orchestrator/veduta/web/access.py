"""Who may ask: the names that the service answers to, and its token."""

import hashlib
import hmac
import ipaddress
import socket
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from veduta_schemas.errors import UsageError
from veduta_schemas.web import WebSettings

COOKIE = "veduta_session"
_SHORTEST_TOKEN = 16


class Access:
    """`host` is the address listened on."""

    def __init__(self, settings: WebSettings, host: str) -> None:
        self._token = settings.token.get_secret_value() if settings.token else None
        self._named = {name.strip().lower() for name in settings.allowed_hosts.split(",")} - {""}
        self._listens_widely = not _is_loopback(host)
        self._own = {host.lower(), socket.gethostname().lower()} if self._listens_widely else set()
        public = [name for name in (host, *sorted(self._named)) if not _is_loopback(name)]
        if public and not self._token:
            raise UsageError(
                f"other machines can reach {public[0] or 'every address'}, so set VEDUTA_TOKEN, "
                "for instance to the output of `openssl rand -hex 16`"
            )
        if self._token and len(self._token) < _SHORTEST_TOKEN:
            raise UsageError(f"VEDUTA_TOKEN must have at least {_SHORTEST_TOKEN} characters")

    @property
    def needs_token(self) -> bool:
        return self._token is not None

    @property
    def cookie(self) -> str:
        """What a browser keeps in place of the token."""
        return hmac.new((self._token or "").encode(), b"session", hashlib.sha256).hexdigest()

    def is_token(self, given: str) -> bool:
        return self._token is None or _same(given, self._token)

    def admits(self, request: HTTPConnection) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self.is_token(given.strip())
        return self._token is None or _same(request.cookies.get(COOKIE, ""), self.cookie)

    def answers_to(self, host: str) -> bool:
        """Judge a Host header. A foreign name is how DNS rebinding reaches a private service."""
        name = _name_in(f"//{host}")
        if _is_loopback(name) or name in self._named | self._own:
            return True
        return self._listens_widely and _address(name) is not None

    def is_own_origin(self, origin: str, host: str) -> bool:
        """Another port is another origin, unless the user gave its name, as for a proxy."""
        return origin in (f"http://{host}", f"https://{host}") or _name_in(origin) in self._named


def _same(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), wanted.encode())


def _name_in(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        return ""
    return "" if "@" in parts.netloc or parts.path else parts.hostname or ""


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _address(name)
    return address.is_loopback if address else name == "localhost"
